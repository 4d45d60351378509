"""Operators that make a tensor from shapes and scalars. Nearly all are folded into constants."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.movement.mover import (
    INDEX_TYPES,
    Selection,
    integers,
)
from helia_aot.errors import Unsupported


class _Folded(AotOperator):
    """Its result is always known when the model is compiled."""

    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel.
    OUTPUT_TYPES: ClassVar[tuple[DType, ...]] = INDEX_TYPES

    @rule("The output holds numbers of 32 or 64 bits")
    def output_type(self) -> object:
        dtype = self.node.output.dtype
        return dtype if dtype not in self.OUTPUT_TYPES else None

    def value(self) -> Any:
        raise NotImplementedError

    def infer_shapes(self) -> Sequence[Shape]:
        return [np.shape(self.value())]

    def fold(self) -> Sequence[np.ndarray]:
        return [np.asarray(self.value())]


class ShapeOf(_Folded):
    TYPES = (OpType.SHAPE,)

    def value(self) -> Any:
        return self.node.input().shape


class Rank(_Folded):
    TYPES = (OpType.RANK,)

    def value(self) -> Any:
        return len(self.node.input().shape)


class BroadcastArgs(_Folded):
    TYPES = (OpType.BROADCAST_ARGS,)
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (0, 1)

    def value(self) -> Any:
        shapes = [tuple(integers(self.node.input(index), "shape")) for index in (0, 1)]
        try:
            return np.broadcast_shapes(*shapes)
        except (ValueError, RuntimeError) as error:
            raise Unsupported(f"the shapes {shapes[0]} and {shapes[1]} do not broadcast") from error


class Range(_Folded):
    TYPES = (OpType.RANGE,)
    REQUIRED_INPUTS = 3
    CONSTANT_INPUTS = (0, 1, 2)
    OUTPUT_TYPES = (*INDEX_TYPES, DType.FLOAT32)

    @rule("The start, the limit and the step are single numbers of the output's type")
    def scalars(self) -> object:
        dtype = self.node.output.dtype
        wrong = (t for t in self.node.present_inputs if t.size != 1 or t.dtype is not dtype)
        return next((tensor.describe() for tensor in wrong), None)

    def infer_shapes(self) -> Sequence[Shape]:
        start, limit, step = (self.node.input(index).values.flat[0] for index in range(3))
        with np.errstate(all="ignore"):
            steps = (limit - start) / step
        if not 0 <= steps < math.inf:
            raise Unsupported(f"it cannot count from {start} to {limit} in steps of {step}")
        return [(math.ceil(steps),)]

    def value(self) -> Any:
        output = self.node.output
        terms = np.full(output.size, self.node.input(2).values.flat[0])
        terms[:1] = self.node.input(0).values.flat[0]
        return terms.cumsum(dtype=output.dtype.numpy)  # LiteRT also adds step by step.


class Fill(Selection):
    TYPES = (OpType.FILL,)
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (0,)
    DATA_INPUTS = slice(1, 2)

    @rule("The value is a single number")
    def scalar_value(self) -> object:
        value = self.node.input(1)
        return value.describe() if value.size != 1 else None

    def infer_shapes(self) -> Sequence[Shape]:
        return [tuple(integers(self.node.input(0), "shape"))]

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        return [np.broadcast_to(source.reshape(()), self.node.output.shape)]


class ZerosLike(AotOperator):
    TYPES = (OpType.ZEROS_LIKE,)
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel.

    def fold(self) -> Sequence[np.ndarray]:
        return [np.zeros(self.node.output.shape, self.node.output.dtype.numpy)]
