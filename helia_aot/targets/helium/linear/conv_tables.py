"""The offsets that lead an int8 convolution through its chunks and tiles.

Where a pool hangs over an edge, the nearest pixel takes the place of each missing one, which leaves
the maximum as it is. Chunks at such an edge have a list of tiles of their own.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from helia_aot.targets.helium.linear.conv_plan import ConvPlan
from helia_aot.targets.helium.linear.conv_windows import overlapping_starts


@dataclass(frozen=True)
class ConvTables:
    sources: np.ndarray  # The lowest input offset of each chunk.
    first_outputs: np.ndarray  # In pixels.
    entries: np.ndarray  # As the descriptor describes `table`.
    tiles: int  # In the last list.


@dataclass(frozen=True)
class _Span:
    """A chunk along one axis."""

    first_output: int
    first_pixel: int
    pixels: tuple[int, ...]  # Under each place of each pool, counted from the first.


@cache
def conv_tables(plan: ConvPlan, output_pitch: int) -> ConvTables:
    geometry = plan.geometry
    (images, image_step), (lines, line_step) = geometry.images, geometry.lines
    columns, column_step = geometry.columns
    chunks = [*product(range(images), _spans(plan, 0), _spans(plan, 1))]
    sources = [
        image * image_step + y.first_pixel * line_step + x.first_pixel * column_step
        for image, y, x in chunks
    ]
    outputs = [(i * lines + y.first_output) * columns + x.first_output for i, y, x in chunks]
    heads = np.array([sources, outputs]).T * [1, output_pitch]
    is_ragged = any(geometry.overhang)

    at = len(chunks) * (4 if is_ragged else 2)
    places, lists = {}, []
    for kind in dict.fromkeys((y.pixels, x.pixels) for _, y, x in chunks):
        tiles, gathered = _tiles(plan, *kind)
        places[kind] = at, len(tiles)
        lists.append(np.concatenate([tiles.reshape(-1), tiles[0], gathered]))
        at += len(lists[-1])
    if is_ragged:
        heads = np.hstack([heads, [places[y.pixels, x.pixels] for _, y, x in chunks]])
    entries = np.concatenate([heads.reshape(-1), *lists])
    entries = entries.astype(np.uint16 if entries.max() < 2**16 else np.uint32)
    return ConvTables(np.array(sources), np.array(outputs), entries, len(tiles))


def _spans(plan: ConvPlan, axis: int) -> list[_Span]:
    geometry, size = plan.geometry, plan.chunk[axis]
    outputs, _ = (geometry.lines, geometry.columns)[axis]
    pool, overhang = geometry.pool[axis], geometry.overhang[axis]
    spans = []
    for start in overlapping_starts(outputs, size).tolist():
        pixels = np.arange(start * pool, (start + size) * pool) - overhang // 2
        pixels = pixels.clip(0, outputs * pool - overhang - 1)
        spans.append(_Span(start, int(pixels[0]), tuple((pixels - pixels[0]).tolist())))
    return spans


def _tiles(
    plan: ConvPlan, lines: tuple[int, ...], columns: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """[tile, (input offset, sums offset)], and the input offset of each window to be gathered."""
    geometry, window = plan.geometry, plan.window
    # The order of the sums is [pool line, line, column].
    line_starts = np.reshape(lines, (-1, geometry.pool[0])).T.reshape(-1, 1) * geometry.lines[1]
    if window.gather_pitch:
        first = overlapping_starts(plan.pixels, window.pixels)
        tiles = np.outer(first, [window.pixel_step, geometry.sums_pitch])
        return tiles, (line_starts + np.array(columns) * geometry.columns[1]).reshape(-1)

    # A tile stores neighbouring pixels to neighbouring places. So those that repeat an edge go
    # first, from the outside inwards, and later tiles correct the rest of what they store.
    width, front, last = columns[-1] + 1, columns.count(0) - 1, columns[-1] + 1 - window.pixels
    pairs = [(0, place) for place in range(front)]
    pairs += [(last, front + last + extra) for extra in range(len(columns) - front - width, 0, -1)]
    pairs += [(pixel, front + pixel) for pixel in overlapping_starts(width, window.pixels)]
    pixels, places = np.array(pairs).T
    places = places + len(columns) * np.arange(len(lines))[:, None]
    tiles = np.stack([line_starts + pixels * geometry.columns[1], places * geometry.sums_pitch], -1)
    return tiles.reshape(-1, 2), np.zeros(0, int)
