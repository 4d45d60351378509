"""Turns the text files that users save into strings."""

from pathlib import Path

from charset_normalizer import from_bytes

from packager.base.errors import InputError

MAX_TEXT_FILE_BYTES = 1 << 20  # Of a card, a labels file or the like.
# What editors, PowerShell's `>`, and Excel on Western and on Thai Windows write.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp874"]


def read_text(path: Path, most_bytes: int = MAX_TEXT_FILE_BYTES) -> str:
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is over the limit of {most_bytes:,} bytes")
    return decode_text(path.read_bytes(), str(path))


def decode_text(data: bytes, name: str) -> str:
    """Every line of the result ends in a plain newline, whatever the file used."""
    # One long sample and no limit on oddness: a log is all digits, with a rare word in it.
    readings = from_bytes(
        data,
        steps=1,
        chunk_size=MAX_TEXT_FILE_BYTES,
        threshold=float("inf"),
        cp_isolation=ENCODINGS,
        preemptive_behaviour=False,
    )
    # The library's own ranking would take the UTF-8 of "é" for two Thai letters.
    best = min(readings, key=lambda r: (r.encoding.startswith("cp"), r.chaos), default=None)
    if best is None or "\0" in (text := str(best).rstrip("\0")):
        raise NotText(f"{name} is not a text file", "Save it again as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class NotText(InputError):
    """The file is binary, or in an encoding that is not one of `ENCODINGS`."""
