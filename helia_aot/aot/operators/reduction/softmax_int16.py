"""Softmax of int16, which interpolates both exp and the reciprocal in tables."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.common_rules import Rescales
from helia_aot.aot.operators.curves.fixed_point_functions import leading_zeros
from helia_aot.aot.operators.curves.sampled import interpolate, interpolation_table
from helia_aot.aot.operators.elementwise.real_functions import FUNCTIONS
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.reduction.rows import RowOperator
from helia_aot.errors import RECONVERT
from helia_aot.fixed_point import Gain

SOFTMAX = KernelHelper("softmax_s16", headers=("fixed_point", "interpolate_s16")).taking(
    input="const int16_t *",
    output="int16_t *",
    exps="const int16_t *: From -10 to 0.",
    depth="int32_t",
    rows="int32_t",
    multiplier="int32_t: From a difference of inputs to the steps of exps.",
    shift="int32_t",
    reciprocals="const int16_t *: From 1 to 2.",
)
_STEPS = 65535
_EXP_RANGE = 10


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """The tables of exp from -10 to 0, and of 1 / (1 + x) from 0 to 1."""
    return (
        interpolation_table(FUNCTIONS["exp"], (_EXP_RANGE / _STEPS, 32767), (2 / _STEPS, 0)),
        interpolation_table(lambda x: 1 / (1 + x), (1 / _STEPS, -32768), (2 / _STEPS, 0)),
    )


class Int16Softmax(RowOperator, Rescales):
    TYPES = (OpType.SOFTMAX,)
    INPUT_TYPES = {0: (DType.INT16,)}

    @property
    def step(self) -> float:
        return self.node.input().scale * self.node.options.beta

    @rule("Beta times the input's scale is from 0 to 5", RECONVERT)
    def input_step(self) -> object:
        return None if 0 <= self.step <= 5 else self.step

    @rule("The output's range is -1 to 1", RECONVERT)
    def output_range(self) -> object:
        return self.unless_output_is(2**-15, 0)

    @rule(f"A row has at most {_STEPS} elements", "Use int8 or float32.")
    def sum_fits(self) -> object:
        return self.depth if self.depth > _STEPS else None

    @property
    def scaling(self) -> Gain:
        return Gain.of(self.step / (_EXP_RANGE / _STEPS))

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        exp_table, reciprocal_table = _tables()
        differences = inputs[0].astype(np.int64) - inputs[0].max(-1, keepdims=True)
        positions = np.maximum(self.scaling(differences) + 32767, -32768)
        exps = interpolate(positions, exp_table).astype(np.int64)
        sums = exps.sum(-1, keepdims=True)
        zeros = leading_zeros(sums)
        normal = ((sums << (zeros - 1)) + (1 << 13)) >> 14
        scales = interpolate(np.minimum(normal - (3 << 15), 32767), reciprocal_table)
        return [np.minimum((exps * scales + (1 << (30 - zeros))) >> (31 - zeros), 32767)]

    def kernel_calls(self) -> list[KernelCall]:
        exps, reciprocals = _tables()
        return self.rows_call(SOFTMAX, exps=exps, reciprocals=reciprocals, **self.scaling._asdict())
