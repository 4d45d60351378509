"""Operators that put a border round a tensor."""

import math
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Shape, Tensor
from helia_aot.air.options import Pair
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.movement.mover import Assignment, Mover, along, integers
from helia_aot.errors import Unsupported


def margins(tensor: Tensor, rank: int) -> list[Pair]:
    """A constant's (before, after) for each of `rank` axes."""
    flat = integers(tensor, "paddings", 2 * rank)
    if min(flat, default=0) < 0:
        raise Unsupported(f"its paddings are {flat}, and none may be negative")
    return [*zip(flat[::2], flat[1::2], strict=True)]


class _Bordered(Mover):
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (1,)

    @property
    def margins(self) -> list[Pair]:
        return margins(self.node.input(1), len(self.node.input().shape))

    def infer_shapes(self) -> Sequence[Shape]:
        axes = zip(self.node.input().shape, self.margins, strict=True)
        return [tuple(length + sum(margin) for length, margin in axes)]


class Pad(_Bordered):
    TYPES = (OpType.PAD, OpType.PADV2)
    DATA_INPUTS = slice(0, 3, 2)

    @rule("The value to pad with is a single number")
    def scalar_value(self) -> object:
        value = self.node.optional_input(2)
        return value.describe() if value and value.size != 1 else None

    def assignments(
        self, sources: list[np.ndarray], outputs: list[np.ndarray]
    ) -> Iterable[Assignment]:
        inside = outputs[0]
        real_zero = np.array(self.node.output.zero_point, inside.dtype)
        value = sources[1].reshape(()) if len(sources) > 1 else real_zero
        for axis, (before, _) in enumerate(self.margins):
            end = before + sources[0].shape[axis]
            yield along(inside, axis, slice(before)), value
            yield along(inside, axis, slice(end, None)), value
            inside = along(inside, axis, slice(before, end))
        yield inside, sources[0]


class MirrorPad(_Bordered):
    TYPES = (OpType.MIRROR_PAD,)
    _MAX_PIECES = 3**5

    def _pieces(self) -> list[list[tuple[slice, slice]]]:
        """Where the borders and the middle of each axis go, and where they come from."""
        skip = 0 if self.node.options.symmetric else 1
        axes = []
        for length, (before, after) in zip(self.node.input().shape, self.margins, strict=True):
            if max(before, after) > max(length - skip, 0):
                raise Unsupported(f"it mirrors {max(before, after)} of an axis of length {length}")
            pieces = [(slice(before, before + length), slice(None))]
            if before:
                pieces.append((slice(before - 1, None, -1), slice(skip, skip + before)))
            if after:
                tail = slice(length - skip - after, length - skip)
                pieces.append((slice(None, -after - 1, -1), tail))
            axes.append(pieces)
        return axes

    def infer_shapes(self) -> Sequence[Shape]:
        if math.prod(map(len, self._pieces())) > self._MAX_PIECES:
            raise Unsupported("it mirrors more than 5 axes", "Pad in two steps.")
        return super().infer_shapes()

    def assignments(
        self, sources: list[np.ndarray], outputs: list[np.ndarray]
    ) -> Iterable[Assignment]:
        for piece in product(*self._pieces()):
            target, source = outputs[0], sources[0]
            for axis, (to, origin) in enumerate(piece):
                target, source = along(target, axis, to), along(source, axis, origin)
            yield target, source
