"""A turn that makes two channels, and stores four pixels of one channel at a time.

Those four share their constants, which can then be scalars, and are requantised in the fitted form.
Pixels are summed in pairs, each of which fills half a vector of each channel.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from helia_aot.targets.helium.linear.turns.order import Order, Product, Tap
from helia_aot.targets.helium.linear.turns.pointers import Access, Line
from helia_aot.targets.helium.linear.turns.registers import sum_registers
from helia_aot.targets.helium.linear.turns.turn import SUMS, WEIGHTS, Turn, product_lines
from helia_aot.targets.helium.reach import BYTE_REACH, PAIR_REACH, VECTOR_BYTES, WORD

CHANNELS = 2
_OUTPUTS = ("r3", "r0")  # The second is for a second channel that the first cannot reach.
_CONSTANTS = (("r7", "r9"), ("r11", "r12"))  # Each channel's bias and multiplier.
_RESULTS = ("q6", "q7")
_LANES = (0, 2, 1, 3)  # One move fills two lanes that are not neighbours.
# The second pixel of a pair starts late, which gives the last pair time to leave its registers.
_ORDER = Order(steps=2, lead=2)


class Quad(NamedTuple):
    place: int
    sources: tuple[int | None, ...]  # Each pixel's input. None is padding.


def channel_bytes(vectors: int) -> int:
    """Of its weights, its bias, its multiplier and the sum that gives padding."""
    return VECTOR_BYTES * vectors + 3 * WORD


def packed(
    weights: np.ndarray, bias: np.ndarray, multipliers: np.ndarray, padding_sums: np.ndarray
) -> np.ndarray:
    """Each turn's words. The weights are int8 [channel, vector, 16]."""
    turns = len(weights) // CHANNELS
    vectors = weights.view("<i4").reshape(turns, CHANNELS, -1, VECTOR_BYTES // WORD).swapaxes(1, 2)
    parts = vectors, np.transpose([bias, multipliers]), padding_sums
    return np.concatenate([part.reshape(turns, -1) for part in parts], axis=1).astype(np.int32)


@cache
def turn_to_quads(
    quads: Sequence[Quad],
    window: Sequence[int],
    is_aligned: bool,
    channel_pitch: int,
    fraction_bits: int,
) -> Turn:
    """`window` has the offset of each vector from its pixel's input."""
    sources = [quad.sources[lane] for quad in quads for lane in _LANES]
    outputs = _OUTPUTS[: 1 + (channel_pitch > BYTE_REACH)]
    keys = product(range(len(sources)), range(CHANNELS))
    lives = {(pixel, channel): range(pixel // 2, pixel // 2 + 1) for pixel, channel in keys}
    sums = sum_registers(lives, [register for register in SUMS if register not in outputs])
    assert sums
    products = _ORDER.sorted(_products(sources, window), [Tap(n, 0) for n in range(len(window))])
    pairs: list[list[Line]] = [[] for _ in sources[::2]]
    code = product_lines(products, sums, is_aligned, spare_vectors=len(_RESULTS), channels=CHANNELS)
    for one, lines in zip(products, code, strict=True):
        pairs[one.pixel // 2] += lines

    constants = CHANNELS * VECTOR_BYTES * len(window)
    padding_sums = constants + CHANNELS * 2 * WORD
    for pair, lines in enumerate(pairs):
        pixels, (quad, lane) = (2 * pair, 2 * pair + 1), divmod(pair, 2)
        for pixel in pixels:
            if sources[pixel] is None:
                lines.append(_load_two(sums[pixel, 0], sums[pixel, 1], padding_sums))
        for channel, result in enumerate(_RESULTS):
            first, second = (sums[pixel, channel] for pixel in pixels)
            lines.append(f"vmov {result}[{lane + 2}], {result}[{lane}], {first}, {second}")
            if pair == 1:
                lines.append(_load_two(*_CONSTANTS[channel], constants + 2 * WORD * channel))
            if lane:
                place = quads[quad].place + channel * channel_pitch
                store = Access(f"vstrb.32 {result}", outputs[-channel], place, BYTE_REACH)
                lines += [*_requantized(result, *_CONSTANTS[channel], fraction_bits), store]
    steps = dict.fromkeys(outputs, CHANNELS * channel_pitch)
    steps[WEIGHTS] = CHANNELS * channel_bytes(len(window))
    return Turn.of([line for lines in pairs for line in lines], steps)


def _products(sources: Sequence[int | None], window: Sequence[int]) -> Iterator[Product]:
    for (pixel, source), (vector, offset) in product(enumerate(sources), enumerate(window)):
        if source is not None:
            yield from (Product(pixel, n, vector, source + offset) for n in range(CHANNELS))


def _load_two(first: str, second: str, offset: int) -> Access:
    return Access(f"ldrd {first}, {second}", WEIGHTS, offset, PAIR_REACH)


def _requantized(sums: str, bias: str, multiplier: str, fraction_bits: int) -> list[str]:
    narrow = "vqshrnb.s16 {0}, {0}, #{1}" if fraction_bits else "vqmovnb.s16 {0}, {0}"
    return [
        f"vadd.i32 {sums}, {sums}, {bias}",
        f"vqdmulh.s32 {sums}, {sums}, {multiplier}",
        narrow.format(sums, fraction_bits),
    ]
