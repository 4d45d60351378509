"""`portable.linear.integer_layers`, with four weights to a load where a layer's shape allows."""

from dataclasses import replace

from helia_aot.air.enums import DType
from helia_aot.aot.operators import KernelCall
from helia_aot.targets.portable.linear import integer_layers as portable
from helia_aot.targets.target import Declined
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.integer_layers import IntegerWriter, fits_32_bits

PAIRED = replace(portable.WEIGHTED_INTEGERS, key="paired_integers")  # No C reads its weights.
_MOST_UNROLLED = 16  # Values.


class _Paired(portable.WalkedInt16Layer):
    def kernel_calls(self) -> list[KernelCall]:
        product, (plain,) = self.product.with_whole_rows(), super().kernel_calls()
        is_odd = product.depth % 2 or self.rows.shape[1] % 2
        if is_odd or product.channels % 4 or not fits_32_bits(plain.helper.values):
            return [plain]
        # SXTB16 takes every other byte, so two channels of one value come before those of the next.
        weights = self.stored_weights()
        paired = weights.reshape(-1, 2, product.channels // 2, 2).swapaxes(1, 2)
        product = replace(product, weights=paired.reshape(weights.shape))
        unroll = max(
            count for count in range(2, _MOST_UNROLLED + 1, 2) if product.depth % count == 0
        )
        return [portable.integer_call(product, self.rescaling, routine=PAIRED, unroll=unroll)]


class Int16Dense(_Paired, portable.Int16Dense):
    pass


class Int16Conv(_Paired, portable.Int16Conv):
    pass


class BytesWriter(IntegerWriter):
    """An int8 depthwise layer, a pixel at a time. A word holds four channels."""

    TEMPLATE = "weighted_integers"

    def write(self) -> None:
        if self.dtype is not DType.INT8 or self.values["channels"] % 4:
            raise Declined
        super().write()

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
        weights += self.weights_step


class PairedWriter(IntegerWriter):
    """An int16x8 layer, a pixel at a time. A word of weights holds two channels for two values."""

    TEMPLATE = PAIRED.key

    def step(self, sums: list[Register], source: Register, weights: Register) -> None:
        code = self.code
        for index in range(0, self.unroll, 2):
            row = index * self.weights_step
            words = [code.word(weights, row + 2 * lane) for lane in range(0, len(sums), 2)]
            (pair,) = code.load_next(DType.INT32, source, 1)
            for lane, total in enumerate(sums):
                factors = code.compute("sxtb16", words[lane // 2], f"ror #{8 * (lane % 2)}")
                code.emit(f"smlad ={total}, {pair}, {factors}, {total}")
        weights += self.unroll * self.weights_step

    def offset(self, dtype: DType) -> Register:
        return self.channel << 1
