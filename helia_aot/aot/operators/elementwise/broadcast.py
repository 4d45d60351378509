"""Sees a broadcast as rows, so that one two-level loop serves every operator."""

import math
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from helia_aot.air.graph import Shape, Tensor
from helia_aot.errors import Unsupported


class Layout(StrEnum):
    """What an input holds, when the output is cut into rows."""

    ELEMENTS = "e"  # A value for each output.
    ROW = "r"  # One row, which serves every row.
    COLUMN = "c"  # A value for each row.
    SCALAR = "s"

    @property
    def is_splat(self) -> bool:
        return self in (Layout.COLUMN, Layout.SCALAR)


def broadcast_shape(tensors: Sequence[Tensor]) -> Shape:
    rank = max(len(tensor.shape) for tensor in tensors)
    axes = [
        set(axis) - {1} for axis in zip(*(with_rank(t.shape, rank) for t in tensors), strict=True)
    ]
    if any(len(lengths) > 1 for lengths in axes):
        shapes = " and ".join(tensor.describe() for tensor in tensors)
        raise Unsupported(f"its inputs {shapes} do not broadcast to one shape")
    return tuple(max(lengths, default=1) for lengths in axes)


def is_uniform(tensor: Tensor) -> bool:
    """Whether it is a constant with one value throughout."""
    if not (tensor.is_constant and tensor.size):
        return False
    return tensor.size == 1 or bool(np.all(tensor.values == tensor.values.flat[0]))


def arrange(inputs: Sequence[Tensor], shape: Shape) -> tuple[int, list[Layout | None]]:
    """The longest row that leaves the fewest inputs with no layout, and each input's layout.

    A uniform constant counts as a scalar, unless that leaves no input that varies along a row:
    the routines have registers for only so many splats.
    """
    row, layouts = _best_cut([() if is_uniform(t) else t.shape for t in inputs], shape)
    if all(layout and layout.is_splat for layout in layouts):
        return _best_cut([tensor.shape for tensor in inputs], shape)
    return row, layouts


def _best_cut(inputs: Sequence[Shape], shape: Shape) -> tuple[int, list[Layout | None]]:
    cuts = [
        (
            math.prod(shape[axis:]),
            [_layout(with_rank(own, len(shape)), shape, axis) for own in inputs],
        )
        for axis in range(max(len(shape), 1))
    ]
    return min(cuts, key=lambda cut: cut[1].count(None))


def with_rank(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def _layout(own: Shape, shape: Shape, axis: int) -> Layout | None:
    if own == shape:
        return Layout.ELEMENTS
    if math.prod(own) == 1:
        return Layout.SCALAR
    if own == (1,) * axis + shape[axis:]:
        return Layout.ROW
    if own == shape[:axis] + (1,) * (len(shape) - axis):
        return Layout.COLUMN
    return None
