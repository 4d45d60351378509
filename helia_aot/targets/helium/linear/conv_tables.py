"""The offsets that lead an int8 convolution through its chunks and tiles.

Where a pool hangs over an edge, the nearest pixel takes the place of each missing one, which leaves
the maximum as it is. Chunks that are alike share one list of work.
"""

from dataclasses import dataclass, field
from functools import cache
from itertools import product

import numpy as np

from helia_aot.air.options import Pair
from helia_aot.arithmetic import align_up
from helia_aot.targets.helium.linear.conv_lone import (
    UNCUT,
    Cut,
    LoneLoop,
    LonePass,
    cut_at,
    lone_passes,
)
from helia_aot.targets.helium.linear.conv_plan import ConvPlan
from helia_aot.targets.helium.linear.conv_windows import Window

LAYOUT = (
    "(input, output, list) for each chunk, and then the lists, each that many entries after its "
    "chunk's. A list has a count and each window's input, if they are gathered; a count of tiles "
    "and each one's (input of one or both pixels, sums if there are edges), with one spare; any "
    "passes over other pixels, up to a loop of 0, as (loop, weights, and for one or both pixels: "
    "input, sums, biases or 1 for the sums so far); and the count of outputs."
)
SUMS_SO_FAR = 1


@dataclass(frozen=True)
class _Span:
    """A chunk along one axis. Under each place of each pool is a pixel, counted from the first."""

    pixels: tuple[int, ...]
    cuts: tuple[Pair, ...]  # Each one's taps in the padding, before and after.


@dataclass
class ConvTables:
    plan: ConvPlan
    reads: list[int] = field(default_factory=list)  # The lowest input offset of each chunk.
    outputs: list[range] = field(default_factory=list)  # Each chunk's, in pixels.
    lone_loops: list[LoneLoop] = field(default_factory=list)  # Numbered from 1.
    cuts: list[Cut] = field(default_factory=lambda: [UNCUT])  # In the order of their biases.
    least_tiles: int = 1  # In a chunk, if it is under 1.
    entries: np.ndarray = field(init=False)

    def with_outputs(self, offsets: list[int]) -> np.ndarray:
        """The entries, for a kernel that has its own use for each chunk's output."""
        entries = self.entries.copy()
        entries[1 : 3 * len(offsets) : 3] = offsets
        return entries

    def work(self, lines: _Span, columns: _Span, origin: int) -> list[int]:
        """A chunk's list. Its first window starts at `origin` from the first byte that it reads."""
        tiling = self.plan.tiling
        geometry, window = tiling.geometry, tiling.window
        # The order of the sums is [pool line, line, column].
        order = np.arange(len(lines.pixels)).reshape(-1, geometry.pool[0]).T.reshape(-1)
        starts = np.take(lines.pixels, order)[:, None] * geometry.lines[1]
        sources = (origin + starts + np.array(columns.pixels) * geometry.columns[1]).reshape(-1)
        outputs = len(sources) // (geometry.pool[0] * geometry.pool[1])
        gathered, lone = [], []
        if window.gather_pitch:
            gathered = [len(sources), *sources]
            sources = np.arange(len(sources)) * (window.pixel_step or 0)
        if tiling.has_lone:
            cuts = [(lines.cuts[line], cut) for line in order for cut in columns.cuts]
            firsts = _neighbours(cuts, columns.pixels)
            slots = sorted(set(range(len(cuts))) - {*firsts, *(at + 1 for at in firsts)})
            lone = [*self._lone([(slot, cuts[slot], sources[slot]) for slot in slots]), 0]
        else:
            firsts = [*range(0, len(sources), window.pixels)]
            sources = np.resize(sources, align_up(len(sources), window.pixels))
        listed = range(window.pixels if window.pixel_step is None else 1)
        tiles = [
            [
                *(sources[at + n] for n in listed),
                *[at * geometry.sums_pitch] * bool(geometry.clipped),
            ]
            for at in firsts
        ]
        self.least_tiles = min(self.least_tiles, len(tiles))
        entries = [entry for tile in tiles + tiles[:1] for entry in tile]
        return [*gathered, len(tiles), *entries, *lone, outputs]

    def _lone(self, pixels: list[tuple[int, Cut, int]]) -> list[int]:
        """The passes over some pixels, each given as its place among the sums, cut and input."""
        geometry, window = self.plan.tiling.geometry, self.plan.tiling.window
        takers: dict[LonePass, list[tuple[int, int, int]]] = {}
        for slot, cut, source in pixels:
            start = (_place(self.cuts, cut) + bias_copies(window) - 1) * geometry.sums_pitch
            for one in lone_passes(geometry, window, cut):
                taker = source + one.source, slot * geometry.sums_pitch, start
                takers.setdefault(one, []).append(taker)
                start = SUMS_SO_FAR
        entries = []
        for one in sorted(takers, key=lambda one: one.weights):
            count, waiting = one.loop.window.pixels, takers[one]
            spare = waiting[-1][0], self.plan.sums_bytes - geometry.sums_pitch, 0
            for at in range(0, len(waiting), count):
                entries += [1 + _place(self.lone_loops, one.loop), one.weights]
                entries += [entry for taker in [*waiting[at:], spare][:count] for entry in taker]
        return entries


