"""The routine for `portable.linear.integer_layers`, where the sums fit 32 bits."""

from helia_aot.air.enums import DType
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.rescaling import rescaler
from helia_aot.targets.thumb.routine import LeftToC, Record, Values
from helia_aot.targets.thumb.walk import WalkWriter

_RECORD_BYTES = 12  # A channel's bias, multiplier and shift.


def weighted_integers(code: Code, op: Record, values: Values) -> None:
    if values["wide"] or not (values["rounds_twice"] or values["down"]):
        raise LeftToC
    in_words = code.HAS_SIMD and values["dtype"] is DType.INT8 and values["channels"] % 4 == 0
    writer = _PairedWriter if values.get("paired") else _BytesWriter if in_words else _Writer
    writer(code, op, values, values["dtype"]).write()


class _Writer(WalkWriter):
    def most_channels(self) -> int:
        return 4

    def _constants(self) -> Register:
        return self.channel * _RECORD_BYTES + self.op["constants"]

    def start(self, channels: int) -> list[Register]:
        constants = self._constants()
        return [self.code.word(constants, _RECORD_BYTES * index) for index in range(channels)]

    def step(self, sums: list[Register], source: Register, weights: Register) -> None:
        code, depthwise = self.code, self.values["depthwise"]
        together = len(sums) if code.HAS_SIMD else 1  # Loads that follow each other are faster.
        for index in range(self.unroll):
            shared = [] if depthwise else code.load_next(self.dtype, source, 1) * together
            for first in range(0, len(sums), together):
                lanes, row = range(first, first + together), index * self.weights_step
                inputs = shared or [
                    code.load(self.dtype, source, n * self.dtype.size) for n in lanes
                ]
                factors = [
                    code.load(self.stored, weights, row + n * self.stored.size) for n in lanes
                ]
                for lane, value, factor in zip(lanes, inputs, factors, strict=True):
                    if self.values["input_zero_point"]:
                        value -= self.values["input_zero_point"]
                    code.multiply_add(factor, value, sums[lane], into=sums[lane])

    def finish(self, sums: list[Register], output: Register) -> None:
        code, values, constants = self.code, self.values, self._constants()
        for index, total in enumerate(sums):
            multiplier, shift = (code.word(constants, _RECORD_BYTES * index + n) for n in (4, 8))
            if values["rounds_twice"]:
                scaled = rescaler(multiplier, shift, down=values["down"])(
                    total, values["zero_point"]
                )
            else:
                scaled = code.rounding_shift(code.upper_product(total, multiplier), -shift - 16)
            result = code.limit(scaled, self.dtype, values["low"], values["high"])
            code.store_next(self.dtype, [result], output)


class _BytesWriter(_Writer):
    """With the DSP extension, for int8 depthwise layers. A word holds four channels."""

    def step(self, sums: list[Register], source: Register, weights: Register) -> None:
        code, zero_point = self.code, self.values["input_zero_point"]
        values, factors = code.word(source), code.word(weights)
        offsets = code.held((-zero_point & 0xFFFF) * 0x10001) if zero_point else None
        for odd in 0, 1:
            turn = f"ror #{8 * odd}"
            widen = ("sxtab16", offsets) if offsets else ("sxtb16",)
            x, w = code.compute(*widen, values, turn), code.compute("sxtb16", factors, turn)
            for total, halves in zip(sums[odd::2], ("bb", "tt"), strict=True):
                code.emit(f"smla{halves} ={total}, {x}, {w}, {total}")


class _PairedWriter(_Writer):
    """With the DSP extension. A word of weights holds two channels for two values."""

    def step(self, sums: list[Register], source: Register, weights: Register) -> None:
        code = self.code
        for index in range(0, self.unroll, 2):
            row = index * self.weights_step
            words = [code.word(weights, row + 2 * lane) for lane in range(0, len(sums), 2)]
            (pair,) = code.load_next(DType.INT32, source, 1)
            for lane, total in enumerate(sums):
                factors = code.compute("sxtb16", words[lane // 2], f"ror #{8 * (lane % 2)}")
                code.emit(f"smlad ={total}, {pair}, {factors}, {total}")

    def offset(self, dtype: DType) -> Register:
        return self.channel << 1
