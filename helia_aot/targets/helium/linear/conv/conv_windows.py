"""The ways in which a tile of an int8 convolution can bring its windows into vectors.

A window is a few runs of adjacent bytes. A vector that takes a short run, or the short tail of a
long one, is mostly idle. So short runs may first be *gathered* into a dense patch, or some tails
may be *inserted* into the idle lanes of others.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.helium.linear.conv import bias_lanes
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.reach import (
    BYTE_REACH,
    LDR_REACH,
    PAIR_REACH,
    VECTOR_BYTES,
    WORD,
    WORD_REACH,
)

_POINTERS = 3  # Registers for a tile's input.
_MOST_PASS_VECTORS = 36
_LARGEST_PATCH = 252  # What immediate offsets reach from its middle.


class Bias(Enum):
    """How a sum gets its bias."""

    FIRST = auto()  # It is loaded before the products.
    IN_LANES = auto()  # As `bias_lanes` explains.
    LAST = auto()  # Requantising adds it, four at a time and after any pool.


def overlapping_starts(length: int, size: int) -> np.ndarray:
    """Covers `length` with pieces of one size, by letting the last two overlap."""
    return np.minimum(np.arange(0, length, size), max(length - size, 0))


def even_sizes(length: int, largest: int) -> list[int]:
    """The sizes that cut `length` into pieces with little left over."""
    counts = (ceil_div(length, size) for size in range(1, min(length, largest) + 1))
    return sorted({ceil_div(length, count) for count in counts})


@dataclass(frozen=True)
class Insert:
    """A load into the first (0) or last (-1) vector of a window. Units are bytes."""

    vector: int
    lane: int
    size: int
    source: int

    @property
    def is_blend(self) -> bool:
        """More than a word is loaded as a vector, and blended in under a predicate."""
        return self.size > WORD


@dataclass(frozen=True)
class Window:
    """How a tile reads its pixels' windows."""

    pixels: int
    pixel_step: int | None  # None if a table gives each pixel's place.
    vector_offsets: tuple[int, ...]  # Within a pass.
    pass_offsets: tuple[int, ...]
    aligned: bool  # Every load is on a word boundary.
    gather_pitch: int = 0  # Bytes from one run to the next in a patch; 0 if there are no patches.
    inserts: tuple[Insert, ...] = ()
    bias: Bias = Bias.FIRST
    bias_lanes: int = 0  # At the end of the last vector.
    unrolled: bool = False  # One iteration does all of a tile's channels, rather than a pair.
    # The loop starts one iteration too many, rather than have a copy to finish the last.
    runs_ahead: bool = True

    @property
    def products(self) -> int:
        """For each pair of channels, in each pass."""
        return 2 * self.pixels * len(self.vector_offsets)

    @property
    def masked_lanes(self) -> int:
        """At the end of a vector, that take biases or a blend."""
        return max([self.bias_lanes, *(one.size for one in self.inserts if one.is_blend)])

    @property
    def holds_constants(self) -> bool:
        """Whether q7 is free for those of the bias lanes."""
        return self.bias_lanes > 0 and len(self.vector_offsets) == 1

    @property
    def reach(self) -> int:
        return WORD_REACH if self.aligned else BYTE_REACH

    @cached_property
    def pointers(self) -> tuple[int, ...]:
        """Offsets from which immediates reach every load of a tile, or of a listed pixel."""
        steps = [pixel * (self.pixel_step or 0) for pixel in range(self.pixels)]
        blends = [insert.source - insert.lane for insert in self.inserts if insert.is_blend]
        offsets = sorted({at + step for at in (*self.vector_offsets, *blends) for step in steps})
        pointers = [0 if offsets[-1] <= self.reach else self.reach]
        for offset in offsets:
            if offset > pointers[-1] + self.reach:
                pointers.append(offset + self.reach)
        return tuple(pointers)

    @property
    def is_within_reach(self) -> bool:
        """Whether there are registers for its pointers, and the first reaches every insert."""
        listed = self.pixels if self.pixel_step is None else 1
        ends = 0, (self.pixels - 1) * (self.pixel_step or 0)
        sources = (
            insert.source + end - self.pointers[0] for insert in self.inserts for end in ends
        )
        return listed * len(self.pointers) <= _POINTERS and all(s in LDR_REACH for s in sources)

    def pass_bytes(self, pairs: int) -> int:
        """Of one pass's weights, where there are several: a word after them leads to the next."""
        return 2 * VECTOR_BYTES * len(self.vector_offsets) * pairs + WORD

    def lanes(self) -> np.ndarray:
        """[pass, vector, lane]: the offset of the byte that each lane gets, or -1."""
        starts = np.add.outer(self.pass_offsets, self.vector_offsets)
        lanes = np.add.outer(starts, range(VECTOR_BYTES))
        for insert in self.inserts:
            taken = insert.source + np.arange(insert.size)
            lanes[0, insert.vector, insert.lane : insert.lane + insert.size] = taken
        lanes[0, -1, VECTOR_BYTES - self.bias_lanes :] = -1
        return lanes