def bias_copies(window: Window) -> int:
    """Later passes start from each pixel's own sums, so the first reads a bias for each too."""
    return window.pixels if len(window.pass_offsets) > 1 else 1


@cache
def conv_tables(plan: ConvPlan, output_pitch: int) -> ConvTables:
    geometry, tables = plan.tiling.geometry, ConvTables(plan)
    (images, image_step), lines, columns = geometry.images, geometry.lines[0], geometry.columns[0]
    line, pixel = geometry.tap_steps
    corner = -sum(
        axis.pads[0] * step
        for axis, step in zip(geometry.clipped or (), (line, pixel), strict=False)
    )
    bands, pieces = ([(s, *_span(plan, axis, s)) for s in plan.spans(axis)] for axis in (0, 1))
    lists: dict[tuple[_Span, _Span], list[int]] = {}
    kinds = []
    for image, (ys, y, down), (xs, x, across) in product(range(images), bands, pieces):
        first = (image * lines + ys.start) * columns + xs.start
        tables.outputs.append(range(first, first + len(ys) * len(xs)))
        window = image * image_step + corner + y * geometry.lines[1] + x * geometry.columns[1]
        # A window that starts above the image, or left of it, is read only from its first real tap.
        skipped = down.cuts[0][0] * line + across.cuts[0][0] * pixel
        tables.reads.append(window + skipped)
        kinds.append((down, across))
        if kinds[-1] not in lists:
            lists[kinds[-1]] = tables.work(down, across, -skipped)
    places = dict(zip(lists, np.cumsum([0, *map(len, lists.values())]), strict=False))
    records = [
        (read, outputs.start * output_pitch, places[kind] + 3 * (len(kinds) - 1 - index))
        for index, (read, outputs, kind) in enumerate(
            zip(tables.reads, tables.outputs, kinds, strict=True)
        )
    ]
    entries = np.concatenate([np.reshape(records, -1), *lists.values()])
    tables.entries = entries.astype(np.uint16 if entries.max() < 2**16 else np.uint32)
    return tables


def _span(plan: ConvPlan, axis: int, outputs: range) -> tuple[int, _Span]:
    """Its first pixel, and the rest."""
    geometry = plan.tiling.geometry
    count, _ = (geometry.lines, geometry.columns)[axis]
    pool, overhang = geometry.pool[axis], geometry.overhang[axis]
    places = np.arange(outputs.start * pool, outputs.stop * pool) - overhang // 2
    pixels = places.clip(0, count * pool - overhang - 1).tolist()
    clipped = geometry.clipped
    cuts = tuple(cut_at(clipped[axis], pixel) if clipped else (0, 0) for pixel in pixels)
    return pixels[0], _Span(tuple(pixel - pixels[0] for pixel in pixels), cuts)


def _neighbours(cuts: list[Cut], columns: tuple[int, ...]) -> list[int]:
    """The first of each two places that a tile can take."""
    firsts = [-2]
    for at in range(len(cuts) - 1):
        x = at % len(columns)
        is_pair = columns[x + 1 : x + 2] == (columns[x] + 1,) and cuts[at] == cuts[at + 1] == UNCUT
        firsts += [at] * (is_pair and at > firsts[-1] + 1)
    return firsts[1:]


def _place(known: list, item: object) -> int:
    known += [item] * (item not in known)
    return known.index(item)
