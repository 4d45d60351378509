"""The int8 LSTM's and SVDF's routines, and the int16 curves that an LSTM shares."""

from helia_aot.air.enums import DType, OpType
from helia_aot.aot.operators.curves.sigmoid_s16 import CURVES, Curve
from helia_aot.targets.portable.recurrent.sums import SCALING
from helia_aot.targets.thumb.code import HALFWORD, Code, Register
from helia_aot.targets.thumb.maps import map_array
from helia_aot.targets.thumb.rescaling import Rescale, rescaler, two_way_rescaler
from helia_aot.targets.thumb.routine import Record, Values

_UNIT_BITS = 15  # Of fraction in a gate.
_MOST_UNROLLED = 16  # Products.


def _squash(curve: Curve, table: Register, x: Register, table_offset: int) -> Register:
    """`sigmoid_s16` of a scaled input. The table's first entry becomes `table_offset`."""
    code, sign = x.code, x >> 31
    size = (x ^ sign) - sign
    code.set_if(size, "gt", curve.limit)
    index = size >> curve.step_bits
    fraction, pair = size - (index << curve.step_bits), (index << 1) + table
    first, second = (code.load(HALFWORD, pair, offset) for offset in (0, 2))
    height = code.multiply_add(second - first, fraction, first << curve.step_bits)
    rise = code.rounding_shift(height, curve.result_shift, -table_offset)
    return (rise ^ sign) - sign + curve.centre


def activation_s16(code: Code, op: Record, values: Values) -> None:
    """The logistic function or tanh of each int16, interpolated in a table."""
    curve, table, multiplier, shift = values["curve"], op["table"], op["multiplier"], op["shift"]
    half = (code.copy(1) << shift).unsigned_shift(1)

    def compute(x: Register) -> Register:
        return _squash(curve, table, code.multiply_add(x, multiplier, half) >> shift, curve.half)

    map_array(op, DType.INT16, compute, lanes=1)


def _scaler(scaling: Record, down: bool, bits: int = 32) -> Rescale:
    if down:
        return rescaler(scaling["multiplier"], scaling["shift"], down=True, bits=bits)
    left = -scaling.code.leading_zeros(scaling["factor"]) + 31
    return two_way_rescaler(scaling["multiplier"], left, -scaling["shift"])


def lstm_step(code: Code, op: Record, values: Values) -> None:
    """Turns the gates' sums into new states, in a pass for each gate and one that joins them."""
    table, units, tanh = op["table"], op["units"], CURVES[OpType.TANH]
    gate_bytes = units << 2
    gate, recurrent = op["sums"], op["recurrent_sums"] - op["sums"]
    scalings = Record(code, op.address("gate_scalings"), SCALING)
    for curve, count in (tanh, 1), (CURVES[OpType.LOGISTIC], 3):
        with code.repeat(count, "gate"):
            scalers = []
            for down, bits in zip(values["down"], values["sum_bits"], strict=False):
                scalers.append(_scaler(scalings, down, bits))
                scalings.advance()
            sums = code.copy(gate)
            with code.repeat(units, "unit"):
                both = code.word(sums), code.load(DType.INT32, sums, recurrent)
                parts = [
                    code.saturate(f(x, 0), DType.INT16) for f, x in zip(scalers, both, strict=True)
                ]
                total = code.saturate(parts[0] + parts[1], DType.INT16)
                code.store_next(DType.INT32, [_squash(curve, table, (total << 1) + total, 0)], sums)
            gate += gate_bytes

    candidates, cells, hidden = op["sums"], op["cell"], op["hidden"]
    shows = _scaler(Record(code, op.address("hidden_scaling"), SCALING), values["down"][2])
    low, high, zero_point, raised = op["low"], op["high"], op["zero_point"], values["cell_shift"]
    offsets = gate_bytes, gate_bytes << 1, (gate_bytes << 1) + gate_bytes
    with code.repeat(units, "cell"):
        admit, keep, show = (code.load(DType.INT32, candidates, offset) for offset in offsets)
        (candidate,) = code.load_next(DType.INT32, candidates, 1)
        admitted = code.saturate(_halved(admit * candidate, values["admit_shift"]), DType.INT16)
        kept = _halved(keep * code.load(DType.INT16, cells), _UNIT_BITS - 1)
        cell = code.clamp(kept + admitted, low, high)
        code.store_next(DType.INT16, [cell], cells)
        tripled = (cell << 1) + cell
        x = tripled << raised if raised >= 0 else code.rounding_shift(tripled, -raised)
        shown = shows(_squash(tanh, table, x, 0) * show, zero_point)
        code.store_next(DType.INT8, [code.saturate(shown, DType.INT8)], hidden)


def _halved(product: Register, shift: int) -> Register:
    """`rescale` by a multiplier of one half, and a shift to the right."""
    code = product.code
    return code.rounding_shift(code.rounding_shift(product, 1, product >> 31), shift)


def svdf_store(code: Code, op: Record, values: Values) -> None:
    """Rescales sums into the newest place of each filter's memory, or into the output."""
    dtype = DType.INT8 if values["bits"] == 8 else DType.INT16
    scale = _scaler(Record(code, op.address("scaling"), SCALING), values["down"])
    sums, output, stride, zero_point = op["sums"], op["output"], op["stride"], op["zero_point"]
    with code.repeat(op["count"], "filter"):
        (total,) = code.load_next(DType.INT32, sums, 1)
        if values["into_memory"]:
            code.store(dtype, code.saturate(scale(total, 0), dtype) + zero_point, output)
        else:
            code.store(dtype, code.saturate(scale(total, zero_point), dtype), output)
        output += stride


def svdf_weigh(code: Code, op: Record, values: Values) -> None:
    """The dot product of each unit's memories and their weights."""
    dtype = DType.INT8 if values["bits"] == 8 else DType.INT16
    memory, weights, biases, sums = op["memory"], op["weights"], op["bias"], op["sums"]

    def accumulate(total: Register, count: int) -> None:
        words, rest = divmod(count, 4 // dtype.size) if code.HAS_SIMD else (0, count)
        for done in range(0, words, 2):
            loaded = [
                code.load_next(DType.INT32, p, min(2, words - done)) for p in (memory, weights)
            ]
            for x, w in zip(*loaded, strict=True):
                for turn in ("ror #0", "ror #8") if dtype is DType.INT8 else ("",):
                    a, b = (code.compute("sxtb16", v, turn) if turn else v for v in (x, w))
                    code.emit(f"smlad ={total}, {a}, {b}, {total}")
        for offset in range(0, rest * dtype.size, dtype.size):
            x, w = code.load(dtype, memory, offset), code.load(dtype, weights, offset)
            code.multiply_add(x, w, total, into=total)
        for pointer in memory, weights:
            pointer += rest * dtype.size

    with code.repeat(op["units"], "unit"):
        (total,) = code.load_next(DType.INT32, biases, 1)
        for count in code.in_rounds(values["length"], _MOST_UNROLLED, "memory"):
            accumulate(total, count)
        code.store_next(DType.INT32, [total], sums)
