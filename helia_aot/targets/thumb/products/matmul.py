"""The routine for `portable.products.matmul`: one row of the left side by a few of the right."""

from helia_aot.air.enums import DType
from helia_aot.arithmetic import even_share
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.rescaling import rescaler
from helia_aot.targets.thumb.routine import Record, Values, Writer

_UNROLLED = 4  # Steps in each round of the innermost loop.


class MatmulWriter(Writer):
    """An int8 matrix product: one row of the left side by a few of the right at a time."""

    TEMPLATE = "matmul_s8"

    def __init__(self, code: Code, op: Record, values: Values) -> None:
        super().__init__(code, op, values)
        self.depth: int = values["depth"]
        self.left_zero, self.right_zero, self.output_zero = values["zero_points"]
        self.rescale = rescaler(
            op["multiplier"], op["shift"], down=values["down"], bits=values["bits"]
        )

    def write(self) -> None:
        code, op, channels = self.code, self.op, self.values["channels"]
        width = even_share(channels, 4 if code.HAS_SIMD else 3)
        starts, output = op["starts"], op["output"]
        with code.repeat(op["batches"], "batch"):
            left, first_right = op["left"] + code.word(starts), op["right"] + code.word(starts, 4)
            with code.repeat(self.values["rows"], "row"):
                right, biases = code.copy(first_right), op["biases"]
                for size in code.in_rounds(channels, width, "block"):
                    self._block(size, left, right, biases, output)
                    right += size * self.depth
                left += self.depth
            starts += 8

    def _block(
        self, width: int, left: Register, right: Register, biases: Register, output: Register
    ) -> None:
        code = self.code
        sums = [code.word(biases, 4 * channel) for channel in range(width)]
        biases += 4 * width
        sides = code.copy(left), code.copy(right)
        words = self.depth // 4 * code.HAS_SIMD
        for step, size, count in (self._word, 4, words), (self._byte, 1, self.depth - 4 * words):
            unrolled = _UNROLLED if count >= 2 * _UNROLLED else 2 * _UNROLLED  # No loop of one.
            for steps in code.in_rounds(count, unrolled, "depth"):
                for index in range(steps):
                    step(sums, *sides, size * index)
                for side in sides:
                    side += size * steps
        for total in [*map(code.copy, sums)]:  # Copies, which may wait on the stack.
            scaled = self.rescale(total, self.output_zero)
            code.store_next(
                DType.INT8, [code.limit(scaled, DType.INT8, *self.values["limits"])], output
            )

    def _byte(self, sums: list[Register], left: Register, right: Register, offset: int) -> None:
        code = self.code
        value = code.load(DType.INT8, left, offset) - self.left_zero
        for channel, total in enumerate(sums):
            other = code.load(DType.INT8, right, channel * self.depth + offset) - self.right_zero
            code.multiply_add(other, value, total, into=total)

    def _word(self, sums: list[Register], left: Register, right: Register, offset: int) -> None:
        """SXTAB16 takes the zero point off as it widens."""
        code = self.code

        def widened(word: Register, zero_point: int, turn: int) -> Register:
            addend = code.held((-zero_point & 0xFFFF) * 0x10001)
            return code.compute("sxtab16", addend, word, f"ror #{turn}")

        word = code.word(left, offset)
        values = {turn: widened(word, self.left_zero, turn) for turn in (0, 8)}
        for first in range(0, len(sums), 2):
            channels = range(len(sums))[first : first + 2]
            others = [code.word(right, channel * self.depth + offset) for channel in channels]
            for total, other in zip(sums[first:], others, strict=False):
                for turn, value in values.items():
                    code.emit(
                        f"smlad ={total}, {value}, {widened(other, self.right_zero, turn)}, {total}"
                    )
