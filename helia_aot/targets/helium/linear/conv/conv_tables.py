"""The offsets that lead an int8 convolution through its chunks. Like chunks share one list."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from helia_aot.arithmetic import align_up
from helia_aot.targets.helium.linear.conv.conv_chunks import Chunk, span_of
from helia_aot.targets.helium.linear.conv.conv_lone import UNCUT, Cut, LoneLoop, LonePass
from helia_aot.targets.helium.linear.conv.conv_plan import CHUNK_ENTRIES, ConvPlan

LAYOUT = (
    "(input, output, list) for each chunk, and then the lists, each that many entries after its "
    "chunk's. A list has a count and each window's input, if they are gathered; a count of tiles "
    "and each one's (input of one or both pixels, sums if there are edges), with one spare; any "
    "passes over other pixels, up to a loop of 0, as (loop, weights, and for one pixel, or two if "
    "there are edges: input, sums, biases or 1 for the sums so far); and the count of outputs."
)
SUMS_SO_FAR = 1


@dataclass(frozen=True)
class ConvTables:
    chunks: list[Chunk]
    reads: list[int]  # The lowest input offset of each.
    outputs: list[range]  # Each one's, in pixels.

    @cached_property
    def kinds(self) -> list[Chunk]:
        return [*dict.fromkeys(self.chunks)]

    @cached_property
    def lone_loops(self) -> list[LoneLoop]:
        """The table numbers them from 1."""
        return [*dict.fromkeys(one.loop for chunk in self.kinds for one in chunk.lone)]

    @cached_property
    def cuts(self) -> list[Cut]:
        """For each set of biases. A first pass reads one for each pixel if later ones follow it."""
        window = self.chunks[0].tiling.window
        met = (cut for chunk in self.kinds for one in chunk.lone for _, cut in one.pixels)
        edges = dict.fromkeys(cut for cut in met if cut and cut != UNCUT)
        return [UNCUT] * (window.pixels if len(window.pass_offsets) > 1 else 1) + [*edges]

    def entries(self, outputs: Sequence[int]) -> np.ndarray:
        """`outputs` has each chunk's offset in the output."""
        lists = [*map(self._list, self.kinds)]
        starts = dict(zip(self.kinds, np.cumsum([0, *map(len, lists)]), strict=False))
        later_records = CHUNK_ENTRIES * np.arange(len(self.chunks))[::-1]
        records = self.reads, outputs, later_records + [starts[chunk] for chunk in self.chunks]
        entries = np.concatenate([np.transpose(records).reshape(-1), *lists])
        return entries.astype(np.uint16 if entries.max() < 2**16 else np.uint32)

    def _list(self, chunk: Chunk) -> list[int]:
        tiling, sources = chunk.tiling, chunk.sources - _skipped_bytes(chunk)
        geometry, window, count = tiling.geometry, tiling.window, len(sources)
        entries = []
        if window.gather_pitch:
            entries += [count, *sources]
            sources = np.arange(count) * (window.pixel_step or 0)
        sources = np.resize(sources, align_up(count, window.pixels))  # Repeats fill the last tile.
        entries.append(len(chunk.tiles))
        for first in chunk.tiles + chunk.tiles[:1]:
            entries += sources[first:][: window.pixels if window.pixel_step is None else 1].tolist()
            entries += [first * geometry.sums_pitch] * bool(geometry.clipped)
        for one in chunk.lone:
            entries += self._lone_entries(chunk, one, sources)
        return [*entries, *[0] * tiling.has_lone, count // math.prod(geometry.pool)]

    def _lone_entries(self, chunk: Chunk, one: LonePass, sources: np.ndarray) -> list[int]:
        geometry = chunk.tiling.geometry
        entries = [1 + self.lone_loops.index(one.loop), one.weights]
        for slot, cut in (one.pixels[0], one.pixels[-1])[: 2 if geometry.clipped else 1]:
            start = self.cuts.index(cut) * geometry.sums_pitch if cut else SUMS_SO_FAR
            entries += [sources[slot] + one.source, slot * geometry.sums_pitch, start]
        return entries


@cache
def conv_tables(plan: ConvPlan) -> ConvTables:
    geometry, tables = plan.tiling.geometry, ConvTables([], [], [])
    (images, image_step), lines, columns = geometry.images, geometry.lines, geometry.columns
    padding = sum(geometry.cut(axis, 0)[0] * geometry.tap_steps[axis] for axis in (0, 1))
    bands, pieces = ([(s, *span_of(geometry, n, s)) for s in plan.spans(n)] for n in (0, 1))
    for image, (ys, y, down), (xs, x, across) in product(range(images), bands, pieces):
        chunk = Chunk(plan.tiling, down, across)
        window = image * image_step + y * lines[1] + x * columns[1] - padding
        first = (image * lines[0] + ys.start) * columns[0] + xs.start
        tables.chunks.append(chunk)
        tables.reads.append(window + _skipped_bytes(chunk))
        tables.outputs.append(range(first, first + len(ys) * len(xs)))
    return tables


def _skipped_bytes(chunk: Chunk) -> int:
    """From the start of a chunk's first window to its first tap that lies in the image."""
    line, pixel = chunk.tiling.geometry.tap_steps
    return chunk.lines.cuts[0][0] * line + chunk.columns.cuts[0][0] * pixel
