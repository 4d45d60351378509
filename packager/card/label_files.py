"""Finds a model's labels beside it or inside it, and reads them as people save them."""

import csv
import json
import re
import zipfile
import zlib
from pathlib import Path

from packager.base.errors import InputError
from packager.base.yaml_files import MAX_TEXT_FILE_BYTES, read_text

_BESIDE = ("{name}.labels", "{stem}.labels", "{stem}_labels", "{stem}-labels", "labels")
_SUFFIXES = (".txt", ".csv", ".json", "")
_LABEL_HEADINGS = {"label", "labels", "class", "classes", "name", "names", "classname", "labelname"}
_INDEX_HEADINGS = {"", "index", "idx", "id", "no", "number", "classid", "labelid"}
_SEPARATORS = ",;\t|"
_NUMBERED = re.compile(r"(\d{1,6})(?:\.0)?(?:\s*[:=)]\s*|\.?\s+)(\S.*)")
_ADVICE = "Write one label on each line, in the order of the model's output."


def find_labels(model: Path, count: int) -> tuple[list[str], str] | None:
    """The labels, and where they were found."""
    neighbours = {path.name.lower(): path for path in sorted(model.parent.glob("*"))}
    names = [
        (pattern.format(name=model.name, stem=model.stem) + suffix).lower()
        for pattern in _BESIDE
        for suffix in _SUFFIXES
    ]
    found = [neighbours[n] for n in names if n in neighbours and neighbours[n].is_file()]
    # A plain labels.txt may belong to another model in the folder, so the model's own come first.
    is_own = found and found[0].stem.lower() != "labels"
    if not is_own and (embedded := _embedded_labels(model, count)):
        return embedded, "the model's metadata"
    return (read_labels(found[0], count), found[0].name) if found else None


def read_labels(path: Path, count: int) -> list[str]:
    return parse_labels(read_text(path), str(path), count)


def parse_labels(text: str, where: str, count: int) -> list[str]:
    """`count`, the number expected, only decides between two ways to read a file."""
    if where.lower().endswith(".json"):
        return _from_json(text, where)
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if not line.startswith(("#", "sep=", "```"))]
    filled = [number for number, line in enumerate(lines) if line.strip(f'{_SEPARATORS}" ')]
    rows = _below_heading(_cells([lines[number] for number in filled], where))
    rows = [[cell for cell in row if cell] for row in rows]
    if numbered := _numbered(rows):
        return _in_order(numbered, where)
    if len(rows) == len(filled) > count and _last_block(filled) == count:
        rows = rows[-count:]  # A blank line sets a title apart.
    wide = [row for row in rows if len(row) > 1]
    if not wide:
        return [cell for row in rows for cell in row]
    is_one_line = wide == rows[-1:]  # Perhaps under a title.
    has_marks_in_labels = len(wide) < len(rows) == count
    if is_one_line and not has_marks_in_labels:
        return wide[0]
    if has_marks_in_labels and not (is_one_line and len(wide[0]) == count):
        return [lines[number] for number in filled[-count:]]
    raise InputError(f"{where} has several values in the row {wide[0]!r:.80}", _ADVICE)


def _cells(lines: list[str], where: str) -> list[list[str]]:
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in line for line in lines))
    try:  # Line by line, so that a stray quote cannot swallow the lines after it.
        rows = [next(csv.reader([x], delimiter=separator, skipinitialspace=True)) for x in lines]
    except csv.Error as error:
        raise InputError(f"{where} cannot be read: {error}", _ADVICE) from error
    return [[cell.strip() for cell in row] for row in rows]


def _last_block(numbers: list[int]) -> int:
    """How many of the last line numbers follow one another with no gap."""
    return sum(number == numbers[-1] - back for back, number in enumerate(reversed(numbers)))


def _below_heading(rows: list[list[str]]) -> list[list[str]]:
    """Drops a heading and the titles above it, and the columns that hold neither kind of value."""
    for number, row in enumerate(rows[:-1]):
        words = [re.sub(r"[\s_:#.]", "", cell.lower()) for cell in row]
        label = next((i for i, word in enumerate(words) if word in _LABEL_HEADINGS), None)
        if label is None:
            continue
        if not any(words[:label] + words[label + 1 :]) and len(rows) == number + 2:
            return rows[-1:]
        index = [i for i, word in enumerate(words) if word in _INDEX_HEADINGS][:1]
        body = [row for row in rows[number + 1 :] if label < len(row) and row[label]]
        return [[row[i] for i in (*index, label) if i < len(row)] for row in body]
    return rows


def _numbered(rows: list[list[str]]) -> list[tuple[int, str]]:
    """The rows as (index, label), if all but a title are like `0 idle`, `0,idle` or `idle,0`."""
    pairs = []
    for row in rows:
        match = _NUMBERED.fullmatch(" ".join(sorted(row, key=lambda cell: not cell.isdecimal())))
        if match and len(row) <= 2:
            pairs.append((int(match[1]), match[2]))
        elif pairs:
            return []
    counts_from_zero = any(index == 0 for index, _ in pairs)
    return pairs if len(pairs) > 1 and (counts_from_zero or len(pairs) == len(rows)) else []


def _in_order(pairs: list[tuple[int, str]], where: str) -> list[str]:
    indices = sorted(index for index, _ in pairs)
    if indices not in ([*range(len(pairs))], [*range(1, len(pairs) + 1)]):
        raise InputError(
            f"{where} numbers its labels {indices!r:.80}", "Number them 0, 1, 2 and so on."
        )
    return [label for _, label in sorted(pairs)]


def _from_json(text: str, where: str) -> list[str]:
    """A list, bare or under a key, or a map between labels and indices in either direction."""
    try:
        value = json.loads(text)
        if isinstance(value, dict):
            value = next((v for k, v in value.items() if k.lower() in _LABEL_HEADINGS), value)
        if isinstance(value, dict):
            pairs = [(v, k) if isinstance(v, int) else (int(k), v) for k, v in value.items()]
            value = _in_order(pairs, where)
        if isinstance(value, list) and all(isinstance(label, str | int) for label in value):
            return [str(label).strip() for label in value]
    except json.JSONDecodeError as error:
        raise InputError(f"{where} is not valid JSON: {error}", "Correct it.") from error
    except (ValueError, TypeError, RecursionError):
        pass
    raise InputError(f"{where} is not a JSON list of labels", 'Write it as ["idle", "wave"].')


def _embedded_labels(model: Path, count: int) -> list[str]:
    """TFLite's metadata tools append the labels file to the model, as a zip archive."""
    try:
        with zipfile.ZipFile(model) as archive:
            names = [name for name in archive.namelist() if re.search(r"label.*\.txt$", name)]
            if len(names) != 1:
                return []
            with archive.open(names[0]) as member:
                text = member.read(MAX_TEXT_FILE_BYTES).decode("utf-8-sig")
    except (zipfile.BadZipFile, zlib.error, OSError, ValueError, RuntimeError, EOFError):
        return []
    return parse_labels(text, f"{names[0]} in {model.name}", count)
