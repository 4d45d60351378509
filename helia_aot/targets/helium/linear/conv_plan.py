"""Chooses how an int8 convolution walks its input: the cheapest of a few ways, by an estimate.

The output is made a *chunk* of pixels at a time: first int32 sums, then one requantising pass.
Sums are made a *tile* of 2 or 4 pixels at a time, in one or more *passes* over the channels. A pass
multiplies a few 16-byte vectors of each pixel's window. A window of short runs would waste most of
each vector, so it may first be *gathered* into a dense patch.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from helia_aot.air.budget import Budget
from helia_aot.air.options import Pair
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium import TARGET, costs
from helia_aot.targets.helium.linear.requantize import GROUP

VECTOR = 16
_POINTERS = 3  # Registers for a tile's input.
_MOST_PASS_VECTORS = 18
_STRD_REACH = 1020
_LARGEST_PATCH = 128  # What an immediate offset reaches.


@dataclass(frozen=True)
class ConvGeometry:
    """A convolution with no padding, in bytes of its input."""

    run_starts: tuple[int, ...]  # The window, as runs of adjacent bytes.
    run_length: int
    images: Pair  # (count, step), like the next two, which count outputs after pooling.
    lines: Pair
    columns: Pair
    pool: Pair
    channels: int
    budget: Budget
    # The lines and columns that pools cover beyond the edges, half of them (rounded down) in front.
    overhang: Pair = (0, 0)
    folds: int = 1  # Pixels of one pool that each window makes, besides those in `pool`.

    @property
    def sums_pitch(self) -> int:
        return 4 * self.folds * (self.channels + self.channels % 2)


@dataclass(frozen=True)
class Window:
    """How a tile reads its pixels' windows."""

    pixels: int
    pixel_step: int
    vector_offsets: tuple[int, ...]  # Within a pass.
    pass_offsets: tuple[int, ...]
    aligned: bool  # Every load is on a word boundary.
    gather_pitch: int  # Bytes from one run to the next in a patch; 0 if there are no patches.
    unrolled: bool = False  # One iteration does all of a tile's channels, rather than a pair.

    @property
    def products(self) -> int:
        """For each pair of channels, in each pass."""
        return 2 * self.pixels * len(self.vector_offsets)

    @property
    def runs_ahead(self) -> bool:
        """A long loop starts one iteration too many, rather than have a copy to finish the last."""
        return self.unrolled or len(self.vector_offsets) > 3

    @property
    def reach(self) -> int:
        return 508 if self.aligned else 127

    @cached_property
    def pointers(self) -> tuple[int, ...]:
        """Offsets from which immediates reach every load."""
        pointers = [0]
        pixels = range(self.pixels)
        for offset in sorted(
            {v + p * self.pixel_step for v in self.vector_offsets for p in pixels}
        ):
            if offset > pointers[-1] + self.reach:
                pointers.append(offset + self.reach)
        return tuple(pointers)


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
        per_pair: float = max(
            2 * window.products, window.products + 2 * vectors + 2 * window.pixels
        )
        per_pair *= 1 if window.aligned else costs.UNALIGNED_PENALTY
        tile_start = costs.UNROLLED_TILE_START if window.unrolled else costs.TILE_START
        per_chunk = costs.CHUNK_START + tiles * passes * (tile_start + pairs * per_pair)
        per_chunk += groups * (costs.GROUP_START + costs.GROUP_OUTPUT * self.outputs)
        per_chunk += groups * costs.GROUP_SUMS * self.pixels * geometry.folds
        copies_of_loop = pairs if window.unrolled else 1 if window.runs_ahead else 2
        flash = 4 * per_pair * copies_of_loop + 4 * (tiles + chunks)
        flash += 2 * pairs * passes * vectors * VECTOR
        if window.gather_pitch:
            copies = len(geometry.run_starts) * ceil_div(geometry.run_length, VECTOR)
            per_copy = 2 if geometry.run_length <= 4 else 4  # A word, or a vector.
            per_chunk += costs.GATHER_START + self.pixels * (3 + copies * per_copy)
            flash += costs.GATHER_CODE + costs.COPY_CODE * copies + 2 * self.pixels
        if any(geometry.overhang):
            per_chunk += costs.RAGGED_START
            flash += 4 * chunks + (4 * tiles + 2 * self.pixels * bool(window.gather_pitch)) * 2
        return geometry.budget.price(chunks * per_chunk, flash, self.scratch_bytes)


