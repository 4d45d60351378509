"""Reads a .tflite that was written out as an array of bytes in C, as `xxd -i` does."""

import re
from functools import cache, lru_cache
from pathlib import Path

from helia_aot.limits import MAX_FILE_BYTES
from packager.base.errors import InputError
from packager.base.text import NotText, read_text
from packager.native.c_source import live_code

IDENTIFIER = b"TFL3"
SOURCE_SUFFIXES = (".cc", ".cpp", ".c", ".cxx", ".ino", ".h", ".hpp", ".hh", ".inc")
MAX_SOURCE_BYTES = 7 * MAX_FILE_BYTES  # xxd writes a little over six letters for each byte.

_CAST = r"(?:\([a-z_0-9 ]{1,20}\)\s*+)?"
_NUMBER = re.compile(_CAST + r"(-?)(?:0x([0-9a-f]{1,8})|(0[0-7]{0,3})|([1-9]\d{0,2}))u?", re.I)
# The identifier is the second word of the file, so the match starts at an array's first byte.
_START = re.compile(
    r"(?:\A|\{)(?=(?:[^{},;]{1,200}+,){4}"
    + "".join(
        rf"[\s\\]*+{_CAST}(?:0x0*{byte:x}|{byte}|0{byte:o}|'{chr(byte)}')u?\s*+,"
        for byte in IDENTIFIER
    )
    + ")",
    re.I,
)
_NAME = re.compile(r"(\w++)\s*+\[([^\[\]]*+)\][^\[\];]*+\Z")
_QUEUE_FUNCTION = re.compile(r"dequeue\s*+\(\s*+float\b")
_LONGEST_DECLARATION = 400
_WRITE_AGAIN = "Give the .tflite file, or write the array again with `xxd -i model.tflite`."


def holds_model(source: Path) -> bool:
    return source.is_file() and bool(_START.search(_code(source)))


def is_bare_array(source: Path) -> bool:
    """A Studio export may hold such an array too, but has its own front end and queue round it."""
    return holds_model(source) and not _QUEUE_FUNCTION.search(_code(source))


def read_model(source: Path) -> bytes | None:
    """None if the file is not C, or has no model. A header may leave the array to its source."""
    if source.suffix.lower() in (".h", ".hpp", ".hh") and not holds_model(source):
        twins = (source.with_suffix(suffix) for suffix in SOURCE_SUFFIXES)
        source = next(filter(holds_model, twins), source)
    code = _code(source)
    models = dict(_array_at(start.end(), code, source) for start in _START.finditer(code))
    if len(models) > 1:
        raise InputError(
            f"{source} holds {len(models)} models: {', '.join(models.values())}",
            "Copy the array that you mean into a file of its own.",
        )
    if not models and source.suffix.lower() in SOURCE_SUFFIXES:
        raise InputError(
            f"{source} holds no array of bytes with a .tflite model in it",
            "Give the file that has the array, which starts like 0x1c, 0x00, 0x00, 0x00, 0x54, "
            "0x46, 0x4c, 0x33. Or give the .tflite file.",
        )
    return next(iter(models), None)


def _code(source: Path) -> str:
    """The text without its comments and `#if 0` parts. A binary file has none."""
    status = source.stat()
    return _code_of_version(source, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)  # One command asks for its model several times.
def _code_of_version(source: Path, *version: int) -> str:
    try:
        return live_code(read_text(source, MAX_SOURCE_BYTES), keep_strings=True)
    except NotText:
        return ""


def _array_at(start: int, code: str, source: Path) -> tuple[bytes, str]:
    """The array's bytes and its name. With no braces at all, the file is meant to be included."""
    declared = _NAME.search(code[max(start - _LONGEST_DECLARATION, 0) : start])
    name, size = declared.groups() if declared else ("the array", "")
    end = code.find("}", start) if start else len(code)
    if end < 0:
        raise InputError(f"{name} in {source} is cut short: it has no closing brace", _WRITE_AGAIN)
    items = code[start:end].replace("\\\n", "").rstrip().removesuffix(",").split(",")
    try:
        content = bytes(map(cache(_byte), items))
    except ValueError as error:
        raise InputError(f"{name} in {source} {error}", _WRITE_AGAIN) from None
    length = re.search(rf"\b{name}_(?:len|length|size)\s*+=\s*+(\d{{1,10}})u?\s*+;", code, re.I)
    for stated in filter(str.isdecimal, (size.strip(), length[1] if length else "")):
        if int(stated) != len(content):
            raise InputError(
                f"{name} in {source} has {len(content):,} bytes, but the file says {int(stated):,}",
                f"If the array is whole, correct that number. Otherwise: {_WRITE_AGAIN}",
            )
    return content, name


def _byte(item: str) -> int:
    item = item.strip()
    if len(item) == len("'T'") and item[0] == item[2] == "'" and item.isascii():
        return ord(item[1])
    if number := _NUMBER.fullmatch(item):
        sign, hexadecimal, octal, decimal = number.groups()
        value = int(
            sign + (hexadecimal or octal or decimal), 16 if hexadecimal else 8 if octal else 10
        )
        if -128 <= value <= 255:  # An array of signed char has the same bytes.
            return value % 256
    raise ValueError(f"holds {item[:40]!r}, which is no byte")
