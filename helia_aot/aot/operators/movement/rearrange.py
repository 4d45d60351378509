"""Operators that reorder or repeat a tensor's elements."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.movement.mover import Selection, along, checked_axis, integers
from helia_aot.errors import Unsupported


class Transpose(Selection):
    TYPES = (OpType.TRANSPOSE,)
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (1,)

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        order = integers(self.node.input(1), "permutation", source.ndim)
        if len({checked_axis(axis, source.ndim) for axis in order}) < source.ndim:
            raise Unsupported(f"its permutation {order} repeats an axis")
        return [source.transpose(order)]


class Reverse(Selection):
    TYPES = (OpType.REVERSE_V2,)
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (1,)

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        for axis in {checked_axis(a, source.ndim) for a in integers(self.node.input(1), "axes")}:
            source = along(source, axis, slice(None, None, -1))
        return [source]


class BroadcastTo(Selection):
    TYPES = (OpType.BROADCAST_TO,)
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (1,)

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        shape = tuple(integers(self.node.input(1), "shape"))
        try:
            return [np.broadcast_to(source, shape)]
        except ValueError as error:
            raise Unsupported(f"it cannot broadcast the shape {source.shape} to {shape}") from error


class Tile(Selection):
    TYPES = (OpType.TILE,)
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (1,)

    def _axes(self) -> list[tuple[int, int]]:
        shape = self.node.input().shape
        return [*zip(integers(self.node.input(1), "multiples", len(shape)), shape, strict=True)]

    def infer_shapes(self) -> Sequence[Shape]:
        return [tuple(times * length for times, length in self._axes())]

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        once = source.reshape([*chain.from_iterable((1, length) for length in source.shape)])
        return [np.broadcast_to(once, [*chain(*self._axes())])]
