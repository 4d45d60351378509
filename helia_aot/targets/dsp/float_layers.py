"""The routine for `portable.linear.float_layers`."""

from typing import Any

from helia_aot.air.enums import DType
from helia_aot.arithmetic import even_share
from helia_aot.targets.dsp.code import DspCode
from helia_aot.targets.dsp.floats import Floats, Lanes
from helia_aot.targets.portable.linear import float_layers as portable
from helia_aot.targets.portable.linear.walked import Product
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.routine import Record, Values
from helia_aot.targets.thumb.walk import WalkWriter

_FLOAT_REGISTERS = 32
_MOST_SUMS, _MOST_SUMS_OF_HALVES = 25, 16  # The second also holds of a depthwise layer.
_MOST_CONVERTED = 8  # Narrow weights pass through this many other registers at once.


def _most_sums(stored: str, is_depthwise: bool = False) -> int:
    return _MOST_SUMS_OF_HALVES if is_depthwise or stored == DType.FLOAT16 else _MOST_SUMS


def _is_one_block(product: Product) -> bool:
    return product.walk.is_lone and product.channels <= _most_sums(str(product.weights.dtype))


class _DenseKernel(portable.FloatKernel):
    def variant(self) -> dict[str, Any]:
        return super().variant() | {"writes_last": _is_one_block(self.product)}


class FloatDense(portable.FloatDense):
    """A row whose sums all fit the registers may be written over its input."""

    KERNEL = _DenseKernel

    def last_block(self) -> int:
        return self.channels if _is_one_block(self.product) else 1


class FloatWriter(WalkWriter):
    """A float layer on the FPU, a pixel and a block of channels at a time."""

    TEMPLATE = "weighted_f32"

    def __init__(self, code: DspCode, op: Record, values: Values) -> None:
        super().__init__(code, op, values)
        self.floats = Floats(code)

    def most_channels(self) -> int:
        return _most_sums(self.stored, self.values["depthwise"])

    def _parts(self, sums: Lanes, registers_each: int = 1) -> list[tuple[int, Lanes]]:
        """As many sums at a time as leave registers for their operands, each with its index."""
        room = min((_FLOAT_REGISTERS - 1 - len(sums)) // registers_each, self._most_loaded)
        size = even_share(len(sums), room)
        return [(first, sums[first : first + size]) for first in range(0, len(sums), size)]

    @property
    def _most_loaded(self) -> int:
        return _FLOAT_REGISTERS if self.stored is DType.FLOAT32 else _MOST_CONVERTED

    def _of_channels(self, field: str) -> Register:
        return self.op[field] + self.offset(DType.FLOAT32)

    def start(self, channels: int) -> list[str]:
        if self.stored is DType.INT8:  # The bias comes after the scale.
            return self.floats.from_bits([self.code.copy(0)] * channels)
        return self.floats.load(self._of_channels("bias"), channels)

    def _weights(self, base: Register, offset: int, count: int) -> list[str]:
        code, floats = self.code, self.floats
        if self.stored is DType.FLOAT32:
            return floats.load(base, count, offset)
        if self.stored is DType.INT8:
            return floats.from_integers(
                [code.load(DType.INT8, base, offset + n) for n in range(count)]
            )
        pairs = floats.from_bits([code.word(base, offset + 2 * n) for n in range(0, count, 2)])
        return [floats.each(f"vcvt{'bt'[n % 2]}.f32.f16", [pairs[n // 2]])[0] for n in range(count)]

    def step(self, sums: list[str], source: Register, weights: Register) -> None:
        code, floats = self.code, self.floats

        def accumulate(value: Lanes, row: int) -> None:
            for first, part in self._parts(sums, 1 if value else 2):
                inputs = value or floats.load(source, len(part), 4 * first)
                offset = row * self.weights_step + first * self.stored.size
                products = floats.each("vmul", self._weights(weights, offset, len(part)), inputs)
                floats.each("vadd", part, products, into=part)

        if self.values["depthwise"]:
            accumulate([], 0)
        elif self.values["skips_zeros"]:
            for row, bits in enumerate(code.load_next(DType.INT32, source, self.unroll)):
                with code.when(bits, "ne", 0):
                    accumulate(floats.from_bits([bits]), row)
        else:
            for row in range(self.unroll):
                accumulate(floats.load(source, 1, 4 * row), row)
            source += 4 * self.unroll
        weights += self.unroll * self.weights_step

    def finish(self, sums: list[str], output: Register) -> None:
        code, floats, low, high = self.code, self.floats, self.values["low"], self.values["high"]

        def each_part(mnemonic: str, operands: Register) -> None:
            for first, part in self._parts(sums):
                floats.each(mnemonic, part, floats.load(operands, len(part), 4 * first), into=part)

        if self.stored is DType.INT8:
            each_part("vmul", self._of_channels("scales"))
            each_part("vadd", self._of_channels("bias"))
        if high is not None:
            floats.set_if(sums, "gt", floats.constant(high))
        if low:
            floats.set_if(sums, "mi", floats.constant(low))
        if self.values["walk"]["pool"]:
            with code.when(self.pooled, "ne", 0):
                for index, total in enumerate(sums):
                    floats.set_if([total], "mi", floats.load(output, 1, 4 * index))
        if low != 0:
            floats.store_next(DType.FLOAT32, sums, output)
            return
        for total in sums:  # A negative float's bits are a negative integer.
            rectified = code.compute("usat", "#31", *floats.to_bits([total]))
            code.store_next(DType.INT32, [rectified], output)
