"""Chooses how an int8 convolution walks its input: the cheapest of a few ways, by an estimate.

The output is made a *chunk* of pixels at a time: first int32 sums, then one requantising pass.
Sums are made a *tile* of 2 or 4 pixels at a time, in one or more *passes* over the channels. A pass
multiplies a few 16-byte vectors of each pixel's window.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import product

from helia_aot.air.options import Pair
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.helium import TARGET, costs
from helia_aot.targets.helium.linear.conv.conv_chunks import Chunk, Span, span_of
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_lone import UNCUT
from helia_aot.targets.helium.linear.conv.conv_tiling import Tiling, tilings_for
from helia_aot.targets.helium.linear.conv.conv_windows import even_sizes
from helia_aot.targets.helium.reach import VECTOR_BYTES

CHUNK_ENTRIES, _LONE_ENTRIES = 3, 8  # In the table.


@dataclass(frozen=True)
class ConvPlan:
    tiling: Tiling
    chunk: Pair  # Lines and columns of output. The last along each axis may have fewer.

    @property
    def _unit(self) -> int:
        """The columns of output that whole tiles cover."""
        tiling, pixels = self.tiling, self.tiling.window.pixels
        is_bound = tiling.follows_lines and not tiling.has_lone
        return pixels // math.gcd(pixels, tiling.geometry.pool[1]) if is_bound else 1

    @property
    def is_feasible(self) -> bool:
        tiling, geometry, width = self.tiling, self.tiling.geometry, self.chunk[1]
        if not tiling.follows_lines or geometry.clipped:
            return True
        # Sums follow each other with no gap, so only a chunk's last pixel can be left over.
        has_gaps = width % self._unit or (tiling.has_lone and self.chunk[0] > 1)
        return not (has_gaps or geometry.overhang[1])

    def spans(self, axis: int) -> list[range]:
        """The outputs of each chunk along an axis. The last may start early, for whole tiles."""
        (size, whole), (last, _) = self._sizes(axis)
        end, _ = (self.tiling.geometry.lines, self.tiling.geometry.columns)[axis]
        return [*(range(n * size, (n + 1) * size) for n in range(whole)), range(end - last, end)]

    @property
    def _pixels(self) -> int:
        pixels = math.prod(self.chunk) * math.prod(self.tiling.geometry.pool)
        return pixels if self.tiling.has_lone else align_up(pixels, self.tiling.window.pixels)

    @property
    def sums_bytes(self) -> int:
        return self._pixels * self.tiling.geometry.sums_pitch

    @property
    def scratch_bytes(self) -> int:
        window, ribbons = self.tiling.window, self.tiling.geometry.ribbons
        patches = (
            self._pixels * (window.pixel_step or 0) + VECTOR_BYTES if window.gather_pitch else 0
        )
        return self.sums_bytes + patches + (ribbons.size if ribbons else 0)

    def _sizes(self, axis: int) -> list[Pair]:
        """(outputs, count) for the whole chunks along an axis, and for the last."""
        geometry, size = self.tiling.geometry, self.chunk[axis]
        count, _ = (geometry.lines, geometry.columns)[axis]
        whole, rest = divmod(count - 1, size)
        return [(size, whole), (align_up(rest + 1, self._unit if axis else 1), 1)]

    def cost(self) -> float:
        tiling, geometry, window = self.tiling, self.tiling.geometry, self.tiling.window
        start = costs.CHUNK_START + costs.CHUNK_RUN_AHEAD * window.runs_ahead
        start += costs.GATHER_START * bool(window.gather_pitch) + costs.LONE_LIST * tiling.has_lone
        cycles, flash = self._lone_costs() if tiling.has_lone else (0.0, 0)
        if geometry.ribbons:
            cycles, flash = cycles + geometry.ribbons.cycles, flash + costs.RIBBONS_CODE
        sizes: Counter[int] = Counter()
        for (lines, down), (columns, across) in product(self._sizes(0), self._sizes(1)):
            sizes[lines * columns] += geometry.images[0] * down * across
        for outputs, count in (+sizes).items():
            pixels = outputs * math.prod(geometry.pool)
            tiles = pixels / 2 if tiling.has_lone else ceil_div(pixels, window.pixels)
            cycles += count * (start + tiles * tiling.tile_cycles + tiling.finish.cycles(outputs))
            flash += 2 * (count * CHUNK_ENTRIES + int(tiles) + pixels * (not tiling.follows_lines))
        return costs.price(geometry.budget, cycles, tiling.flash + flash, self.scratch_bytes)

    def _lone_costs(self) -> tuple[float, int]:
        """The cycles that lone pixels take more than tiles would, and their flash."""
        tiling, geometry = self.tiling, self.tiling.geometry
        cycles, passes = 0.0, []
        for lines, down in _span_kinds(geometry, 0, self.spans(0)).items():
            for columns, across in _span_kinds(geometry, 1, self.spans(1)).items():
                chunk = Chunk(tiling, lines, columns)
                untiled = len(lines.pixels) * len(columns.pixels) / 2 - len(chunk.tiles)
                extra = sum(one.loop.cycles(geometry.pairs) for one in chunk.lone)
                cycles += down * across * (extra - untiled * tiling.tile_cycles)
                passes += chunk.lone
        cuts = {cut for one in passes for _, cut in one.pixels} - {None, UNCUT}
        flash = costs.LONE_CODE + sum(loop.flash for loop in {one.loop for one in passes})
        flash += geometry.sums_pitch * len(cuts) + 2 * _LONE_ENTRIES * len(passes)
        return geometry.images[0] * cycles, flash


def _span_kinds(geometry: ConvGeometry, axis: int, spans: list[range]) -> Counter[Span]:
    """Only the first two and the last two are taken to be near an edge."""
    kinds = Counter(span_of(geometry, axis, span)[1] for span in {*spans[:2], *spans[-2:]})
    if len(spans) > 4:
        kinds[span_of(geometry, axis, spans[2])[1]] += len(spans) - 4
    return kinds


@cache
def plan_convolution(geometry: ConvGeometry) -> ConvPlan:
    (lines, _), (columns, _) = geometry.lines, geometry.columns
    largest = max(4, TARGET.costs.most_scratch // (geometry.sums_pitch * math.prod(geometry.pool)))
    widths = {
        min(w + -w % unit, columns) for w in even_sizes(columns, largest) for unit in (1, 2, 4)
    }
    chunks = [(1, width) for width in sorted(widths)]
    chunks += [(count, columns) for count in range(2, min(lines, largest // columns) + 1)]
    tilings = best_of_each_kind(tilings_for(geometry))
    plans = (ConvPlan(tiling, chunk) for tiling in tilings for chunk in chunks)
    return min((plan for plan in plans if plan.is_feasible), key=ConvPlan.cost)


def best_of_each_kind(tilings: Iterable[Tiling]) -> list[Tiling]:
    """Tilings of one kind suit the same chunks, so only these need be tried with them."""
    kinds = {}
    for tiling in sorted(tilings, key=Tiling.cost_of_one_chunk, reverse=True):
        window = tiling.window
        kinds[window.pixels, window.pixel_step, tiling.has_lone, tiling.finish] = tiling
    return [*kinds.values()]
