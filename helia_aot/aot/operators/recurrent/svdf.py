"""SVDF: each filter remembers its last few features, and a unit weighs those of `rank` filters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.options import ActivationOptions, ConcatenationOptions
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.linear.rewrites import indices
from helia_aot.aot.operators.recurrent.base import centred_sums, mismatch, unfit_quantization
from helia_aot.errors import RECONVERT
from helia_aot.fixed_point import (
    ACTIVATION_BOUNDS,
    Gain,
    dequantize,
    wrap32,
)


class Svdf(AotOperator):
    """Inputs: the input, feature weights, time weights, an optional bias, and the memory."""

    REQUIRED_INPUTS = 3
    OUTPUTS = 2
    CONSTANT_INPUTS = (1, 2, 3)
    CTX_BUF_USAGE: ClassVar[CtxBufUsage | None] = CtxBufUsage.NO_CTX  # Until a target's class says.

    def operand_types(self) -> tuple[tuple[DType, ...], ...]:
        """The types that inputs 1 to 4 may have."""
        raise NotImplementedError

    @property
    def memory(self) -> Tensor:
        return self.node.outputs[1]

    @property
    def units(self) -> int:
        return self.node.input(2).shape[0] // self.node.options.rank

    @property
    def bias(self) -> np.ndarray:
        bias = self.node.optional_input(3)
        return bias.values if bias else np.zeros(self.units, self.operand_types()[2][0].numpy)

    @rule("The input has rank 2, and the other operands fit it")
    def operands_fit(self) -> object:
        node, source, time = self.node, self.node.input(), self.node.input(2)
        if len(source.shape) != 2 or len(time.shape) != 2:
            return f"{source.describe()} and {time.describe()}"
        if node.optional_input(4) is not self.memory or not self.memory.is_state:
            return "a memory that is not a variable"
        if node.output.dtype is not source.dtype:
            return f"an output of {node.output.dtype}"
        (batch, depth), filters = source.shape, self.units * node.options.rank
        shapes = (filters, depth), (filters, time.shape[1]), (self.units,), (batch, time.size)
        operands = zip(node.inputs[1:5], self.operand_types(), shapes, strict=True)
        return mismatch(*((tensor, types, shape) for tensor, types, shape in operands if tensor))

    def infer_shapes(self) -> Sequence[Shape]:
        return [(self.node.input().shape[0], self.units), self.memory.shape]

    def macs(self) -> int:
        return self.node.input().shape[0] * (self.node.input(1).size + self.node.input(2).size)

    def remembered(self, memory: np.ndarray, features: np.ndarray) -> np.ndarray:
        """[batch, unit, all of its filters' memories], with the features as the newest."""
        older = memory.reshape(*features.shape, -1)[..., 1:]
        return np.dstack([older, features]).reshape(len(features), self.units, -1)


class FloatSvdf(Svdf):
    TYPES = (OpType.SVDF,)
    INPUT_TYPES = {0: (DType.FLOAT32,)}

    def operand_types(self) -> tuple[tuple[DType, ...], ...]:
        weights = DType.FLOAT32, DType.INT8
        return weights, weights, (DType.FLOAT32,), (DType.FLOAT32,)

    @rule("No other layer has its memory, and that is no output", "Give it a memory of its own.")
    def own_memory(self) -> object:
        return f"{self.memory.name!r} elsewhere" if self.node.options.shares_memory else None

    def _real(self, index: int) -> np.ndarray:
        return dequantize(self.node.input(index).values, self.node.input(index))

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        memory = self.remembered(inputs[4], inputs[0] @ self._real(1).T)
        sums = (memory * self._real(2).reshape(self.units, -1)).sum(-1) + self.bias
        return [np.clip(sums, *ACTIVATION_BOUNDS[self.node.options.activation]), memory]

    def lower(self) -> list[Node]:
        """The memory becomes [age, batch, unit, rank], so that it ages by plain copies."""
        node, rank = self.node, self.node.options.rank
        batch, length = node.input().shape[0], node.input(2).shape[1]
        shape = batch, self.units, rank
        steps, time = Builder(), self._real(2).T.reshape(length, 1, self.units, rank).copy()
        features = steps.add(OpType.FULLY_CONNECTED, *node.inputs[:2], result=(batch, time[0].size))
        history = steps.add(OpType.RESHAPE, features, result=(1, *shape))
        if length > 1:
            older, by_age = (
                replace(self.memory, shape=(length - 1, *shape)),
                ConcatenationOptions(0),
            )
            history = steps.add(
                OpType.CONCATENATION, older, history, options=by_age, result=(length, *shape)
            )
            bounds = indices("begin", [1, 0, 0, 0]), indices("size", older.shape)
            steps.add(OpType.SLICE, history, *bounds, result=older)
        weighted = steps.add(OpType.MUL, history, time)
        sums = steps.add(OpType.SUM, weighted, indices("axes", [0]), result=shape)
        if rank > 1:
            sums = steps.add(OpType.SUM, sums, indices("axes", [2]), result=shape[:2])
        sums = steps.add(OpType.RESHAPE, sums, result=shape[:2])
        activation = ActivationOptions(node.options.activation)
        steps.add(OpType.ADD, sums, self.bias, options=activation, result=node.output)
        return steps.nodes


class QuantizedSvdf(Svdf):
    """As in TFLite-Micro, the activation is left to the output's range, and a feature is clamped
    before the memory's zero point is added to it."""

    TYPES = (OpType.SVDF,)
    INPUT_TYPES = {0: (DType.INT8,), 2: (DType.INT8, DType.INT16)}

    def operand_types(self) -> tuple[tuple[DType, ...], ...]:
        memory = (self.node.input(2).dtype,)
        return (DType.INT8,), memory, (DType.INT32,), memory

    @rule("Each tensor has one scale, and the weights have no zero point", RECONVERT)
    def quantization(self) -> object:
        node = self.node
        return unfit_quantization([node.input(), *node.outputs], [node.input(1), node.input(2)])

    @property
    def multipliers(self) -> tuple[float, float]:
        """Into the memory, and from there into the output."""
        source, features, time = (self.node.input(index).scale for index in range(3))
        memory = self.memory.scale
        return source * features / memory, memory * time / self.node.output.scale

    @property
    def time_weights(self) -> np.ndarray:
        return self.node.input(2).values.reshape(self.units, -1)

    @property
    def folded_bias(self) -> np.ndarray:
        return wrap32(self.bias - self.memory.zero_point * self.time_weights.sum(1, dtype=np.int64))

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        state, output = self.memory, self.node.output
        first, second = map(Gain.of, self.multipliers)
        features = first(centred_sums(inputs[0], self.node.input(), inputs[1]))
        stored = np.clip(features, *state.dtype.limits) + state.zero_point
        memory = self.remembered(inputs[4], stored.astype(state.dtype.numpy))
        sums = (memory.astype(np.int64) * self.time_weights).sum(-1) + self.folded_bias
        return [np.clip(second(sums) + output.zero_point, *output.dtype.limits), memory]
