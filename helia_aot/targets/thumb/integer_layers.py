"""The routine for `portable.linear.integer_layers`, where the sums fit 32 bits."""

from helia_aot.targets.portable.linear.integer_layers import DROPPED_BITS
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.rescaling import rescaler
from helia_aot.targets.thumb.routine import Values
from helia_aot.targets.thumb.walk import WalkWriter

_RECORD_BYTES = 12  # A channel's bias, multiplier and shift.


def fits_32_bits(values: Values) -> bool:
    """Whether the sums do, and their products with the multipliers need only an upper word."""
    return not values["wide"] and (values["rounds_twice"] or values["down"])


class IntegerWriter(WalkWriter):
    """An int16x8 or a small depthwise layer, a pixel and a block of channels at a time."""

    TEMPLATE = "weighted_integers"

    def write(self) -> None:
        if not fits_32_bits(self.values):
            raise Declined
        super().write()

    def _constants(self) -> Register:
        return self.channel * _RECORD_BYTES + self.op["constants"]

    def start(self, channels: int) -> list[Register]:
        constants = self._constants()
        return [self.code.word(constants, _RECORD_BYTES * index) for index in range(channels)]

    def step(self, sums: list[Register], source: Register, weights: Register) -> None:
        code, depthwise, size = self.code, self.values["depthwise"], self.dtype.size
        together = len(sums) if code.HAS_SIMD else 1  # Loads that follow each other are faster.
        for index in range(self.unroll):
            shared = [] if depthwise else [code.load(self.dtype, source, index * size)] * together
            for first in range(0, len(sums), together):
                lanes = range(first, first + together)
                inputs = shared or [code.load(self.dtype, source, n * size) for n in lanes]
                factors = [code.load(self.stored, weights, n * self.stored.size) for n in lanes]
                for lane, value, factor in zip(lanes, inputs, factors, strict=True):
                    if self.values["input_zero_point"]:
                        value -= self.values["input_zero_point"]
                    code.multiply_add(factor, value, sums[lane], into=sums[lane])
            weights += self.weights_step
        source += 0 if depthwise else self.unroll * size

    def finish(self, sums: list[Register], output: Register) -> None:
        code, values, constants = self.code, self.values, self._constants()
        for index, total in enumerate(sums):
            multiplier, shift = (code.word(constants, _RECORD_BYTES * index + n) for n in (4, 8))
            if values["rounds_twice"]:
                rescale = rescaler(multiplier, shift, down=values["down"])
                scaled = rescale(total, values["zero_point"])
            else:
                upper = code.upper_product(total, multiplier)
                scaled = code.rounding_shift(upper, -shift - DROPPED_BITS)
            result = code.limit(scaled, self.dtype, values["low"], values["high"])
            code.store_next(self.dtype, [result], output)
