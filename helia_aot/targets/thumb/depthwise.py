"""The routine for `portable.linear.depthwise_plan`, on a plane with two values in each word."""

from abc import abstractmethod
from collections import defaultdict
from typing import Any, ClassVar, NamedTuple

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.arithmetic import align_up, even_share
from helia_aot.targets.portable.linear.depthwise import TILE
from helia_aot.targets.portable.linear.depthwise_plan import Strip
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.routine import Record, Values, Writer

Taps = tuple[int | None, int | None]  # Those that meet the low and the high half of a word.
_GATHERED_AT_ONCE = 4  # Words.
_MOST_TERMS = 160  # In a block, to keep the loop small.


class Term(NamedTuple):
    """One word of the plane, times the weights of one output."""

    output: int
    word: int
    taps: Taps


class DepthwiseWriter(Writer):
    """A row of outputs is made in *blocks*, whose sums stay in registers."""

    MOST_SUMS: ClassVar[int]

    def __init__(self, code: Code, op: Record, values: Values) -> None:
        super().__init__(code, op, values)
        self.strip: Strip = values["strip"]
        self._table = op["table"] + 128 if values["has_table"] else 0

    @abstractmethod
    def pair(self, low: Register, high: Register) -> Register:
        """A word of the plane."""

    @abstractmethod
    def load_bytes(self, source: Register, count: int, step: int) -> list[Register]:
        """Signed, and `step` apart. It leaves `source` after them."""

    @abstractmethod
    def prepare_weights(self, stored: Register, terms: list[Term]) -> dict[Taps, Any]:
        """What `sums` needs of one channel's weights."""

    @abstractmethod
    def prepare_finish(self, constants: Register) -> list[Register]:
        """What `store` needs of the words that follow a channel's bias."""

    @abstractmethod
    def sums(
        self, terms: list[Term], plane: Register, weights: dict[Taps, Any], bias: Register
    ) -> list[Register]: ...

    @abstractmethod
    def store(self, sums: list[Register], finish: list[Register], output: Register) -> None:
        """Requantises them. It leaves `output` at the next pixel."""

    def write(self) -> None:
        code, op, strip = self.code, self.op, self.strip
        tile = Record(code, op["tiles"], TILE)
        with code.repeat(op["tile_count"], "tile"):
            if strip.is_padded:
                self._pad()
            source, output = op["input"] + tile["input"], op["output"] + tile["output"]
            weights, constants = op["weights"], op["constants"]
            with code.repeat(strip.depth, "channel"):
                self._gather(code.copy(source), tile)
                with code.repeat(strip.multiplier, "filter"):
                    self._filter(code.copy(weights), code.copy(constants), code.copy(output), tile)
                    weights += strip.taps[0] * strip.taps[1]
                    constants += 4 * self.values["words"]
                    output += 1
                source += 1
            tile.advance()

    def look_up(self, results: list[Register]) -> list[Register]:
        """The fused activation of each int8."""
        table = self.code.copy(self._table)
        return [self.code.load(DType.UINT8, table, result) for result in results]

    def _pad(self) -> None:
        code, zero_point = self.code, self.op["input_zero_point"]
        plane, padding = self.op["ctx.buf"], self.pair(zero_point, zero_point)
        with code.repeat(self.op["plane_words"], "padding"):
            code.store_next(DType.INT32, [padding], plane)

    def _gather(self, source: Register, tile: Record) -> None:
        code, strip = self.code, self.strip
        skipped, odd_start = divmod(strip.padding_before, 2)
        whole_words, odd_end = divmod(strip.inputs - odd_start, 2)
        rounds, rest = divmod(whole_words, _GATHERED_AT_ONCE)
        plane = self.op["ctx.buf"] + (tile["plane"] << 1) + 4 * skipped
        padding = self.op["input_zero_point"] if odd_start or odd_end else None

        def copy_words(words: int, before: int = 0, after: int = 0) -> None:
            values = self.load_bytes(source, 2 * words + before + after, strip.depth)
            halves = [*filter(None, [padding] * before + values + [padding] * after)]
            code.store_next(DType.INT32, [*map(self.pair, halves[::2], halves[1::2])], plane)

        with code.repeat(tile["input_rows"], "input_row"):
            if rounds:
                copy_words(0, before=odd_start)
                with code.repeat(rounds, "gather"):
                    copy_words(_GATHERED_AT_ONCE)
            copy_words(rest, before=0 if rounds else odd_start, after=odd_end)
            source += strip.input_line - strip.inputs * strip.depth
            plane += 2 * strip.pitch - 4 * (odd_start + whole_words + odd_end)

    def _filter(
        self, stored: Register, constants: Register, output: Register, tile: Record
    ) -> None:
        code, strip, size = self.code, self.strip, self._block_size()
        rounds, rest = divmod(strip.outputs, size)
        weights = self.prepare_weights(stored, self._terms(size))
        bias, finish = code.word(constants), self.prepare_finish(constants)
        plane, step = self.op["ctx.buf"], 2 * size * strip.stride[1]
        has_next = rounds > 1 or rest
        with code.repeat(tile["output_rows"], "output_row"):
            with code.repeat(rounds, "column"):
                self.store(self.sums(self._terms(size), plane, weights, bias), finish, output)
                plane += step if has_next else 0
            if rest:
                self.store(self.sums(self._terms(rest), plane, weights, bias), finish, output)
            plane += 2 * strip.pitch * strip.stride[0] - (rounds * step if has_next else 0)
            output += strip.output_line - strip.outputs * strip.channels

    def _block_size(self) -> int:
        """Each block must start on a word of the plane."""
        outputs = self.strip.outputs
        most = max(2, min(self.MOST_SUMS, 2 * _MOST_TERMS // len(self._terms(2))))
        if outputs <= most:
            return outputs
        unit = 1 + self.strip.stride[1] % 2
        return align_up(even_share(outputs, most - most % unit), unit)

    def _terms(self, outputs: int) -> list[Term]:
        words: dict[tuple[int, int, int], list[int | None]] = defaultdict(lambda: [None, None])
        for output in range(outputs):
            for index, (row, column) in enumerate(np.ndindex(self.strip.taps)):
                word, half = divmod(self.strip.position(output, (row, column)), 2)
                words[word, output, 0 if self.values["pairs_taps"] else half][half] = index
        return [Term(key[1], key[0], (low, high)) for key, (low, high) in sorted(words.items())]
