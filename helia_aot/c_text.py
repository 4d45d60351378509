"""Python values as C source. Whatever a user's text holds, it stays text."""

import math
import re

import numpy as np

_PLAIN = frozenset(range(0x20, 0x7F)) - frozenset(b'"\\?')  # "?" could start a trigraph.


def c_string(text: str) -> str:
    """A literal of the UTF-8 bytes. Octal escapes end by themselves, unlike hex ones."""
    raw = text.encode(errors="replace")
    return '"' + "".join(chr(b) if b in _PLAIN else f"\\{b:03o}" for b in raw) + '"'


def c_comment(text: str) -> str:
    """Text that is safe on one line between /* and */."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    return re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", text.replace("\\", " "))


def is_c_identifier(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text))


def c_float(value: float) -> str:
    """The shortest literal that gives the same float32."""
    if math.isnan(value):
        return '__builtin_nanf("")'
    if math.isinf(value):
        return "-__builtin_inff()" if value < 0 else "__builtin_inff()"
    return f"{np.float32(value)!s}f"


def c_integer(value: int) -> str:
    # The most negative number is no literal: its magnitude does not fit the type.
    return f"({value + 1} - 1)" if value in (-(2**31), -(2**63)) else str(value)


def c_array_body(array: np.ndarray) -> str:
    """The lines between an array's braces."""
    flat = array.reshape(-1)
    if flat.dtype == np.float32:
        items = [*map(c_float, flat.tolist())]
    elif flat.dtype.kind == "i" and flat.itemsize >= 4:
        items = [*map(c_integer, flat.tolist())]
    else:
        unsigned = flat.dtype.kind in "bf"  # bool and float16 go as their bits.
        items = [*map(str, (flat.view(f"u{flat.itemsize}") if unsigned else flat).tolist())]
    per_line = 16 if flat.itemsize == 1 else 8 if flat.itemsize == 2 else 6
    rows = (items[start : start + per_line] for start in range(0, len(items), per_line))
    return "\n".join(f"  {', '.join(row)}," for row in rows)


def float_bits(value: float) -> int:
    return int(np.float32(value).view(np.uint32))
