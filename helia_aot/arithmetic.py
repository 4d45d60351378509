"""Whole-number arithmetic on sizes."""

from typing import TypeVar

import numpy as np

Whole = TypeVar("Whole", int, np.ndarray)


def ceil_div(value: Whole, divisor: Whole | int) -> Whole:
    return -(-value // divisor)


def align_up(value: int, alignment: int) -> int:
    return ceil_div(value, alignment) * alignment


def even_share(total: int, most: int) -> int:
    """The size of a part, when `total` is cut into the fewest equal parts of at most `most`."""
    return ceil_div(total, ceil_div(total, most))
