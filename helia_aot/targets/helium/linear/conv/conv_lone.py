"""The pixels that no tile takes: one that is left over, or those at the edges of the image.

At an edge, the taps that would lie in the padding are skipped, and a bias for that kind of edge
stands in for them. The input then needs no padded copy. Each line of such a window is a pass of
its own, which any two pixels that need the same weights can share.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from helia_aot.air.options import Pair
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_windows import Window
from helia_aot.targets.helium.reach import VECTOR_BYTES

Cut = tuple[Pair, Pair]  # The taps in the padding: above and below, then left and right.
UNCUT: Cut = ((0, 0), (0, 0))
LONE_HELD = 6  # Of a single pixel's vectors. The other two registers take the rest, and weights.


@dataclass(frozen=True)
class LoneLoop:
    window: Window  # Of one pass, over one pixel or two.
    skip: int  # Bytes of weights from the last that a pair of channels uses to the next pair's.

    def cycles(self, pairs: int) -> int:
        per_pair = 2 * self.window.products
        if self.window.pixels == 1:  # Its weights take every spare slot, so all else adds time.
            per_pair += 2 * max(len(self.window.vector_offsets) - LONE_HELD, 0) + costs.LONE_PAIR
        return costs.LONE_START + pairs * per_pair

    @property
    def flash(self) -> int:
        """A loop over two pixels has a copy of its body."""
        return costs.LONE_LOOP_CODE + costs.PRODUCT_CODE * self.window.products * self.window.pixels


@dataclass(frozen=True)
class LonePass:
    loop: LoneLoop
    source: int  # The offsets of its first vector in the window, and of that one's weights.
    weights: int
    # Each pixel's place among the sums, and its cut if this is the pass that starts its sums.
    pixels: tuple[tuple[int, Cut | None], ...]


def lone_passes(
    geometry: ConvGeometry, window: Window, pixels: Iterable[tuple[int, Cut]]
) -> Iterator[LonePass]:
    """For pixels that are given by their places among the sums, and their cuts."""
    takers: dict[tuple[int, int, tuple[int, ...]], list[tuple[int, Cut | None]]] = {}
    for slot, cut in pixels:
        for index, line in enumerate(_window_lines(geometry, window, cut)):
            takers.setdefault(line, []).append((slot, None if index else cut))
    for (weights, source, vectors), waiting in sorted(takers.items()):
        skip = 2 * VECTOR_BYTES * (len(window.vector_offsets) - len(vectors))
        for at in range(0, len(waiting), 2):
            taken = tuple(waiting[at : at + 2])
            step = None if len(taken) > 1 else 0
            read = Window(len(taken), step, vectors, (0,), window.aligned, runs_ahead=False)
            yield LonePass(LoneLoop(read, skip), source, weights, taken)


@cache
def _window_lines(
    geometry: ConvGeometry, window: Window, cut: Cut
) -> list[tuple[int, int, tuple[int, ...]]]:
    """The weights, the source and the vectors of each pass that a pixel needs, in order."""
    offsets = np.add.outer(window.pass_offsets, window.vector_offsets)
    lines, kept = np.zeros_like(offsets), np.ones(offsets.shape, bool)
    if geometry.clipped:
        (rows, columns), ((top, bottom), (left, right)) = geometry.clipped, cut
        lines, across = np.divmod(offsets // geometry.tap_steps[1], columns.length)
        kept = (top <= lines) & (lines < rows.taps - bottom)
        kept &= (left <= across) & (across < columns.taps - right)
    found = []
    for index, (sources, line_of, is_kept) in enumerate(zip(offsets, lines, kept, strict=True)):
        for line in np.unique(line_of[is_kept]):
            first, *_ = places = np.flatnonzero(is_kept & (line_of == line)).tolist()
            weights = index * window.pass_bytes(geometry.pairs) + 2 * VECTOR_BYTES * first
            vectors = tuple((sources[places] - sources[first]).tolist())
            found.append((weights, int(sources[first]), vectors))
    return found
