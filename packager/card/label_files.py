"""Reads a labels file, as people save them."""

import csv
import json
import re
from pathlib import Path

from packager.base.errors import InputError
from packager.base.text import read_text

_LABEL_HEADINGS = {"label", "labels", "class", "classes", "name", "names", "classname", "labelname"}
_INDEX_HEADING = re.compile(r".*(index|idx|id|code|coded|num|number)|no|class|label|target|y|value")
_TALLY_HEADING = re.compile(r".*(count|samples|support|total|windows|files|weight)s?|n")
_WHOLE_NUMBER = re.compile(r"-?\d{1,6}(\.0+)?")
_SEPARATORS = ",;\t|"
_NUMBERED = re.compile(r"(\d{1,6})(?:\.0)?(?:\s*[:=)]\s*|\.?\s+)(\S.*)")
_ADVICE = "Write one label on each line, in the order of the model's output."


def read_labels(path: Path, count: int) -> list[str]:
    return parse_labels(read_text(path), str(path), count)


def parse_labels(text: str, where: str, count: int) -> list[str]:
    """`count` is how many labels the model has. It only settles an ambiguous layout."""
    if where.lower().endswith(".json"):
        return _from_json(text, where)
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if not line.startswith(("#", "sep=", "```"))]
    filled = [number for number, line in enumerate(lines) if line.strip(f'{_SEPARATORS}" ')]
    rows = _below_heading(_cells([lines[number] for number in filled], where), where)
    rows = [[cell for cell in row if cell] for row in rows]
    if numbered := _numbered(rows):
        return _in_order(numbered, where)
    if len(rows) == len(filled) > count and _last_block(filled) == count:
        rows = rows[-count:]  # A blank line sets a title apart.
    wide = [row for row in rows if len(row) > 1]
    if not wide:
        return [cell for row in rows for cell in row]
    # A row with separators is either the whole list, or one label such as "walk, fast".
    is_one_line = wide == rows[-1:]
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


def _below_heading(rows: list[list[str]], where: str) -> list[list[str]]:
    """For a table with a heading, its labels in the order of their indices. Else `rows` itself."""
    for number, heading in enumerate(rows[:-1]):
        words = [re.sub(r"[\s_:#.-]", "", cell.lower()) for cell in heading]
        named = [place for place, word in enumerate(words) if word in _LABEL_HEADINGS]
        if not named:
            continue
        body = [row + [""] * len(words) for row in rows[number + 1 :]]
        if sum(map(bool, words)) == 1 == len(body):  # A title, over labels on one line.
            return rows[-1:]
        if len(words) == 1:  # A title, over rows that may be numbered.
            return rows[number + 1 :]
        label = _label_column(named, body, len(words))
        body = [row for row in body if row[label]]
        others = [(word, [row[i] for row in body]) for i, word in enumerate(words) if i != label]
        indices = _index_column(others, where) or range(len(body))
        return [[str(index), row[label]] for index, row in zip(indices, body, strict=True)]
    return rows


def _label_column(named: list[int], body: list[list[str]], width: int) -> int:
    """In `label,name` or `class,activity`, the column that sounds right may hold the numbers."""
    texts = [
        i for i in range(width) if any(r[i] and not _WHOLE_NUMBER.fullmatch(r[i]) for r in body)
    ]
    return next((i for i in named if i in texts), texts[0] if len(texts) == 1 else named[0])


def _index_column(columns: list[tuple[str, list[str]]], where: str) -> list[int] | None:
    """Found by what it holds: each of 0 to n-1, or of 1 to n, once. `columns` have headings."""
    orders: dict[str, list[int]] = {}
    for heading, cells in columns:
        if not all(map(_WHOLE_NUMBER.fullmatch, cells)) or _TALLY_HEADING.fullmatch(heading):
            continue
        numbers = [int(float(cell)) for cell in cells]
        if _is_numbering(numbers):
            orders[heading] = [number - min(numbers) for number in numbers]
        elif _INDEX_HEADING.fullmatch(heading):
            orders[heading] = numbers  # It is refused later, with the numbers that it has.
    if len(orders) > 1 and orders.get("") == sorted(orders.get("", [])):
        del orders[""]  # pandas numbers the rows in a column with no heading.
    if len({tuple(order) for order in orders.values()}) > 1:
        raise InputError(
            f"{where} numbers its labels in different ways, under {' and '.join(orders):.80}",
            "Keep only the column that gives each label's place in the model's output.",
        )
    return next(iter(orders.values()), None)


def _is_numbering(numbers: list[int]) -> bool:
    return sorted(numbers) in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])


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
    if not _is_numbering(indices):
        raise InputError(
            f"{where} numbers its labels {indices!r:.80}", "Number them 0, 1, 2 and so on."
        )
    return [label for _, label in sorted(pairs)]


def _from_json(text: str, where: str) -> list[str]:
    """A list, bare or under a key, or a map between labels and indices in either direction."""
    try:
        value = json.loads(text)
        if isinstance(value, dict):
            value = _under_key(value, where)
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


def _under_key(document: dict[str, object], where: str) -> object:
    """What a key such as `labels` holds, ordered by any list of indices beside it."""
    keys = (key for key, value in document.items() if not isinstance(value, int))
    labels = next((document[key] for key in keys if key.lower() in _LABEL_HEADINGS), document)
    if not isinstance(labels, list):
        return labels
    columns = [
        (key.lower(), [*map(str, value)])
        for key, value in document.items()
        if isinstance(value, list) and value is not labels and len(value) == len(labels)
    ]
    indices = _index_column(columns, where)
    return _in_order([*zip(indices, labels, strict=True)], where) if indices else labels
