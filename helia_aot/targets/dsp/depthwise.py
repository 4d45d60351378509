"""int8 depthwise layers: SMLAD takes two neighbouring taps from one word of the plane."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.targets.dsp.requantize import requantize, scaling
from helia_aot.targets.portable.linear.depthwise import PlanarDepthwise
from helia_aot.targets.portable.scaling import MOST_GAIN
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.depthwise import DepthwiseWriter, Taps, Term

_OPERAND_REGISTERS = 11  # Shared by a block's sums and its operands. Three more run the loops.


class DspDepthwise(PlanarDepthwise):
    TEMPLATE_NAME = "depthwise_words"
    VALUE_BYTES = 2

    @cached_property
    def finish(self) -> tuple[np.ndarray, dict[str, Any]]:
        """A weight has a halfword, so it can carry a gain that makes requantising cheaper."""
        gain = MOST_GAIN if self.requantization.reach.max() < 2 ** (30 - MOST_GAIN) else 0
        found = scaling(self.requantization, gain)
        bias = (self.folded_bias + found.offsets) << gain
        form = {"form": found.form, "gain": gain, "pairs_taps": True}
        return np.column_stack([bias, *found.tables]), form


class _Product(NamedTuple):
    output: int
    word: int
    weights: Register
    mnemonic: str


class DspDepthwiseWriter(DepthwiseWriter):
    """For each tile and channel: copies the input to a plane of halfwords, and filters that."""

    TEMPLATE = DspDepthwise.TEMPLATE_NAME
    MOST_SUMS = 6

    def pair(self, low: Register, high: Register) -> Register:
        return self.code.compute("pkhbt", low, high, "lsl #16")

    def load_bytes(self, source: Register, count: int, step: int) -> list[Register]:
        return self.code.load_next(DType.INT8, source, count, step)

    def prepare_weights(self, stored: Register, terms: list[Term]) -> dict[Taps, Any]:
        """A word and a mnemonic. A lone tap uses half of a pair's word if it can."""
        code = self.code
        found: dict[Taps, tuple[Register, str]] = {}
        homes: dict[int, tuple[Register, str]] = {}
        loaded: dict[int, Register] = {}

        def weight(tap: int) -> Register:
            if tap not in loaded:
                loaded[tap] = code.load(DType.INT8, stored, tap) << self.values["gain"]
            return loaded[tap]

        wanted = dict.fromkeys(term.taps for term in terms)
        for low, high in sorted((a, b) for a, b in wanted if a is not None and b is not None):
            word = self.pair(weight(low), weight(high))
            found[low, high] = word, "smlad"
            homes = {low: (word, "b"), high: (word, "t")} | homes
        for taps in wanted:
            for tap, half in zip(taps, "bt", strict=True):
                if tap is not None and taps not in found:
                    word, weight_half = homes.get(tap) or (weight(tap), "b")
                    found[taps] = word, f"smla{half}{weight_half}"
        return found

    def prepare_finish(self, constants: Register) -> list[Register]:
        return [self.code.word(constants, 4 * index) for index in range(1, self.values["words"])]

    def sums(
        self, terms: list[Term], plane: Register, weights: dict[Taps, Any], bias: Register
    ) -> list[Register]:
        code, outputs = self.code, 1 + max(term.output for term in terms)
        by_word = [_Product(term.output, term.word, *weights[term.taps]) for term in terms]
        rank = {word: n for n, (word, _) in enumerate(weights.values())}
        by_weight = sorted(by_word, key=lambda product: rank[product.weights])
        room = _OPERAND_REGISTERS - outputs
        batches = min(([*_batches(order, room)] for order in (by_word, by_weight)), key=_cycles)
        sums: dict[int, Register] = {}
        held: dict[int | Register, Register] = {}
        start = code.copy(bias)
        for loads, products in batches:
            for item in loads:
                held[item] = (
                    code.word(plane, 4 * item) if isinstance(item, int) else code.copy(item)
                )
            for output, word, factors, mnemonic in products:
                addend = sums.get(output, start)
                total = sums.setdefault(output, code.new())
                code.emit(f"{mnemonic} ={total}, {held[word]}, {held[factors]}, {addend}")
        return [sums[output] for output in range(outputs)]

    def store(self, sums: list[Register], finish: list[Register], output: Register) -> None:
        code, form, gain = self.code, self.values["form"], self.values["gain"]
        constants = [*map(code.copy, finish)]
        results = [requantize(code, form, total, constants, gain) for total in sums]
        results = self.look_up(results) if self.values["has_table"] else results
        code.store_next(DType.INT8, results, output, self.strip.channels)


_Batch = tuple[list[int | Register], list[_Product]]


def _batches(products: list[_Product], room: int) -> Iterator[_Batch]:
    """What to load, and then what to multiply. Loads that follow each other take a cycle less."""
    kept: dict[int | Register, None] = {}
    while products:
        needed: dict[int | Register, None] = {}
        count = 0
        for product in products:
            operands: dict[int | Register, None] = {product.weights: None, product.word: None}
            if len(needed | operands) > room:
                break
            needed, count = needed | operands, count + 1
        yield [item for item in needed if item not in kept], products[:count]
        kept, products = needed, products[count:]


def _cycles(batches: list[_Batch]) -> int:
    return sum(len(loads) + 1 for loads, _ in batches)
