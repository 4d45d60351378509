"""Softmax of int8. An input is at most 255 below its row's largest, so exp is a table."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.aot.operators.base import CtxBufUsage, rule
from helia_aot.aot.operators.common_rules import KeepsType
from helia_aot.aot.operators.curves.fixed_point_functions import (
    SUM_SHIFT,
    exp_of_negative,
    leading_zeros,
    logarithm,
    reciprocal,
)
from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.reduction.rows import RowOperator
from helia_aot.errors import RECONVERT
from helia_aot.fixed_point import (
    INT32_MAX,
    Gain,
    doubling_high_multiply,
    rounding_shift_right,
)

_TO_SIXTEENTHS = 26 - 4  # The shift from Q5.26 to LOG_SOFTMAX's steps.
MAX_SUMMED = 2**SUM_SHIFT - 1
_HELD_VECTORS = 7  # Of eight. Only several rows are worth the code for more than one.

_HEADERS = ("fixed_point", "fixed_point_functions")
_TABLE = {
    "exps": "const int32_t *: exps[last - d] is for an input d below the largest, in Q0.31.",
    **dict.fromkeys(("last", "depth", "rows"), "int32_t"),
}
SOFTMAX = KernelHelper("softmax_s8", headers=_HEADERS).taking(
    input="const int8_t *", output="void *", **_TABLE, ctx=CTX
)
LOG_SOFTMAX = KernelHelper("log_softmax_s8", headers=_HEADERS).taking(
    input="const int8_t *",
    output="int8_t *",
    **_TABLE,
    multiplier="int32_t: From d to Q5.26.",
    shift="int32_t",
    radius="int32_t: The largest d that counts.",
)


class TabulatedExp(RowOperator):
    INPUT_TYPES = {0: (DType.INT8,)}

    @property
    def beta(self) -> float:
        return 1.0

    @rule("The input is quantised, and beta times its scale is above 2**-26", RECONVERT)
    def input_step(self) -> object:
        source = self.node.input()
        step = self.beta * source.scale
        return "no scale" if not source.quant else step if step <= 2**-26 else None

    @property
    def scaling(self) -> Gain:
        """The gain that turns a difference of inputs into Q5.26."""
        return Gain.of(self.beta * self.node.input().scale * 2**26, most=INT32_MAX)

    @property
    def radius(self) -> int:
        """The largest difference that counts."""
        return (31 << 26) >> self.scaling.shift

    @cached_property
    def exps(self) -> np.ndarray:
        """A table that rises to exp(0), from the last entry too small to change any result."""
        exps = exp_of_negative(self.scaling(np.arange(-min(self.radius, 255), 1)))
        return np.concatenate([[0], exps[exps >= 1 << (SUM_SHIFT - 1)]])[-256:].astype(np.int32)

    def exponentials(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each value less its row's largest, the exp of that, and the rows' sums."""
        differences = values.astype(np.int64) - values.max(-1, keepdims=True)
        exps = self.exps[np.maximum(differences + self.exps.size - 1, 0)]
        sums = rounding_shift_right(exps, SUM_SHIFT).sum(-1, keepdims=True)
        return differences, exps, np.minimum(sums, INT32_MAX)


class Softmax(TabulatedExp):
    TYPES = (OpType.SOFTMAX,)
    # With vectors, softmax_s8 keeps a row's exponentials there, unless they fit in one.
    CTX_BUF_USAGE = CtxBufUsage.CONDITIONAL

    @property
    def beta(self) -> float:
        return self.node.options.beta

    @rule("The output is int8 or int16, and its range is 0 to 1", RECONVERT)
    def output_range(self) -> object:
        output = self.node.output
        if output.dtype not in (DType.INT8, DType.INT16):
            return output.dtype
        lowest = output.dtype.limits[0]
        return self.unless_output_is(0.5 / -lowest, lowest)

    @rule(f"With an int16 output, a row has at most {MAX_SUMMED} elements", "Use an int8 output.")
    def sum_fits(self) -> object:
        too_long = self.node.output.dtype is DType.INT16 and self.depth > MAX_SUMMED
        return self.depth if too_long else None

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        _, exps, sums = self.exponentials(inputs[0])
        zeros, output = leading_zeros(sums), self.node.output
        shares = doubling_high_multiply(exps, reciprocal(sums << (zeros - 1)))
        steps = rounding_shift_right(shares, 31 + SUM_SHIFT - zeros - 8 * output.dtype.size)
        return [np.minimum(steps + output.zero_point, output.dtype.limits[1])]

    @property
    def _held_depth(self) -> int | None:
        """The depth, if a row's exponentials stay in vector registers."""
        vectors = _HELD_VECTORS if self.node.output.size > self.depth else 1
        return self.depth if 4 * self.depth <= vectors * self.target.vector_bytes else None

    def ctx_buf_required(self) -> bool:
        return self.target.lanes > 1 and not self._held_depth and self.depth <= MAX_SUMMED

    def compute_scratch_size(self) -> int:
        return 4 * self.depth if self.ctx_buf_required() else 0

    def kernel_calls(self) -> list[KernelCall]:
        dtype = self.node.output.dtype
        kernel = SOFTMAX.specialised(
            f"to_{dtype}",
            ctype=dtype.ctype,
            bits=8 * dtype.size,
            held_depth=self._held_depth,
            saturates=self.depth > MAX_SUMMED,
        )
        return self.rows_call(kernel, exps=self.exps, last=self.exps.size - 1, ctx=self.ctx)


class LogSoftmax(TabulatedExp, KeepsType):
    TYPES = (OpType.LOG_SOFTMAX,)

    @rule("The output's range is -16 to 0", RECONVERT)
    def output_range(self) -> object:
        return self.unless_output_is(1 / 16, 127)

    @rule(f"A row has at most {MAX_SUMMED} elements", "Use a softmax, or float32.")
    def sum_fits(self) -> object:
        return self.depth if self.depth > MAX_SUMMED else None

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        differences, _, sums = self.exponentials(inputs[0])
        steps = rounding_shift_right(self.scaling(differences) - logarithm(sums), _TO_SIXTEENTHS)
        return [np.where(differences < -self.radius, -128, np.clip(steps + 127, -128, 127))]

    def kernel_calls(self) -> list[KernelCall]:
        table = {"exps": self.exps, "last": self.exps.size - 1, "radius": self.radius}
        return self.rows_call(LOG_SOFTMAX, **table, **self.scaling._asdict())
