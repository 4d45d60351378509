"""Chooses how an int8 depthwise convolution walks its input.

A dot product can sum a whole window only if one channel's taps lie within 16 bytes. So for each
*tile* of the output, and each group of 8 channels, the input is first transposed into *planes*: a
narrow strip for each channel, padding included. A 3x3 window fits one vector in a strip up to 6
wide. The kernel then steps down the strip, making a *line* of outputs in each iteration.

Padding above and below a strip is not transposed: it is read from *gaps* between the planes, which
hold the zero point. Only a tile with padding beside its rows needs masks.

A plan may be *turned*, so that what it calls rows are the image's columns. Its strips then run
across the image, and the output need be only a few rows ahead of the input.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from helia_aot.air.budget import Budget
from helia_aot.air.window_geometry import Axis
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium import TARGET, costs
from helia_aot.targets.helium.linear.conv.conv_windows import even_sizes, overlapping_starts
from helia_aot.targets.helium.linear.requantize import GROUP
from helia_aot.targets.helium.reach import VECTOR_BYTES

LEAD_IN = 4  # Zeros before a group's weights, so that they can be loaded from up to this far back.
MOST_VECTORS = 16  # In one window.
_WIDEST_STRIP = 6
_MOST_HELD_WEIGHTS = 6


@dataclass(frozen=True)
class DepthwisePlan:
    rows: Axis
    columns: Axis
    line: tuple[int, int]  # Rows and columns of output in each iteration. One of them is 1.
    iterations: int
    is_turned: bool = False

    @property
    def input_steps(self) -> tuple[int, int]:
        """In pixels, to the plan's next row and column."""
        return (1, self.rows.length) if self.is_turned else (self.columns.length, 1)

    @property
    def output_steps(self) -> tuple[int, int]:
        return (1, self.rows.outputs) if self.is_turned else (self.columns.outputs, 1)

    @property
    def store_steps(self) -> tuple[int, int]:
        """In pixels of the output, to the next of a line and to the next line."""
        down, across = self.output_steps
        return across if self.line[1] > 1 else down, self.line[0] * down

    @property
    def output_extent(self) -> int:
        """The pixels from a tile's first output to its last."""
        down, across = self.output_steps
        return (self.tile_rows - 1) * down + (self.line[1] - 1) * across + 1

    @property
    def line_outputs(self) -> int:
        return self.line[0] * self.line[1]

    @property
    def tile_rows(self) -> int:
        return self.iterations * self.line[0]

    @cached_property
    def pitch(self) -> int:
        columns = self.columns
        needed = (self.line[1] - 1) * columns.stride + columns.span
        if self.line[1] < columns.outputs:
            return needed
        with_shared_border = max(columns.length + max(columns.pads), columns.span)
        return min(needed, with_shared_border)

    @cached_property
    def tap_offsets(self) -> np.ndarray:
        down = self.rows.dilation * self.pitch * np.arange(self.rows.taps)
        offsets = down[:, None] + self.columns.dilation * np.arange(self.columns.taps)
        return (offsets.T if self.is_turned else offsets).reshape(-1)

    @cached_property
    def vector_offsets(self) -> list[int]:
        offsets = [0]
        for tap in sorted(self.tap_offsets.tolist()):
            if tap >= offsets[-1] + VECTOR_BYTES:
                offsets.append(tap)
        return offsets

    @property
    def window_step(self) -> int:
        """From one window of a line to the next."""
        return self.columns.stride if self.line[1] > 1 else self.rows.stride * self.pitch

    @property
    def line_step(self) -> int:
        return self.line[0] * self.rows.stride * self.pitch

    @property
    def windows_per_load(self) -> int:
        """Two fit one load if the weights, loaded from further back, can serve the second."""
        fits = self.window_step <= min(LEAD_IN, VECTOR_BYTES - 1 - self.tap_offsets.max())
        return 2 if fits and self.line_outputs > 1 else 1

    @property
    def holds_weights(self) -> bool:
        return 2 * len(self.vector_offsets) * self.windows_per_load <= _MOST_HELD_WEIGHTS

    @cached_property
    def positions(self) -> int:
        last = (self.iterations - 1) * self.line_step + (self.line_outputs - 1) * self.window_step
        return last + int(self.tap_offsets.max()) + 1

    @property
    def gap(self) -> int:
        return VECTOR_BYTES if any(self.rows.pads) else 0

    def transposed(self, top: int) -> range:
        """The positions of the tiles that start at this output row, less those in the gaps."""
        first_row = top * self.rows.stride - self.rows.pads[0]
        start, end = -first_row * self.pitch, (self.rows.length - first_row) * self.pitch
        end = min(max(end, self.positions - self.gap, 1), self.positions)
        return range(min(max(start, 0), self.gap, end - 1), end)

    @cached_property
    def _tops(self) -> list[int]:
        return [*overlapping_starts(self.rows.outputs, self.tile_rows).tolist()]

    @cached_property
    def plane_vectors(self) -> int:
        return ceil_div(max(len(self.transposed(top)) for top in self._tops), VECTOR_BYTES)

    @property
    def plane_pitch(self) -> int:
        return VECTOR_BYTES * self.plane_vectors + self.gap

    @property
    def sums_bytes(self) -> int:
        return GROUP * 4 * self.iterations * self.line_outputs

    @property
    def scratch_bytes(self) -> int:
        return self.gap + GROUP * self.plane_pitch + self.sums_bytes

    def is_in_reach(self, pixel_words: int) -> bool:
        """Of the immediate offsets in the weights, and the 16-bit offsets in the input."""
        rows = min((self.tile_rows - 1) * self.rows.stride + self.rows.span, self.rows.length)
        down, across = self.input_steps
        words = ((rows - 1) * down + self.pitch * across) * pixel_words
        return len(self.vector_offsets) <= MOST_VECTORS and words < 2**16

    def tile_corners(self) -> list[tuple[int, int]]:
        """Each tile's first output row and column."""
        lefts = overlapping_starts(self.columns.outputs, self.line[1]).tolist()
        corners = [*product(self._tops, lefts)]
        return sorted(corners, key=lambda corner: corner[::-1]) if self.is_turned else corners

    def source_pixels(self, top: int, left: int) -> tuple[np.ndarray, np.ndarray]:
        """For each byte of a tile's planes: an input pixel, and whether it is really wanted."""
        transposed = self.transposed(top)
        position = transposed.start + np.arange(self.plane_vectors * VECTOR_BYTES)
        y, x = np.divmod(position, self.pitch)
        y += top * self.rows.stride - self.rows.pads[0]
        x += left * self.columns.stride - self.columns.pads[0]
        inside = (y >= 0) & (y < self.rows.length) & (x >= 0) & (x < self.columns.length)
        inside &= position < transposed.stop
        pixel = y * self.input_steps[0] + x * self.input_steps[1]
        return np.where(inside, pixel, pixel[inside].min() if inside.any() else 0), inside

    @property
    def tiles(self) -> tuple[int, int]:
        """How many there are down and across."""
        bands = ceil_div(self.rows.outputs, self.tile_rows)
        return bands, ceil_div(self.columns.outputs, self.line[1])

    def cycles(self, groups: int) -> int:
        vectors, outputs = len(self.vector_offsets), self.line_outputs
        loads = ceil_div(outputs, self.windows_per_load) + outputs * (not self.holds_weights)
        per_line = max(4 * vectors * outputs, 4 * vectors * loads + outputs, 6)
        per_group = costs.PLANES_START + costs.PLANES_VECTOR * self.plane_vectors
        per_group += self.iterations * (4 * per_line + costs.PLANES_OUTPUT * outputs)
        bands, strips = self.tiles
        masked_vectors = min(strips, sum(map(bool, self.columns.pads))) * self.plane_vectors
        return bands * groups * (strips * per_group + costs.PLANES_MASK * masked_vectors)

    def flash(self, groups: int) -> int:
        (bands, strips), vectors = self.tiles, len(self.vector_offsets)
        tables = min(bands, 3) * min(strips, 3) * self.plane_vectors * costs.PLANES_TABLE
        flash = tables + 12 * bands * strips + groups * GROUP * VECTOR_BYTES * vectors
        return flash + self.line_outputs * (costs.PLANES_OUTPUT_CODE + 32 * vectors)

    def cost(self, groups: int, budget: Budget) -> float:
        # A later strip still needs the input, so the output runs a whole tile ahead of it.
        lead = self.output_extent * groups * GROUP if self.tiles[1] > 1 else 0
        return budget.price(self.cycles(groups), self.flash(groups), self.scratch_bytes, lead)


@cache
def plan_depthwise(rows: Axis, columns: Axis, pixel_words: int, budget: Budget) -> DepthwisePlan:
    groups = ceil_div(pixel_words, 2)
    plans = [*_plans(rows, columns, is_turned=False), *_plans(columns, rows, is_turned=True)]
    return min(
        plans, key=lambda plan: (not plan.is_in_reach(pixel_words), plan.cost(groups, budget))
    )


def _plans(rows: Axis, columns: Axis, is_turned: bool) -> Iterator[DepthwisePlan]:
    lines = [(1, width) for width in range(1, min(columns.outputs, _WIDEST_STRIP) + 1)]
    lines += [(height, 1) for height in range(2, min(rows.outputs, 5) + 1) if columns.outputs == 1]
    most = TARGET.costs.most_scratch // (6 * GROUP)  # Outputs: each takes a sum, and some plane.
    for line in lines:
        for iterations in even_sizes(ceil_div(rows.outputs, line[0]), most // math.prod(line) + 1):
            if iterations * line[0] <= rows.outputs:
                yield DepthwisePlan(rows, columns, line, iterations, is_turned)
