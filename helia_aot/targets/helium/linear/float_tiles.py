"""Tiles of the float kernel: neighbouring pixels that share each vector of weights.

A tile's pixels usually have whole windows, and blocks make those at the ends of a row. But in a
narrow image, one tile may be the whole row, with the taps in the padding left out of its code.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from helia_aot.aot.operators import Overlap
from helia_aot.aot.operators.linear.pixel_walk import PixelWalk, Stretch
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.reach import PAIR_REACH
from helia_aot.targets.portable.linear.walked import Product

LANES, REGISTERS = 4, 8
SHORT_ROW = 12  # Values. Longer rows hide the cost of starting their loop.
_MOST_PIXELS = 6  # The other two registers take weights.
_WORTH_A_TILE = 0.88  # Of the cycles. A tile takes more code, and its output runs further ahead.


@dataclass(frozen=True)
class WholeRow:
    spans: tuple[range, ...]  # For each pixel, the values of a row of taps that lie in the image.
    stretches: int
    input_step: int  # In bytes, from one row of taps to the next.
    weights_skip: int  # In bytes, from the end of one to the start of the next.


@dataclass(frozen=True)
class Tile:
    pixels: int
    pixel_step: int  # In bytes of input.
    values: int  # In a whole row of taps.
    tap_step: int = 0  # In bytes, in a depthwise layer.
    is_all: bool = True  # No pixel is left over, so the kernel needs no blocks.
    row: WholeRow | None = None

    @property
    def unroll(self) -> int:
        """The values in one turn of its loop."""
        if self.values <= SHORT_ROW:
            return self.values
        return next(count for count in (2, 3, 5, 1) if self.values % count == 0)

    def span(self, pixel: int) -> range:
        return self.row.spans[pixel] if self.row else range(self.values)

    @property
    def input_vectors(self) -> list[tuple[int, list[tuple[int, int]]]]:
        """For each in a depthwise row: the bytes to the next, and the (pixel, tap) that use it."""
        uses = defaultdict(list)
        for pixel, tap in np.ndindex(self.pixels, self.values):
            uses[pixel * self.pixel_step + tap * self.tap_step].append((pixel, tap))
        places = sorted(uses)
        ends = pairwise([*places, self.values * self.tap_step])
        return [(following - place, uses[place]) for place, following in ends]

    def overlap(self, walk: PixelWalk) -> Overlap:
        columns = [Stretch(self.pixels, walk.columns[0].input)] if self.row else walk.columns
        return replace(walk, columns=columns).overlap(self.pixels)


def best_tile(product: Product, weight_bytes: int) -> Tile | None:
    """None if blocks alone are about as fast."""
    has_gaps = product.tap_step and not product.is_depthwise
    if has_gaps or product.channels == 1:
        return None
    planner = _Planner(product, weight_bytes)
    tiles = filter(None, (planner.whole_row(), planner.in_the_middle()))
    return min(tiles, key=planner.row_cycles, default=None)


class _Planner:
    def __init__(self, product: Product, weight_bytes: int) -> None:
        self._product, self._walk = product, product.walk
        self._value_bytes = weight_bytes * product.channels  # Of the weights for one value.
        self._widening = 2 * (weight_bytes < 4)
        self._rows = max(stretch.taps for stretch in self._walk.rows)
        self._vectors = ceil_div(product.channels, LANES)
        self._middle = max(self._walk.columns, key=lambda stretch: stretch.count)
        self._price = costs.FLOAT_TILE_PRICE / sum(stretch.count for stretch in self._walk.rows)
        reach = (PAIR_REACH - 4 * SHORT_ROW) // max(self._walk.pixel_step, 1) + 1
        # A depthwise tile holds a row's weights and one vector of input.
        most = REGISTERS - 1 - self._middle.taps if product.is_depthwise else reach
        counts = range(2, min(_MOST_PIXELS, most) + 1)
        self._counts = [count for count in counts if count % self._walk.pool[1] == 0]

    def in_the_middle(self) -> Tile | None:
        """The kernel tiles any stretch that is long enough, so those at the ends must not be."""
        walk, middle, product = self._walk, self._middle, self._product
        ends = max((one.count for one in walk.columns if one.taps != middle.taps), default=0)
        tiles = (
            Tile(
                pixels,
                walk.pixel_step,
                middle.taps * product.depth,
                product.tap_step,
                is_all=len(walk.columns) == 1 and middle.count % pixels == 0,
            )
            for pixels in self._counts
            if pixels > ends
        )
        tile = min(tiles, key=self.row_cycles, default=None)
        return tile if tile and self._pays(tile, [middle]) else None

    def whole_row(self) -> Tile | None:
        columns, depth = self._walk.columns, self._product.depth
        starts = [one.weights // self._value_bytes for one in columns]
        spans = tuple(
            range(start - min(starts), start - min(starts) + stretch.taps * depth)
            for start, stretch in zip(starts, columns, strict=True)
            for _ in range(stretch.count)
        )
        values = max(span.stop for span in spans)
        fits = len(columns) > 1 and len(spans) in self._counts and values <= SHORT_ROW
        if not fits or self._product.is_depthwise:
            return None
        first, taken = columns[0], len(spans[0])
        weights_skip = first.weights_skip - (values - taken) * self._value_bytes
        row = WholeRow(spans, len(columns), first.input_skip + 4 * taken, weights_skip)
        tile = Tile(len(spans), self._walk.pixel_step, values, row=row)
        return tile if self._pays(tile, columns) else None

    def _pays(self, tile: Tile, covered: Sequence[Stretch]) -> bool:
        saved = self._block_cycles(self._walk.columns) - self.row_cycles(tile)
        return saved - self._price > (1 - _WORTH_A_TILE) * self._block_cycles(covered)

    def _block_cycles(self, stretches: Sequence[Stretch]) -> int:
        each = 2 + (2 if self._product.is_depthwise else self._widening)  # Depthwise loads twice.
        start = costs.FLOAT_PIXEL + costs.FLOAT_ROW * self._rows + 5 * self._vectors
        tap = self._rows * self._product.depth * self._vectors * each
        return sum(stretch.count * (start + stretch.taps * tap) for stretch in stretches)

    def row_cycles(self, tile: Tile) -> int:
        products = sum(len(tile.span(pixel)) for pixel in range(tile.pixels))
        taps = costs.FLOAT_ROW + 2 * products + self._widening * tile.values
        cycles = self._vectors * (costs.FLOAT_TILE + 3 * tile.pixels + self._rows * taps)
        if tile.row:
            return cycles
        tiles = self._middle.count // tile.pixels
        covered = replace(self._middle, count=tiles * tile.pixels)
        return (
            tiles * cycles + self._block_cycles(self._walk.columns) - self._block_cycles([covered])
        )