def windows_for(geometry: ConvGeometry) -> Iterator[Window]:
    starts, length, step = geometry.run_starts, geometry.run_length, geometry.columns[1]
    aligned = geometry.is_aligned
    if aligned:  # A line of one pixel never takes this step, but its tile must still assemble.
        step = align_up(step, WORD)
    direct = Window(2, step, (), (0,), aligned)
    if geometry.clipped:  # Each vector must lie in one tap, and each sum start from a bias.
        tiles = (t for w in _in_passes(direct, starts, length) for t in _tiles(geometry, w, length))
        yield from (tile for tile in tiles if tile.bias is Bias.FIRST and tile.pixel_step)
        return
    for window in (
        *_in_passes(direct, starts, length),
        *_with_inserts(direct, starts, length),
        *_with_blends(direct, starts, length),
    ):
        yield from _tiles(geometry, window, length)
    span = starts[-1] + length
    if len(starts) > 1 and span < len(starts) * align_up(length, VECTOR_BYTES):
        # As one run, with zero weights over the gaps.
        for window in _in_passes(direct, (0,), span):
            yield from _tiles(geometry, window, span)
    for pitch in sorted({length, align_up(length, WORD)}) if len(starts) > 1 else ():
        total = pitch * (len(starts) - 1) + length
        gathered = Window(2, align_up(total, VECTOR_BYTES), (), (0,), True, pitch)
        for window in _in_passes(gathered, (0,), total) if total <= _LARGEST_PATCH else ():
            yield from _tiles(geometry, window, total)


