"""Pixels that are summed alone: one left over from the tiles, or one at the edge of the image.

At an edge, the vectors that would lie in the padding are skipped, and a bias for that kind of edge
stands in for them. The input then needs no padded copy.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from helia_aot.air.options import Pair
from helia_aot.air.window_geometry import Axis
from helia_aot.targets.helium.linear.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv_windows import Window

Cut = tuple[Pair, Pair]  # The taps in the padding: above and below, then left and right.
UNCUT: Cut = ((0, 0), (0, 0))
LONE_HELD = 6  # Input vectors that stay in registers. The other two take the rest, and the weights.


@dataclass(frozen=True)
class LoneShape:
    """What one pass over a lone pixel reads. Each shape has a loop of its own."""

    window: Window
    places: tuple[int, ...]  # Of each vector's weights among a pair's, counted from the first.
    pair_vectors: int  # That a pair of channels has in a whole pass.


@dataclass(frozen=True)
class LonePass:
    shape: LoneShape
    source: int  # Of its first vector, in the window.
    index: int  # Of the pass.
    place: int  # Of its first vector's weights.


def cut_at(axis: Axis, pixel: int) -> Pair:
    start = pixel * axis.stride - axis.pads[0]
    return max(-start, 0), max(start + axis.taps - axis.length, 0)


@cache
def lone_passes(geometry: ConvGeometry, window: Window, cut: Cut) -> list[LonePass]:
    offsets = np.add.outer(window.pass_offsets, window.vector_offsets)
    kept = np.ones(offsets.shape, bool)
    if geometry.clipped:
        rows, columns = geometry.clipped
        depth = geometry.run_length // columns.taps
        for tap, (before, after), axis in zip(
            np.divmod(offsets // depth, columns.length), cut, (rows, columns), strict=True
        ):
            kept &= (before <= tap) & (tap < axis.taps - after)
    passes = []
    for index in np.flatnonzero(kept.any(axis=1)).tolist():
        sources, places = offsets[index, kept[index]], np.flatnonzero(kept[index])
        read = Window(1, 0, tuple((sources - sources[0]).tolist()), (0,), window.aligned)
        shape = LoneShape(read, tuple((places - places[0]).tolist()), offsets.shape[1])
        passes.append(LonePass(shape, int(sources[0]), index, int(places[0])))
    return passes
