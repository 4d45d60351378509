"""Chooses how an int8 convolution walks its input: the cheapest of a few ways, by an estimate.

The output is made a *chunk* of pixels at a time: first int32 sums, then one requantising pass.
Sums are made a *tile* of 2 or 4 pixels at a time, in one or more *passes* over the channels. A pass
multiplies a few 16-byte vectors of each pixel's window.
"""

import math
from dataclasses import dataclass
from functools import cache

from helia_aot.air.options import Pair
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium import TARGET, costs
from helia_aot.targets.helium.linear.conv_windows import (
    VECTOR,
    ConvGeometry,
    Window,
    even_sizes,
    windows_for,
)
from helia_aot.targets.helium.linear.requantize import GROUP


@dataclass(frozen=True)
class ConvPlan:
    geometry: ConvGeometry
    window: Window
    chunk: Pair  # Lines and columns of output.

    @property
    def outputs(self) -> int:
        return self.chunk[0] * self.chunk[1]

    @property
    def pixels(self) -> int:
        return self.outputs * self.geometry.pool[0] * self.geometry.pool[1]

    @property
    def sums_bytes(self) -> int:
        spare = 0 if self.window.pixel_step else 1  # For the other half of a lone pixel's tile.
        return (self.pixels + spare) * self.geometry.sums_pitch

    @property
    def scratch_bytes(self) -> int:
        patches = self.pixels * self.window.pixel_step + VECTOR if self.window.gather_pitch else 0
        return self.sums_bytes + patches

    @property
    def segment(self) -> int:
        """How many of a chunk's pixels are evenly spaced in what the tiles read."""
        return self.pixels if self.window.gather_pitch else self.chunk[1] * self.geometry.pool[1]

    @property
    def has_room_for_tiles(self) -> bool:
        window, missing = self.window, self.geometry.overhang[1]
        if not window.gather_pitch and self.chunk[1] < self.geometry.columns[0]:
            missing -= missing // 2  # No chunk has both edges.
        real = self.segment - (0 if window.gather_pitch else missing)
        return real >= window.pixels or not window.pixel_step

    def cost(self) -> float:
        geometry, window = self.geometry, self.window
        vectors, passes = len(window.vector_offsets), len(window.pass_offsets)
        pairs, groups = geometry.sums_pitch // 8, ceil_div(geometry.channels, GROUP)
        tiles = self.pixels // self.segment * ceil_div(self.segment, window.pixels)
        chunks = geometry.images[0] * ceil_div(geometry.lines[0], self.chunk[0])
        chunks *= ceil_div(geometry.columns[0], self.chunk[1])
        sums_moves = window.pixels * (1 if window.bias_lanes else 2)
        per_pair: float = max(2 * window.products, window.products + 2 * vectors + sums_moves)
        per_pair *= 1 if window.aligned else costs.UNALIGNED_PENALTY
        tile_start = costs.UNROLLED_TILE_START if window.unrolled else costs.TILE_START
        tile_start += 2 * window.pixels * (bool(window.bias_lanes) + len(window.inserts))
        per_chunk = costs.CHUNK_START + tiles * passes * (tile_start + pairs * per_pair)
        per_chunk += groups * (costs.GROUP_START + costs.GROUP_OUTPUT * self.outputs)
        per_chunk += groups * costs.GROUP_SUMS * self.pixels * geometry.folds
        copies_of_loop = pairs if window.unrolled else 1 if window.runs_ahead else 2
        flash = 4 * per_pair * copies_of_loop + 4 * (tiles + chunks)
        flash += 2 * pairs * passes * vectors * VECTOR
        flash += 8 * window.pixels * len(window.inserts)
        if window.gather_pitch:
            copies = len(geometry.run_starts) * ceil_div(geometry.run_length, VECTOR)
            per_copy = 2 if geometry.run_length <= 4 else 4  # A word, or a vector.
            per_chunk += costs.GATHER_START + self.pixels * (3 + copies * per_copy)
            flash += costs.GATHER_CODE + costs.COPY_CODE * copies + 2 * self.pixels
        if any(geometry.overhang):
            per_chunk += costs.RAGGED_START
            flash += 4 * chunks + (4 * tiles + 2 * self.pixels * bool(window.gather_pitch)) * 2
        return geometry.budget.price(chunks * per_chunk, flash, self.scratch_bytes)


@cache
def plan_convolution(geometry: ConvGeometry) -> ConvPlan:
    (lines, _), (columns, _) = geometry.lines, geometry.columns
    largest = max(4, TARGET.costs.most_scratch // (geometry.sums_pitch * math.prod(geometry.pool)))
    widths = {
        min(w + -w % unit, columns) for w in even_sizes(columns, largest) for unit in (1, 2, 4)
    }
    chunks = [(1, width) for width in sorted(widths)]
    chunks += [(count, columns) for count in range(2, min(lines, largest // columns) + 1)]
    plans = (
        ConvPlan(geometry, window, chunk) for window in windows_for(geometry) for chunk in chunks
    )
    return min((plan for plan in plans if plan.has_room_for_tiles), key=ConvPlan.cost)