def _in_passes(window: Window, starts: tuple[int, ...], length: int) -> Iterator[Window]:
    in_run = ceil_div(length, VECTOR_BYTES)
    splits = []
    most_runs = min(len(starts), _MOST_PASS_VECTORS // in_run)
    for runs in range(1, most_runs + 1):  # Whole runs in a pass.
        grid = np.reshape(starts, (-1, runs)) if len(starts) % runs == 0 else None
        if grid is not None and (grid - grid[:, :1] == grid[0]).all():
            splits.append((grid[0][:, None] + VECTOR_BYTES * np.arange(in_run), grid[:, 0]))
    for vectors in even_sizes(in_run, min(in_run - 1, _MOST_PASS_VECTORS)):  # Part of one run.
        pieces = np.array(starts)[:, None] + VECTOR_BYTES * overlapping_starts(in_run, vectors)
        splits.append((VECTOR_BYTES * np.arange(vectors), pieces))
    for split in splits:
        offsets, passes = (tuple(part.reshape(-1).tolist()) for part in split)
        yield replace(window, vector_offsets=offsets, pass_offsets=passes)


def _with_inserts(window: Window, starts: tuple[int, ...], length: int) -> Iterator[Window]:
    """Only a tile's first and last vectors stay in registers, so only they can take inserts."""
    body, tail = divmod(length, VECTOR_BYTES)
    words, rest = divmod(tail, WORD)
    whole = [start + VECTOR_BYTES * index for start in starts for index in range(body)]
    for hosts in ((-1,), (-1, 0)) if tail else ():
        tails = [start + VECTOR_BYTES * body for start in starts]
        kept, others, inserts = tails[: len(hosts)], tails[len(hosts) :], []
        lanes = range(align_up(tail, WORD), VECTOR_BYTES, WORD)
        places = [(host, lane, WORD) for host in hosts for lane in lanes]
        gaps = [(host, tail, rest) for host in hosts if rest in (1, 2)]
        while others and len(places) >= words + (rest > 0 and not gaps):
            source = others.pop()
            for at in range(0, tail, WORD):
                host, lane, size = (gaps if gaps and tail - at < WORD else places).pop(0)
                inserts.append(Insert(host, lane, size, source + at))
        offsets = (*kept[1:], *whole, *others, kept[0])
        if inserts and len(offsets) <= _MOST_PASS_VECTORS:
            yield replace(window, vector_offsets=offsets, inserts=tuple(inserts))


def _with_blends(window: Window, starts: tuple[int, ...], length: int) -> Iterator[Window]:
    """All of a host's idle lanes take one other tail, or two hosts share one."""
    body, tail = divmod(length, VECTOR_BYTES)
    whole = [start + VECTOR_BYTES * index for start in starts for index in range(body)]
    tails, idle = [start + VECTOR_BYTES * body for start in starts], VECTOR_BYTES - tail
    for hosts in ((-1,), (-1, 0)) if WORD < tail <= 2 * idle else ():
        kept, others = tails[: len(hosts)], tails[len(hosts) :]
        pieces = [(source, at) for source in others[::-1] for at in range(0, tail, idle)]
        taken = len(hosts) // ceil_div(tail, idle)
        if not 0 < taken <= len(others):
            continue
        inserts = (Insert(h, tail, idle, sum(p)) for h, p in zip(hosts, pieces, strict=False))
        offsets = (*kept[1:], *whole, *others[:-taken], kept[0])
        aligned = window.aligned and tail % WORD == 0
        if len(offsets) <= _MOST_PASS_VECTORS:
            yield replace(window, vector_offsets=offsets, inserts=tuple(inserts), aligned=aligned)


def _tiles(geometry: ConvGeometry, window: Window, length: int) -> Iterator[Window]:
    """`window` with each kind of tile, place for the biases and form of loop that it can have."""
    vectors, is_one_pass = len(window.vector_offsets), len(window.pass_offsets) == 1
    shapes: list[dict[str, Any]] = [{}] if window.gather_pitch else [{}, {"pixel_step": None}]
    if is_one_pass and vectors == 1 and 3 * geometry.sums_pitch <= PAIR_REACH:
        shapes.append({"pixels": 4})
    ends = (insert.lane + insert.size for insert in window.inserts if insert.vector)
    idle = VECTOR_BYTES - max([length % VECTOR_BYTES or VECTOR_BYTES, *ends])
    biases: list[dict[str, Any]] = [{}, {"bias": Bias.LAST}] if is_one_pass else [{}]
    if (
        is_one_pass
        and vectors <= 2
        and not window.masked_lanes
        and bias_lanes.fits(geometry.largest_bias, idle)
    ):
        biases.append({"bias": Bias.IN_LANES, "bias_lanes": idle})
    for shape, bias in product(shapes, biases):
        tile = replace(window, **shape, **bias)
        if tile.is_within_reach:
            yield from (tile, replace(tile, runs_ahead=False))
            if is_one_pass and _can_unroll(geometry, tile):
                yield replace(tile, unrolled=True)


def _can_unroll(geometry: ConvGeometry, tile: Window) -> bool:
    """One pointer must then reach the last pair of the tile's sums."""
    last_pair = tile.pixels * geometry.sums_pitch - 2 * WORD
    is_short = tile.products * geometry.pairs <= geometry.budget.most_unrolled
    return is_short and last_pair <= PAIR_REACH
