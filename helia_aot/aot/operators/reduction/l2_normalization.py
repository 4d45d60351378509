"""Scales each row to a length of 1."""

from collections.abc import Sequence

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.common_rules import KeepsType, Rescales, has_no_activation
from helia_aot.aot.operators.curves.inverse_sqrt import inverse_sqrt
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.reduction.rows import ROWS, RowOperator
from helia_aot.errors import RECONVERT
from helia_aot.fixed_point import INT32_MAX, rescale

FLOAT_KERNEL = KernelHelper("l2_norm_f32", headers=("float_math",), descriptor=ROWS)
_INVERSE_SQRT = KernelHelper(
    "inverse_sqrt",
    headers=("fixed_point",),
    parameters="int32_t value, int32_t *shift",
    returns="int32_t",
)
BYTES_KERNEL = KernelHelper("l2_norm_s8", descriptor=ROWS)
_LEAST_LENGTH = 1e-6
_MOST_SQUARES = INT32_MAX // 255**2


class L2Normalization(RowOperator, KeepsType):
    TYPES = (OpType.L2_NORMALIZATION,)
    INPUT_TYPES = {0: (DType.FLOAT32,)}

    no_activation = has_no_activation

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        lengths = np.linalg.norm(inputs[0], axis=-1, keepdims=True)
        return [inputs[0] / np.maximum(lengths, _LEAST_LENGTH)]

    def kernel_calls(self) -> list[KernelCall]:
        return self.rows_call(FLOAT_KERNEL)


class Int8L2Normalization(L2Normalization, Rescales):
    INPUT_TYPES = {0: (DType.INT8, DType.UINT8)}

    @property
    def is_unsigned(self) -> bool:
        return self.node.input().dtype is DType.UINT8

    @rule("The output's range is -1 to 1", RECONVERT)
    def output_range(self) -> object:
        return self.unless_output_is(2**-7, 128 * self.is_unsigned)

    @rule(f"A row has at most {_MOST_SQUARES} elements", "Use float32.")
    def sum_fits(self) -> object:
        return self.depth if self.depth > _MOST_SQUARES else None

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        centred = inputs[0].astype(np.int64) - self.node.input().zero_point
        multiplier, shift = inverse_sqrt(np.square(centred).sum(-1, keepdims=True))
        if self.is_unsigned:  # LiteRT scales the value up first, which rounds differently.
            return [np.clip(rescale(centred << 7, multiplier, shift) + 128, *DType.UINT8.limits)]
        return [np.clip(rescale(centred, multiplier, shift + 7), *DType.INT8.limits)]

    def kernel_calls(self) -> list[KernelCall]:
        sign = "u" if self.is_unsigned else "s"
        kernel = BYTES_KERNEL.specialised(sign, inverse_sqrt=_INVERSE_SQRT, sign=sign)
        return self.rows_call(kernel, zero_point=self.node.input().zero_point)
