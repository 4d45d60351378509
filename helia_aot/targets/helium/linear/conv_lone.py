"""The pixels that no tile takes: one that is left over, or those at the edges of the image.

At an edge, the taps that would lie in the padding are skipped, and a bias for that kind of edge
stands in for them. The input then needs no padded copy. Each line of such a window is a pass of
its own, which any two pixels that need the same weights can share.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from helia_aot.air.options import Pair
from helia_aot.air.window_geometry import Axis
from helia_aot.targets.helium.linear.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv_windows import VECTOR, Window

Cut = tuple[Pair, Pair]  # The taps in the padding: above and below, then left and right.
UNCUT: Cut = ((0, 0), (0, 0))
LONE_HELD = 6  # Of a single pixel's vectors. The other two registers take the rest, and weights.


@dataclass(frozen=True)
class LoneLoop:
    window: Window  # Of one pass, over one pixel or two.
    skip: int  # Bytes of weights from the last that a pair of channels uses to the next pair's.


@dataclass(frozen=True)
class LonePass:
    loop: LoneLoop
    source: int  # The offsets of its first vector in the window, and of that one's weights.
    weights: int


def cut_at(axis: Axis, pixel: int) -> Pair:
    start = pixel * axis.stride - axis.pads[0]
    return max(-start, 0), max(start + axis.taps - axis.length, 0)


@cache
def lone_passes(geometry: ConvGeometry, window: Window, cut: Cut) -> list[LonePass]:
    """In the order of their weights."""
    offsets = np.add.outer(window.pass_offsets, window.vector_offsets)
    lines, kept = np.zeros_like(offsets), np.ones(offsets.shape, bool)
    if geometry.clipped:
        (rows, columns), ((top, bottom), (left, right)) = geometry.clipped, cut
        lines, across = np.divmod(offsets // geometry.tap_steps[1], columns.length)
        kept = (top <= lines) & (lines < rows.taps - bottom)
        kept &= (left <= across) & (across < columns.taps - right)
    pair_bytes, passes = 2 * VECTOR * offsets.shape[1], []
    for index, (sources, line_of, is_kept) in enumerate(zip(offsets, lines, kept, strict=True)):
        for line in np.unique(line_of[is_kept]):
            places = np.flatnonzero(is_kept & (line_of == line))
            first, vectors = places[0], tuple((sources[places] - sources[places[0]]).tolist())
            pixels, step = (2, None) if geometry.clipped else (1, 0)
            read = Window(pixels, step, vectors, (0,), window.aligned, runs_ahead=False)
            weights = index * window.pass_bytes(geometry.pairs) + 2 * VECTOR * int(first)
            loop = LoneLoop(read, pair_bytes - 2 * VECTOR * len(places))
            passes.append(LonePass(loop, int(sources[first]), weights))
    return passes
