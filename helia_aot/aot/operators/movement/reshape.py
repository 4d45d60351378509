"""Operators that only rename the axes."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.movement.mover import (
    Selection,
    checked_axis,
    integers,
)
from helia_aot.errors import Unsupported


class Reshape(Selection):
    """Free, unless the planner cannot make the output a view. With no shape given, it is a copy."""

    TYPES: ClassVar[tuple[str, ...]] = (OpType.RESHAPE,)
    CONSTANT_INPUTS = (1,)

    def infer_shapes(self) -> Sequence[Shape]:
        node, size = self.node, self.node.input().size
        given = node.optional_input(1)
        shape = node.options and node.options.new_shape
        if given and len(given.shape) == 1:
            shape = integers(given, "shape")
        if shape is None:
            shape = node.output.shape
        known = math.prod(length for length in shape if length != -1)
        shape = tuple(size // max(known, 1) if length == -1 else length for length in shape)
        if math.prod(shape) != size or min(shape, default=0) < 0:
            raise Unsupported(f"it cannot give {node.input().describe()} the shape {shape}")
        return [shape]

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        return [source]


class ExpandDims(Reshape):
    TYPES = (OpType.EXPAND_DIMS,)
    REQUIRED_INPUTS = 2

    def infer_shapes(self) -> Sequence[Shape]:
        shape = self.node.input().shape
        axis = checked_axis(integers(self.node.input(1), "axis", 1)[0], len(shape) + 1)
        return [(*shape[:axis], 1, *shape[axis:])]


class Squeeze(Reshape):
    TYPES = (OpType.SQUEEZE,)

    def infer_shapes(self) -> Sequence[Shape]:
        shape = self.node.input().shape
        ones = {axis for axis, length in enumerate(shape) if length == 1}
        axes = {checked_axis(axis, len(shape)) for axis in self.node.options.axes} or ones
        if not axes <= ones:
            raise Unsupported(f"it cannot remove the axes {sorted(axes)} of the shape {shape}")
        return [tuple(length for axis, length in enumerate(shape) if axis not in axes)]


class Densify(Reshape):
    """The reader has expanded its sparse input already, so it folds away."""

    TYPES = (OpType.DENSIFY,)
    CONSTANT_INPUTS = (0,)

    def infer_shapes(self) -> Sequence[Shape]:
        return [self.node.input().shape]
