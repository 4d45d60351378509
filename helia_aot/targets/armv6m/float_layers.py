"""The routine for `portable.linear.float_layers`, in integers: five times faster than the library.

A sum is a 32-bit integer and an exponent, which rises with the largest term so far. It is rounded
to a float only at the end, and holds more bits than a float until then. Subnormals count as zero,
and an input that is not finite gives NaN.
"""

from typing import NamedTuple

from helia_aot.air.enums import DType
from helia_aot.c_text import float_bits
from helia_aot.targets.armv6m.float_bits import (
    EXPONENT_BIAS,
    FRACTION_BITS,
    SIGN,
    SPARE_BITS,
    exponent_of,
    mantissa_of,
)
from helia_aot.targets.portable.linear.float_layers import BLOCK
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.walk import WalkWriter

_LOW_BITS = 9  # A mantissa is multiplied in two parts, of 15 bits and of these.
_NOT_FINITE = 255  # A float's exponent.
_POISON = 1 << 12  # Stands for such an exponent, and is far above that of any sum.
_UNIT_BIAS = EXPONENT_BIAS + FRACTION_BITS  # A float is its whole mantissa * 2^(exponent - this).
_PRODUCT_BITS = 2 * (FRACTION_BITS + 1 - _LOW_BITS)
# A sum is total * 2^(exponent - this), where its exponent is those of two factors together.
_SUM_BIAS = 2 * (_UNIT_BIAS - _LOW_BITS)
_INFINITY, _NAN = 0x7F800000, 0x7FC00000


class _Sum(NamedTuple):
    total: Register
    exponent: Register


def _parts(bits: Register) -> tuple[Register, Register]:
    """The mantissa's top 15 bits, and the rest."""
    low = (bits << 32 - _LOW_BITS).unsigned_shift(32 - _LOW_BITS)
    return mantissa_of(bits, FRACTION_BITS + 1 - _LOW_BITS), low


def _in_order(bits: Register) -> Register:
    """An integer that compares as the float does."""
    return (bits >> 31).unsigned_shift(1) ^ bits


class FloatWriter(WalkWriter):
    """A float layer in integers, a pixel and a block of channels at a time."""

    TEMPLATE = "weighted_f32"
    UNROLLS = False

    def write(self) -> None:
        if self.stored is not DType.FLOAT32 or not self.values["finite"]:
            raise Declined
        super().write()

    def most_channels(self) -> int:
        return 1 if self.values["depthwise"] else BLOCK

    def start(self, channels: int) -> list[_Sum]:
        code, biases, sums = self.code, self.op["bias"] + self.offset(DType.FLOAT32), []
        for index in range(channels):
            bits = code.word(biases, 4 * index)
            sign, exponent = bits >> 31, exponent_of(bits)
            total = (mantissa_of(bits, _PRODUCT_BITS) ^ sign) - sign
            with code.when(exponent, "eq", 0):
                total.set(0)
            sums.append(
                _Sum(total, exponent + (_SUM_BIAS - _UNIT_BIAS - _PRODUCT_BITS + FRACTION_BITS + 1))
            )
        return sums

    def step(self, sums: list[_Sum], source: Register, weights: Register) -> None:
        code = self.code
        bits = (
            code.word(source)
            if self.values["depthwise"]
            else code.load_next(DType.INT32, source, 1)[0]
        )
        exponent = exponent_of(bits)
        with code.when(exponent, "ne", 0):
            with code.when(exponent, "eq", _NOT_FINITE):
                exponent.set(_POISON)
            sign = bits >> 31
            high, low = ((part ^ sign) - sign for part in _parts(bits))
            for index, running in enumerate(sums):
                self._add_product(running, code.word(weights, 4 * index), high, low, exponent)
        weights += self.weights_step

    def _add_product(
        self, running: _Sum, weight: Register, high: Register, low: Register, exponent: Register
    ) -> None:
        code, (total, largest) = self.code, running
        done, aligned = code.label("added"), code.label("aligned")
        own = exponent_of(weight)
        code.jump(done, "eq")
        weight_high, weight_low = _parts(weight)
        middle = (weight_low * high + low * weight_high) >> _LOW_BITS
        product = (weight_high * high + middle) ^ (weight >> 31)
        gap = largest - (own + exponent)
        code.jump(aligned, "pl")
        largest -= gap
        rise = -gap
        code.set_if(rise, "hi", 32)
        total.set(code.rounding_shift(total, rise))
        gap.set(0)
        code.place(aligned)
        code.jump_if(gap, "hi", 31, done)
        code.emit(f"asrs +{product}, {gap}")
        code.emit(f"adcs +{total}, {product}")
        code.jump(done, "vc")
        total.set((total >> 1) ^ SIGN)  # It overflowed, so its true sign is the other.
        largest += 1
        code.place(done)

    def finish(self, sums: list[_Sum], output: Register) -> None:
        code, low, high = self.code, self.values["low"], self.values["high"]
        for running in sums:
            bits = self._rounded(running)
            if high is not None:
                code.set_if(bits, "gt", float_bits(high))
            if low is not None:
                with code.when(bits, "hi", float_bits(low) | SIGN):
                    bits.set(float_bits(low))
            if self.values["walk"]["pool"]:
                with code.when(self.pooled, "ne", 0):
                    before = code.word(output)
                    with code.when(_in_order(before), "gt", _in_order(bits)):
                        bits.set(before)
            code.store_next(DType.INT32, [bits], output)

    def _rounded(self, running: _Sum) -> Register:
        code, (total, exponent) = self.code, running
        bits, sign = code.copy(0), total >> 31
        with code.when(total, "ne", 0):
            size = (total ^ sign) - sign
            zeros = code.leading_zeros(size)
            # Less 1, which the mantissa's leading bit adds back.
            field = exponent - zeros + (_UNIT_BIAS + SPARE_BITS - _SUM_BIAS - 1)
            with code.when(field, "ge", 0):
                mantissa = ((size << zeros).unsigned_shift(SPARE_BITS - 1) + 1) >> 1
                bits.set((field << FRACTION_BITS) + mantissa)
                with code.when(field, "ge", _NOT_FINITE - 1):
                    bits.set(_INFINITY)
                bits.set(bits | (sign << 31))
        with code.when(exponent, "ge", _POISON):
            bits.set(_NAN)
        return bits
