"""Turns the text files that users save into strings."""

from contextlib import suppress
from pathlib import Path

from packager.base.errors import InputError

MAX_TEXT_FILE_BYTES = 1 << 20  # Of a card, a labels file or the like.
# What PowerShell's `>`, and Excel on Western and on Thai Windows write.
OTHER_ENCODINGS = ["utf_16", "cp1252", "cp874"]


def read_text(path: Path, most_bytes: int = MAX_TEXT_FILE_BYTES) -> str:
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is over the limit of {most_bytes:,} bytes")
    return decode_text(path.read_bytes(), str(path))


def decode_text(data: bytes, name: str) -> str:
    """Every line of the result ends in a plain newline, whatever the file used."""
    text = _decoded(data)
    if text is None or "\0" in (text := text.rstrip("\0")):
        raise NotText(f"{name} is not a text file", "Save it again as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decoded(data: bytes) -> str | None:
    with suppress(UnicodeDecodeError):  # The library would take the UTF-8 of "é" for Thai.
        return data.decode("utf-8-sig")
    from charset_normalizer import from_bytes  # It is slow to import, and seldom needed.

    # One long sample and no limit on oddness: a log is all digits, with a rare word in it.
    readings = from_bytes(
        data,
        steps=1,
        chunk_size=MAX_TEXT_FILE_BYTES,
        threshold=float("inf"),
        cp_isolation=OTHER_ENCODINGS,
        preemptive_behaviour=False,
    )
    best = min(readings, key=lambda r: (r.encoding.startswith("cp"), r.chaos), default=None)
    return None if best is None else str(best)


class NotText(InputError):
    """The file is binary, or in an encoding that is neither UTF-8 nor one of `OTHER_ENCODINGS`."""
