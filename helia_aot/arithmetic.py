"""Whole-number arithmetic on sizes."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

Whole = TypeVar("Whole", int, np.ndarray)


def ceil_div(value: Whole, divisor: Whole | int) -> Whole:
    return -(-value // divisor)


def align_up(value: int, alignment: int) -> int:
    return ceil_div(value, alignment) * alignment


def even_share(total: int, most: int) -> int:
    """The size of a part, when `total` is cut into the fewest equal parts of at most `most`."""
    return ceil_div(total, ceil_div(total, most))


def least_from_each(values: ArrayLike) -> np.ndarray:
    """For each value, the least of it and of all those after it."""
    return np.minimum.accumulate(np.asarray(values)[::-1])[::-1]
