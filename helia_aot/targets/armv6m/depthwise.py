"""int8 depthwise layers, with two taps in each multiply.

The top half of (x0 + 65536 x1)(w1 + 65536 w0) is x0 w0 + x1 w1, less a borrow from the low half.
Rounding the shift makes up for that borrow.
"""

from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.targets.armv6m.code import OFFSETS
from helia_aot.targets.armv6m.requantize import RESCALE_EXACTLY, requantize, scaling
from helia_aot.targets.portable.linear.depthwise import PlanarDepthwise
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.depthwise import DepthwiseWriter, Taps, Term


class Armv6mDepthwise(PlanarDepthwise):
    TEMPLATE_NAME = "depthwise_words"
    VALUE_BYTES = 2

    @cached_property
    def finish(self) -> tuple[np.ndarray, dict[str, Any]]:
        found, lowest = scaling(self.requantization), self.rows == DType.INT8.limits[0]
        form = {
            "clamp": found.form,
            "rescale_exactly": RESCALE_EXACTLY,
            "pairs_taps": not (lowest[:, 1:] & lowest[:, :-1]).any(),  # Two would overflow a half.
        }
        return np.column_stack([self.folded_bias + found.offsets, *found.tables]), form


class Armv6mDepthwiseWriter(DepthwiseWriter):
    """For each tile and channel: copies the input to a plane of halfwords, and filters that."""

    TEMPLATE = Armv6mDepthwise.TEMPLATE_NAME
    MOST_SUMS = 4

    def _load(self, dtype: DType, base: Register, offset: int) -> Register:
        """A far offset is made on the spot. There are too many to keep them on the stack."""
        is_near = offset < OFFSETS * dtype.size
        return self.code.load(dtype, base, offset if is_near else self.code.copy(offset))

    def pair(self, low: Register, high: Register) -> Register:
        return (high << 16) + low

    def load_bytes(self, source: Register, count: int, step: int) -> list[Register]:
        code, values = self.code, []
        for first in range(0, count, 2):
            offsets = [0, step][: count - first]
            values += [code.load(DType.INT8, source, code.held(offset)) for offset in offsets]
            source += step * len(offsets)
        return values

    def prepare_weights(self, stored: Register, terms: list[Term]) -> dict[Taps, Any]:
        def word(*taps: int | None) -> Register:
            first, *rest = (
                self._load(DType.INT8, stored, tap) << shift
                for tap, shift in zip(taps, (16, 0), strict=True)
                if tap is not None
            )
            return sum(rest, first)

        return {taps: word(*taps) for taps in dict.fromkeys(term.taps for term in terms)}

    def prepare_finish(self, constants: Register) -> list[Register]:
        """The quick words, and the address of the exact ones."""
        return [*(self.code.word(constants, offset) for offset in (4, 8, 12)), constants + 16]

    def sums(
        self, terms: list[Term], plane: Register, weights: dict[Taps, Any], bias: Register
    ) -> list[Register]:
        code = self.code
        sums: dict[int, Register] = {}
        words: dict[int, Register] = {}
        for output, word, taps in terms:
            if output not in sums:
                sums[output] = code.copy(bias)
            if word not in words:
                words[word] = self._load(DType.INT32, plane, 4 * word)
            dot = (weights[taps] * words[word]) >> 16
            code.emit(f"adcs +{sums[output]}, {dot}")
        return [sums[output] for output in sorted(sums)]

    def store(self, sums: list[Register], finish: list[Register], output: Register) -> None:
        code, (limit, slope, band, exact) = self.code, finish
        clamp, routine = self.values["clamp"], self.values["rescale_exactly"]
        for total in sums:
            result = requantize(
                code, clamp, total, (limit, code.copy(slope), band), lambda: exact, routine
            )
            if self.values["has_table"]:
                (result,) = self.look_up([code.compute("sxtb", result)])
            code.store_next(DType.INT8, [result], output, self.strip.channels)
