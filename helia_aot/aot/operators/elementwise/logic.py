"""Comparisons, logic and selection."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.aot.operators.elementwise.base import QUANTIZED, Elementwise
from helia_aot.aot.operators.elementwise.formulas import COMPARISONS, FORMULAS, plain_call
from helia_aot.aot.operators.elementwise.plain import NUMBERS, Plain
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.errors import Unsupported


class Comparison(Plain):
    TYPES = tuple(COMPARISONS)
    INPUT_TYPES = {0: (*NUMBERS, DType.BOOL)}
    REQUIRED_INPUTS = 2

    def output_types(self) -> Sequence[DType]:
        return [DType.BOOL]


class Logic(Plain):
    TYPES = (OpType.LOGICAL_AND, OpType.LOGICAL_OR)
    INPUT_TYPES = {0: (DType.BOOL,)}
    REQUIRED_INPUTS = 2


class LogicalNot(Plain):
    TYPES = (OpType.LOGICAL_NOT,)
    INPUT_TYPES = {0: (DType.BOOL,)}


class SelectV2(Elementwise):
    TYPES = (OpType.SELECT_V2,)
    INPUT_TYPES = {0: (DType.BOOL,), 1: (*NUMBERS, *QUANTIZED, DType.BOOL)}
    REQUIRED_INPUTS = 3

    def matching_inputs(self) -> Sequence[Tensor]:
        return self.inputs[1:]

    def output_types(self) -> Sequence[DType]:
        return [self.node.input(1).dtype]

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return FORMULAS[OpType.SELECT](*values)

    def call(self) -> KernelCall:
        return plain_call([OpType.SELECT], self.inputs, self.node.output)


class Select(SelectV2):
    """A condition of rank 1 chooses along the first axis, not the last."""

    TYPES = (OpType.SELECT,)

    @property
    def condition_shape(self) -> Shape:
        condition, chosen, _ = self.inputs
        return condition.shape + (1,) * (len(chosen.shape) - len(condition.shape))

    def infer_shapes(self) -> Sequence[Shape]:
        condition, chosen, other = self.inputs
        if condition.size == chosen.size == other.size == 1:
            return [max((tensor.shape for tensor in self.inputs), key=len)]
        if chosen.shape != other.shape or condition.shape not in (
            (),
            chosen.shape[:1],
            chosen.shape,
        ):
            raise Unsupported(
                f"its inputs {', '.join(t.describe() for t in self.inputs)} do not fit"
            )
        return [chosen.shape]

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        return [self.apply(inputs[0].reshape(self.condition_shape), *inputs[1:])]

    def simplify(self) -> list[Node]:
        condition, *choices = self.inputs
        aligned = condition.like("aligned", self.condition_shape)
        shape = Tensor.constant("shape", np.array(aligned.shape, np.int32))
        select = replace(self.node, type=OpType.SELECT_V2, inputs=[aligned, *choices])
        return [Node(OpType.RESHAPE, [condition, shape], [aligned]), select]
