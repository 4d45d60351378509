"""The softmax of int8, as in softmax_s8.c.j2."""

from helia_aot.air.enums import DType
from helia_aot.aot.operators.curves.fixed_point_functions import (
    GUESS_AT_ZERO,
    GUESS_SLOPE,
    SUM_SHIFT,
)
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.routine import Record, Values

_NEWTON_STEPS = 3
_ONE = 1 << 29  # In Q2.29.


def softmax_s8(code: Code, op: Record, values: Values) -> None:
    """For each row: its largest value, the sum of its exponentials, and then each one's share."""
    if values["saturates"]:
        raise Declined
    dtype = DType.INT8 if values["bits"] == 8 else DType.INT16
    source, output, exps, depth = op["input"], op["output"], op["exps"], op["depth"]

    def next_exp(pointer: Register, offset: Register) -> Register:
        index = code.load_next(DType.INT8, pointer, 1)[0] + offset
        return code.load(DType.INT32, exps, (index & code.compute("mvns", index >> 31)) << 2)

    with code.repeat(op["rows"], "row"):
        largest, pointer = code.copy(DType.INT8.limits[0]), code.copy(source)
        with code.repeat(depth, "largest"):
            code.set_if(largest, "lt", *code.load_next(DType.INT8, pointer, 1))
        offset, total, pointer = op["last"] - largest, code.copy(0), code.copy(source)
        with code.repeat(depth, "exp"):
            total.set(code.rounding_shift(next_exp(pointer, offset), SUM_SHIFT, total))
        zeros = code.leading_zeros(total)
        scale = _reciprocal(total << zeros - 1)
        shift = -zeros + (31 + SUM_SHIFT - values["bits"])
        with code.repeat(depth, "share"):
            share = code.high_multiply(next_exp(source, offset), scale)
            steps = code.rounding_shift(share, shift, dtype.limits[0])
            code.store_next(dtype, [code.saturate(steps, dtype)], output)


def _reciprocal(half: Register) -> Register:
    """As `fixed_point_functions.reciprocal`."""
    code = half.code
    x = code.high_multiply(half, code.copy(GUESS_SLOPE)) + code.copy(GUESS_AT_ZERO)
    with code.repeat(_NEWTON_STEPS, "newton"):
        x += code.high_multiply(x, code.copy(_ONE) - code.high_multiply(half, x)) << 2
    doubled = x << 1
    with code.when(doubled, "lt", 0):
        doubled.set(DType.INT32.limits[1])
    return doubled
