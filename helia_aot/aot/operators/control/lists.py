"""TensorFlow's lists of tensors, which a converter leaves round a WHILE under SELECT_TF_OPS.

These classes only work out shapes. A list's shape is its length and then the shape of its items,
which a new list lacks until one is set. `transforms/dense_lists.py` then removes the nodes.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from helia_aot.air.enums import DType, ListOp
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.movement.mover import integers
from helia_aot.errors import Unsupported

_LIST, _INDEX = (DType.LIST,), (DType.INT32,)


class _ListOperator(AotOperator):
    GIVES_LIST: ClassVar[bool] = True
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel.

    @rule("The output is a list exactly if the operator makes one")
    def output_type(self) -> object:
        dtype = self.node.output.dtype
        return dtype if (dtype is DType.LIST) != self.GIVES_LIST else None


class Reserve(_ListOperator):
    TYPES = (ListOp.RESERVE,)
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (1,)

    def infer_shapes(self) -> Sequence[Shape]:
        return [tuple(integers(self.node.input(1), "length", 1))]


class FromTensor(_ListOperator):
    TYPES = (ListOp.FROM_TENSOR,)


class SetItem(_ListOperator):
    TYPES = (ListOp.SET_ITEM,)
    INPUT_TYPES = {0: _LIST, 1: _INDEX}
    REQUIRED_INPUTS = 3

    def infer_shapes(self) -> Sequence[Shape]:
        before, item = self.node.input().shape, self.node.input(2)
        if not before or before[1:] not in ((), item.shape) or item.dtype is DType.LIST:
            raise Unsupported(f"it puts {item.describe()} into a list of the shape {before}")
        return [(before[0], *item.shape)]


class GetItem(_ListOperator):
    TYPES = (ListOp.GET_ITEM,)
    INPUT_TYPES = {0: _LIST, 1: _INDEX}
    REQUIRED_INPUTS = 2
    GIVES_LIST = False

    def infer_shapes(self) -> Sequence[Shape]:
        return [self.node.input().shape[1:]]


class Stack(_ListOperator):
    TYPES = (ListOp.STACK,)
    INPUT_TYPES = {0: _LIST}
    GIVES_LIST = False


class Length(_ListOperator):
    TYPES = (ListOp.LENGTH,)
    INPUT_TYPES = {0: _LIST}
    GIVES_LIST = False

    def infer_shapes(self) -> Sequence[Shape]:
        return [()]

    def fold(self) -> Sequence[np.ndarray]:
        return [np.array((*self.node.input().shape, 0)[0])]
