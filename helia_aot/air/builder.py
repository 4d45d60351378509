"""Writes a run of nodes like expressions. Shapes are left to inference, unless they are given."""

from typing import Any

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.options import (
    ActivationOptions,
    ConcatenationOptions,
    FullyConnectedOptions,
    GatherOptions,
    ReduceOptions,
)

_DEFAULT_OPTIONS: dict[str, Any] = {
    **dict.fromkeys((OpType.ADD, OpType.SUB, OpType.MUL, OpType.DIV), ActivationOptions()),
    OpType.CONCATENATION: ConcatenationOptions(-1),
    OpType.GATHER: GatherOptions(-1),
    OpType.FULLY_CONNECTED: FullyConnectedOptions(),
    OpType.SUM: ReduceOptions(),
}


class Builder:
    def __init__(self, node_id: str = "") -> None:
        self.nodes: list[Node] = []
        self._node_id = node_id

    def add(
        self,
        kind: str,
        *inputs: Any,
        options: Any = None,
        result: Tensor | Shape | DType | None = None,
    ) -> Tensor:
        """`result` is the output, or else what sets a new one apart from the first input.

        An array becomes a constant, and a number one of the first input's type. CONCATENATION and
        GATHER work on the last axis.
        """
        first = inputs[0]
        if not isinstance(result, Tensor):
            dtype = result if isinstance(result, DType) else first.dtype
            shape = result if isinstance(result, tuple) else first.shape
            result = Tensor(f"{first.name[:100]}/{kind}", dtype, shape)
        operands = [_operand(value, first.dtype) for value in inputs]
        options = _DEFAULT_OPTIONS.get(kind) if options is None else options
        self.nodes.append(Node(kind, [*operands], [result], options, self._node_id))
        return result

    def cast(self, source: Tensor, dtype: DType) -> Tensor:
        return self.add(OpType.CAST, source, result=dtype)

    def reshape(self, source: Tensor, shape: Shape) -> Tensor:
        return self.add(OpType.RESHAPE, source, np.array(shape, np.int32))

    def columns(self, source: Tensor, start: int, count: int = -1) -> Tensor:
        """A slice of the last axis of a matrix; by default, to its end."""
        return self.add(OpType.SLICE, source, *np.array([[0, start], [-1, count]], np.int32))

    def store(self, source: Tensor, target: Tensor) -> None:
        """Gives a tensor that exists already the values of `source`."""
        self.nodes.append(Node(OpType.RESHAPE, [source], [target]))


def _operand(value: Any, dtype: DType) -> Tensor:
    if isinstance(value, Tensor):
        return value
    is_array = isinstance(value, np.ndarray)
    return Tensor.constant("constant", value if is_array else np.array(value, dtype.numpy))
