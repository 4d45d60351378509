"""Chooses how an int8 convolution walks its input: the cheapest of a few ways, by an estimate.

The output is made a *chunk* of pixels at a time: first int32 sums, then one requantising pass.
Sums are made a *tile* of 2 or 4 pixels at a time, in one or more *passes* over the channels. A pass
multiplies a few 16-byte vectors of each pixel's window.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

from helia_aot.air.options import Pair
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.helium import TARGET, costs
from helia_aot.targets.helium.linear.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv_lone import UNCUT
from helia_aot.targets.helium.linear.conv_tiling import Tiling, tilings_for
from helia_aot.targets.helium.linear.conv_windows import VECTOR, even_sizes

_CHUNK_ENTRIES, _LONE_ENTRIES = 3, 8  # In the table.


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
        return not (
            geometry.overhang[1] or width % self._unit or (tiling.has_lone and self.chunk[0] > 1)
        )

    def spans(self, axis: int) -> list[range]:
        """The outputs of each chunk along an axis. The last may start early, for whole tiles."""
        geometry, size = self.tiling.geometry, self.chunk[axis]
        count, _ = (geometry.lines, geometry.columns)[axis]
        last = align_up((count - 1) % size + 1, self._unit if axis else 1)
        return [
            *(range(at, at + size) for at in range(0, count - size, size)),
            range(count - last, count),
        ]

    @property
    def _pixels(self) -> int:
        pixels = math.prod(self.chunk) * math.prod(self.tiling.geometry.pool)
        if self.tiling.has_lone:  # At an edge, a pixel with no partner shares a pass with a spare.
            return pixels + bool(self.tiling.geometry.clipped)
        return align_up(pixels, self.tiling.window.pixels)

    @property
    def sums_bytes(self) -> int:
        return self._pixels * self.tiling.geometry.sums_pitch

    @property
    def scratch_bytes(self) -> int:
        window = self.tiling.window
        patches = self._pixels * (window.pixel_step or 0) + VECTOR if window.gather_pitch else 0
        return self.sums_bytes + patches

    @cached_property
    def _sizes(self) -> Counter[Pair]:
        """How many of an image's chunks have each size."""
        lines, columns = (Counter(map(len, self.spans(axis))) for axis in (0, 1))
        return Counter({(y, x): lines[y] * columns[x] for y, x in product(lines, columns)})

    def _lone_pixels(self) -> int:
        """That an image has left over, besides those at its edges."""
        geometry = self.tiling.geometry
        if not geometry.clipped:
            return sum(n * (x * geometry.pool[1] % 2) for (_, x), n in self._sizes.items())
        rows, columns = geometry.clipped
        first, last = (ceil_div(pad, columns.stride) for pad in columns.pads)
        inner = range(first, columns.outputs - last)
        ends = ((s.start * geometry.pool[1], s.stop * geometry.pool[1]) for s in self.spans(1))
        odd = sum(len(range(max(a, inner.start), min(b, inner.stop))) % 2 for a, b in ends)
        return odd * (rows.outputs - sum(ceil_div(pad, rows.stride) for pad in rows.pads))

    def cost(self) -> float:
        tiling, geometry, window = self.tiling, self.tiling.geometry, self.tiling.window
        cycles, entries = 0.0, _CHUNK_ENTRIES * self._sizes.total() * geometry.images[0]
        for size, count in self._sizes.items():
            pixels = math.prod(size) * math.prod(geometry.pool)
            tiles = pixels / 2 if tiling.has_lone else ceil_div(pixels, window.pixels)
            start = costs.CHUNK_START + costs.GATHER_START * bool(window.gather_pitch)
            start += costs.CHUNK_RUN_AHEAD * window.runs_ahead
            start += costs.LONE_LIST * tiling.has_lone + tiling.finish.cycles(math.prod(size))
            cycles += count * (start + tiles * tiling.tile_cycles)
            entries += int(tiles) + pixels * (not tiling.follows_lines)
        flash = tiling.flash
        if tiling.has_lone:
            lone = tiling.edges + Counter({UNCUT: self._lone_pixels()})
            cycles += sum(
                n * (tiling.lone_cycles(c) - tiling.tile_cycles / 2) for c, n in lone.items()
            )
            flash += tiling.lone_flash(UNCUT in lone)
            entries += _LONE_ENTRIES * lone.total()
        cycles *= geometry.images[0]
        # Even scratch that the budget calls free may be the model's peak.
        cycles *= (
            1
            + costs.FREE_SCRATCH_PRICE * self.scratch_bytes * geometry.budget.gain_per_scratch_byte
        )
        return geometry.budget.price(cycles, flash + 2 * entries, self.scratch_bytes)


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