def overlapping_starts(length: int, size: int) -> np.ndarray:
    """Covers `length` with pieces of one size, by letting the last two overlap."""
    return np.minimum(np.arange(0, length, size), max(length - size, 0))


def even_sizes(length: int, largest: int) -> list[int]:
    """The sizes that cut `length` into pieces with little left over."""
    counts = (ceil_div(length, size) for size in range(1, min(length, largest) + 1))
    return sorted({ceil_div(length, count) for count in counts})


@cache
def plan_convolution(geometry: ConvGeometry) -> ConvPlan:
    (lines, _), (columns, _) = geometry.lines, geometry.columns
    largest = max(4, TARGET.costs.most_scratch // (geometry.sums_pitch * math.prod(geometry.pool)))
    widths = {
        min(w + -w % unit, columns) for w in even_sizes(columns, largest) for unit in (1, 2, 4)
    }
    chunks = [(1, width) for width in sorted(widths)]
    chunks += [(count, columns) for count in range(2, min(lines, largest // columns) + 1)]
    plans = (ConvPlan(geometry, window, chunk) for window in _windows(geometry) for chunk in chunks)
    return min((plan for plan in plans if plan.has_room_for_tiles), key=ConvPlan.cost)


def _windows(geometry: ConvGeometry) -> Iterator[Window]:
    starts, length = geometry.run_starts, geometry.run_length
    steps = [step for count, step in (geometry.images, geometry.lines) if count > 1]
    steps += [geometry.lines[1]] if geometry.pool[0] > 1 else []
    # A line of one pixel has no neighbour for its tile, so both halves read the same window.
    step = geometry.columns[1] if geometry.columns[0] * geometry.pool[1] > 1 else 0
    aligned = not any(offset % 4 for offset in (*starts, *steps, step))
    yield from _passes(geometry, starts, length, step, aligned, 0)
    for pitch in sorted({length, length + -length % 4}) if len(starts) > 1 else ():
        total = pitch * (len(starts) - 1) + length
        if total <= _LARGEST_PATCH:
            yield from _passes(geometry, (0,), total, total + -total % VECTOR, True, pitch)


def _passes(
    geometry: ConvGeometry,
    starts: tuple[int, ...],
    length: int,
    step: int,
    aligned: bool,
    gather_pitch: int,
) -> Iterator[Window]:
    in_run = ceil_div(length, VECTOR)
    splits = []
    most_runs = min(len(starts), _MOST_PASS_VECTORS // in_run)
    for runs in range(1, most_runs + 1):  # Whole runs in a pass.
        grid = np.reshape(starts, (-1, runs)) if len(starts) % runs == 0 else None
        if grid is not None and (grid - grid[:, :1] == grid[0]).all():
            offsets = grid[0][:, None] + VECTOR * np.arange(in_run)
            splits.append((offsets.reshape(-1), grid[:, 0]))
    for vectors in even_sizes(in_run, min(in_run - 1, _MOST_PASS_VECTORS)):  # Part of one run.
        pieces = np.array(starts)[:, None] + VECTOR * overlapping_starts(in_run, vectors)
        splits.append((VECTOR * np.arange(vectors), pieces.reshape(-1)))
    for offsets, passes in splits:
        four_fit = len(offsets) == len(passes) == 1 and 3 * geometry.sums_pitch <= _STRD_REACH
        for pixels in (2, 4) if four_fit and step else (2,):
            window = Window(
                pixels, step, tuple(offsets.tolist()), tuple(passes.tolist()), aligned, gather_pitch
            )
            if len(window.pointers) <= _POINTERS:
                yield window
            short = window.products * geometry.sums_pitch // 8 <= geometry.budget.most_unrolled
            simple = len(passes) == 1 and len(window.pointers) < _POINTERS
            if short and simple:
                yield replace(window, unrolled=True)
