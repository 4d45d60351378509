"""Softmax of floats, and its logarithm."""

from collections.abc import Sequence

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.common_rules import KeepsType
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.reduction.rows import ROWS, RowOperator

SOFTMAX = KernelHelper("softmax_f32", headers=("float_math",), descriptor=ROWS)
LOG_SOFTMAX = KernelHelper("log_softmax_f32", headers=("float_math",), descriptor=ROWS)


def _below_largest(values: np.ndarray) -> np.ndarray:
    return values - values.max(-1, keepdims=True)


class FloatSoftmax(RowOperator, KeepsType):
    TYPES = (OpType.SOFTMAX,)
    INPUT_TYPES = {0: (DType.FLOAT32,)}

    @rule("Beta is from 0 to 1e30")
    def beta_range(self) -> object:
        return None if 0 <= self.node.options.beta <= 1e30 else self.node.options.beta

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        exps = np.exp(_below_largest(inputs[0]) * self.node.options.beta)
        return [exps / exps.sum(-1, keepdims=True)]

    def kernel_calls(self) -> list[KernelCall]:
        return self.rows_call(SOFTMAX.specialised("beta", beta=self.node.options.beta))


class FloatLogSoftmax(RowOperator, KeepsType):
    TYPES = (OpType.LOG_SOFTMAX,)
    INPUT_TYPES = {0: (DType.FLOAT32,)}

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        differences = _below_largest(inputs[0])
        return [differences - np.log(np.exp(differences).sum(-1, keepdims=True))]

    def kernel_calls(self) -> list[KernelCall]:
        return self.rows_call(LOG_SOFTMAX)
