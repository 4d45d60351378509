"""Finds a model's labels beside it or inside it."""

import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from packager.base.errors import InputError
from packager.base.text import MAX_TEXT_FILE_BYTES, decode_text
from packager.card.label_files import parse_labels, read_labels
from packager.card.model_file import is_compiled_code, read_tflite, unzipped
from packager.card.model_file.zipped import ZIP_DAMAGE

_NAMED_AFTER_MODEL = ("{name}.labels", "{stem}.labels", "{stem}_labels", "{stem}-labels")
_SUFFIXES = (".txt", ".csv", ".json", "")


@dataclass(frozen=True)
class FoundLabels:
    labels: list[str]
    origin: str


def agreed_labels(model: Path, count: int) -> FoundLabels | None:
    """The first that are found, provided that no others put the same labels in another order."""
    first = next(_search(model, count), None)
    for other in readable_labels(model, count):
        if first and moved_labels(first.labels, other.labels):
            raise InputError(
                f"{first.origin} orders the labels {', '.join(first.labels):.200}, but "
                f"{other.origin} has {', '.join(other.labels):.200}",
                "Correct whichever is out of date, or name the right file with --labels.",
            )
    return first


def readable_labels(model: Path, count: int) -> list[FoundLabels]:
    """Those to check others against. A file that cannot be read contradicts nothing."""
    found: list[FoundLabels] = []
    with suppress(InputError):
        for labels in _search(model, count):
            found.append(labels)
    return [labels for labels in found if len(labels.labels) == count]


def moved_labels(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether a label that both lists have is at another place in each."""
    places = {plain_label(label): place for place, label in enumerate(theirs)}
    pairs = enumerate(zip(ours, theirs, strict=False))
    return any(a != b and places.get(plain_label(a), place) != place for place, (a, b) in pairs)


def plain_label(label: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", label).casefold()).strip()


def _search(model: Path, count: int) -> Iterator[FoundLabels]:
    """A plain labels.txt may belong to another model, so it counts only if this one has none."""
    if (inner := unzipped(model)) != model and (zipped := [*_search(inner, count)]):
        yield from zipped
        return
    neighbours = {path.name.lower(): path for path in sorted(model.parent.glob("*"))}

    def files(stems: Sequence[str]) -> list[Path]:
        names = ((stem + suffix).lower() for stem in stems for suffix in _SUFFIXES)
        return [neighbours[n] for n in names if n in neighbours and neighbours[n].is_file()]

    own = files([name.format(name=model.name, stem=model.stem) for name in _NAMED_AFTER_MODEL])
    yield from (FoundLabels(read_labels(path, count), path.name) for path in own)
    if embedded := _embedded_labels(model, count):
        yield FoundLabels(embedded, "the model's metadata")
    elif not own:
        yield from (FoundLabels(read_labels(path, count), path.name) for path in files(["labels"]))


def _embedded_labels(model: Path, count: int) -> list[str]:
    """TFLite's metadata tools append the labels file to the model, as a zip archive."""
    if is_compiled_code(model):
        return []
    try:
        with zipfile.ZipFile(BytesIO(read_tflite(model))) as archive:
            names = [name for name in archive.namelist() if re.search(r"label.*\.txt$", name)]
            if len(names) != 1:
                return []
            with archive.open(names[0]) as member:
                data = member.read(MAX_TEXT_FILE_BYTES)
    except ZIP_DAMAGE:
        return []
    where = f"{names[0]} in {model.name}"
    return parse_labels(decode_text(data, where), where, count)
