"""A turn that makes one channel, and requantises each sum by itself, in the plain form.

That takes four scalar instructions, but none of them needs the vector multiplier. `smmlar` keeps
the top half of a product, without doubling it, so the constants are doubled instead. The multiplier
then wraps round to 2M - 2^32, and adding the sum once more puts that right.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from helia_aot.fixed_point import wrap32
from helia_aot.targets.helium.linear.requantize import Scaling
from helia_aot.targets.helium.linear.turns.order import Order, Product, Sum, taps_of
from helia_aot.targets.helium.linear.turns.pointers import Access, Line
from helia_aot.targets.helium.linear.turns.registers import sum_registers
from helia_aot.targets.helium.linear.turns.turn import SUMS, WEIGHTS, Turn, product_lines
from helia_aot.targets.helium.reach import LDR_REACH, PAIR_REACH, WORD

_OUTPUT, _CONSTANTS, _MULTIPLIER, _FACTOR, _ZERO_POINT = "r3", "r7", "r9", "r11", "r12"
_SCALAR_REACH = -LDR_REACH.start
FIRST_BIAS = 3  # In a channel's constants, after its multiplier, factor and a copy of that bias.
_ORDERS = (  # Each is the best for some windows.
    Order(3),  # It always has registers enough.
    Order(4),
    Order(6),
    Order(6, is_staggered=True),
    Order(2, by_input=True),
    *(Order(steps, by_input=True, is_staggered=True) for steps in (3, 4)),
)
_MOST_EXCESS = 1.06  # Of instructions over the fewest, for an order to be worth scheduling.
_NEAR = 8  # Products between the starts of two sums that may share the load of their biases.


class Pixel(NamedTuple):
    vectors: tuple[int, ...]  # Of the window: those that are not in the padding.
    bias: int = 0  # Among its channel's.


def can_requantize(plain: Scaling) -> bool:
    return plain.form.is_lean and 2 * int(plain.constants["factor"].max()) < 2**31


def constants_of(plain: Scaling, biases: Sequence[np.ndarray]) -> np.ndarray:
    """int32 [channel, word]."""
    doubled = (2 * plain.constants[name].astype(np.int64) for name in ("multiplier", "factor"))
    return wrap32(np.transpose([*doubled, biases[0], *biases])).astype(np.int32)


@dataclass(frozen=True)
class Segment:
    """The pixels of a turn, which lie at even steps."""

    pixels: tuple[Pixel, ...]
    window: tuple[int, ...]  # The offset of each vector from its pixel's input.
    input_step: int
    output_step: int
    weights_step: int  # From channel to channel.
    is_aligned: bool  # Every load is on a word boundary.

    @property
    def constant_words(self) -> int:
        return FIRST_BIAS + 1 + max(pixel.bias for pixel in self.pixels)

    @cached_property
    def products(self) -> list[Product]:
        return [
            Product(index, 0, vector, index * self.input_step + self.window[vector])
            for index, pixel in enumerate(self.pixels)
            for vector in pixel.vectors
        ]

    @property
    def least_cycles(self) -> int:
        return 2 * sum(len(pixel.vectors) for pixel in self.pixels) + len(self.pixels) // 2


@cache
def fastest_turn(segment: Segment) -> Turn:
    turns = [turn for order in _ORDERS if (turn := _turn(segment, order))]
    fewest = min(len(turn.instructions) for turn in turns)
    short = (turn for turn in turns if len(turn.instructions) <= _MOST_EXCESS * fewest)
    return min(short, key=lambda turn: turn.loop.cycles)


def _turn(segment: Segment, order: Order) -> Turn | None:
    """If that order has registers enough."""
    products = order.sorted(segment.products, taps_of(segment.window, segment.input_step))
    lives = _lives(products)
    if not (sums := sum_registers(lives, SUMS)):
        return None
    lines = product_lines(products, sums, segment.is_aligned, from_zero=False)
    refills = set()
    for index, registers, start in _starts(segment, lives, sums):
        lines[index].insert(0, start)
        refills |= {(register, index) for register in registers}
    for index, finish in _finishes(segment, lives, sums, refills):
        lines[index] += finish
    steps = {WEIGHTS: segment.weights_step, _OUTPUT: 1, _CONSTANTS: WORD * segment.constant_words}
    return Turn.of([line for some in lines for line in some], steps)


def _lives(products: Sequence[Product]) -> dict[Sum, range]:
    """The products from each sum's first to its last, in the order in which the sums start."""
    lives: dict[Sum, range] = {}
    for index, product in enumerate(products):
        first = lives[product.sum].start if product.sum in lives else index
        lives[product.sum] = range(first, index + 1)
    return lives


def _starts(
    segment: Segment, lives: Mapping[Sum, range], sums: Mapping[Sum, str]
) -> Iterator[tuple[int, list[str], Line]]:
    """Before which product, and into which registers, each load takes biases.

    Two sums can take the first bias in one load.
    """
    waiting = [*lives]
    while waiting:
        first, *others = waiting[:2]
        start, bias = lives[first].start, segment.pixels[first[0]].bias
        busy = {sums[key] for key, life in lives.items() if life.start < start < life.stop}
        shares = [
            key
            for key in others
            if bias == segment.pixels[key[0]].bias == 0
            and lives[key].start <= start + _NEAR
            and sums[key] not in {*busy, sums[first]}
        ]
        registers = [sums[key] for key in (first, *shares)]
        if shares:
            load, word, reach = "ldrd", FIRST_BIAS - 1, PAIR_REACH
        else:
            load, word, reach = "ldr", FIRST_BIAS + bias, _SCALAR_REACH
        access = Access(f"{load} {', '.join(registers)}", _CONSTANTS, WORD * word, reach)
        yield start, registers, access
        del waiting[: len(registers)]


def _finishes(
    segment: Segment,
    lives: Mapping[Sum, range],
    sums: Mapping[Sum, str],
    refills: Container[tuple[str, int]],
) -> Iterator[tuple[int, list[Line]]]:
    """After which product each sum is requantised, in a spare register if there is one.

    Two spares are too few for four sums that end together, so the second pair waits on the stack.
    `refills` has each register that takes a bias, with the product before which it does.
    """
    spare = [register for register in SUMS if register not in sums.values()]
    keys = sorted(lives, key=lambda key: lives[key].stop)
    yield lives[keys[0]][-1], [Access(f"ldrd {_MULTIPLIER}, {_FACTOR}", _CONSTANTS, 0, PAIR_REACH)]
    for index in range(0, len(keys), 2):
        pair = keys[index : index + 2]
        totals, ends = [sums[key] for key in pair], [lives[key][-1] for key in pair]
        results = [spare[n % len(spare)] for n in (index, index + 1)] if spare else totals
        can_wait = all((totals[0], n + 1) not in refills for n in range(ends[0], ends[-1]))
        if index % 4 and len(pair) == len(spare) == 2 and can_wait:
            yield ends[1], [f"strd {', '.join(totals)}, [sp]", f"ldrd {', '.join(results)}, [sp]"]
            totals, ends = results, [ends[1]] * 2
        for (pixel, _), total, result, end in zip(pair, totals, results, ends, strict=False):
            store = Access(f"strb {result}", _OUTPUT, pixel * segment.output_step, _SCALAR_REACH)
            yield end, [*_requantized(total, result), store]


def _requantized(total: str, result: str) -> list[str]:
    return [
        f"smmlar {result}, {total}, {_MULTIPLIER}, {total}",
        f"smmlar {result}, {result}, {_FACTOR}, {_ZERO_POINT}",
        f"ssat {result}, #8, {result}",
    ]
