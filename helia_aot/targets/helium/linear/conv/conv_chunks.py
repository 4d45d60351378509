"""The pixels of one chunk of an int8 convolution, and how they are shared out among its loops.

Where a pool hangs over an edge, the nearest pixel takes the place of each missing one, which leaves
the maximum as it is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from helia_aot.air.options import Pair
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_lone import UNCUT, Cut, LonePass, lone_passes
from helia_aot.targets.helium.linear.conv.conv_tiling import Tiling


@dataclass(frozen=True)
class Span:
    """A chunk along one axis. Under each place of each pool is a pixel, counted from the first."""

    pixels: tuple[int, ...]
    cuts: tuple[Pair, ...]  # Each one's taps in the padding, before and after.


def span_of(geometry: ConvGeometry, axis: int, outputs: range) -> tuple[int, Span]:
    """The first pixel under some outputs, and their span."""
    count, _ = (geometry.lines, geometry.columns)[axis]
    pool, overhang = geometry.pool[axis], geometry.overhang[axis]
    places = range(outputs.start * pool - overhang // 2, outputs.stop * pool - overhang // 2)
    pixels = [min(max(place, 0), count * pool - overhang - 1) for place in places]
    cuts = tuple(geometry.cut(axis, pixel) for pixel in pixels)
    return pixels[0], Span(tuple(pixel - pixels[0] for pixel in pixels), cuts)


@dataclass(frozen=True)
class Chunk:
    """Its pixels are numbered as their sums lie: by [line of a pool, line, column]."""

    tiling: Tiling
    lines: Span
    columns: Span

    @property
    def _line_order(self) -> list[int]:
        count, pool = len(self.lines.pixels), self.tiling.geometry.pool[0]
        return [line for first in range(pool) for line in range(first, count, pool)]

    @property
    def sources(self) -> np.ndarray:
        """The offset of each pixel's window from the first."""
        geometry, lines = self.tiling.geometry, np.take(self.lines.pixels, self._line_order)
        across = np.array(self.columns.pixels) * geometry.columns[1]
        return np.add.outer(lines * geometry.lines[1], across).reshape(-1)

    @cached_property
    def _cuts(self) -> list[Cut]:
        return [(self.lines.cuts[y], cut) for y in self._line_order for cut in self.columns.cuts]

    @cached_property
    def tiles(self) -> list[int]:
        """The first pixel of each. With lone pixels, a tile takes only whole, adjacent windows."""
        cuts, columns = self._cuts, self.columns.pixels
        if not self.tiling.has_lone:
            return [*range(0, len(cuts), self.tiling.window.pixels)]
        firsts: list[int] = []
        for at in range(len(cuts)):
            x, is_taken = at % len(columns), firsts[-1:] == [at - 1]
            has_neighbour = columns[x + 1 : x + 2] == (columns[x] + 1,)
            if has_neighbour and not is_taken and cuts[at] == cuts[at + 1] == UNCUT:
                firsts.append(at)
        return firsts

    @cached_property
    def lone(self) -> list[LonePass]:
        tiled = {first + n for first in self.tiles for n in range(self.tiling.window.pixels)}
        pixels = (pixel for pixel in enumerate(self._cuts) if pixel[0] not in tiled)
        return [*lone_passes(self.tiling.geometry, self.tiling.window, pixels)]
