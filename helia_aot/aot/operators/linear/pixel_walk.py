"""The order in which the float and 16-bit kernels visit their output, a pixel at a time.

Along each axis, neighbours whose windows have the same taps inside the input make a *stretch*.
Taps in the padding are left out, so no padded copy is needed. The batches of a matrix product are
stretches of rows, each with weights of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby
from typing import Any

import numpy as np

from helia_aot.air.enums import Padding
from helia_aot.air.graph import Tensor
from helia_aot.air.options import Pair
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.base import Overlap
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.linear.weighted import Convolution, WeightedLayer
from helia_aot.arithmetic import ceil_div, least_from_each

POINT = Axis(1, 1, 1, 1, Padding.VALID)


@dataclass(frozen=True)
class Stretch:
    """Offsets are in bytes."""

    count: int
    input: int = 0  # Of the first tap of the first window.
    weights: int = 0
    taps: int = 1
    input_skip: int = 0  # From the end of one row of taps to the start of the next.
    weights_skip: int = 0


STRETCH = Descriptor(
    "stretch",
    "Neighbours whose windows have the same taps.",
    **{f.name: "int32_t" for f in fields(Stretch)},
)
WALK = Descriptor(
    "pixel_walk",
    output="uint8_t *",
    weights="const uint8_t *",
    input="const uint8_t *",
    rows=STRETCH.pointer("A count of 0 ends them. NULL if there is one pixel, with one tap."),
    columns=STRETCH.pointer(),
    row_step="int32_t",
    pixel_step="int32_t",
)


@dataclass(frozen=True)
class PixelWalk:
    rows: Sequence[Stretch]
    columns: Sequence[Stretch]
    row_step: int  # In bytes of input, like the next.
    pixel_step: int
    pixel_bytes: int  # Of output.
    pool: Pair = (1, 1)  # This many pixels share one place in the output.

    @property
    def is_lone(self) -> bool:
        """One pixel with one tap needs no tables."""
        return [*self.rows, *self.columns] == [Stretch(1), Stretch(1)]

    def form(self) -> dict[str, Any]:
        """What the code of pixel_walk.S.j2 and pixel_walk.c.j2 depends on."""
        pooled = self.pool != (1, 1)
        columns, left_over = divmod(sum(stretch.count for stretch in self.columns), self.pool[1])
        columns += left_over > 0
        return {
            "lone": self.is_lone,
            "pixel_bytes": self.pixel_bytes,
            "pool": self.pool if pooled else None,
            "ragged": left_over > 0,  # A row ends inside a pool.
            "pooled_row_bytes": columns * self.pixel_bytes if pooled else None,
        }

    def fields(self, source: Tensor, weights: Tensor | np.ndarray, output: Tensor) -> dict:
        """A `<prefix>_pixel_walk_t`."""
        operands = {"output": output, "weights": weights, "input": source}
        if self.is_lone:
            return operands
        tables = {
            name: STRETCH.table(map(vars, stretches), ends_in_zero=True)
            for name, stretches in (("rows", self.rows), ("columns", self.columns))
        }
        return operands | tables | {"row_step": self.row_step, "pixel_step": self.pixel_step}

    def overlap(self, tile: int = 1) -> Overlap:
        """A pixel must end below all that it, the later pixels and the rest of its tile read.

        A stretch of columns is made `tile` pixels at a time, from its first whole pool onwards.
        """
        rows, columns = _starts(self.rows, self.row_step), _starts(self.columns, self.pixel_step)
        end = 0
        for stretch in self.columns:
            first, end = ceil_div(end, self.pool[1]) * self.pool[1], end + stretch.count
            for start in range(first, end - tile + 1, tile):
                columns[start : start + tile] = columns[start]
        reads = np.add.outer(rows, columns).reshape(-1)
        places = np.add.outer(
            np.arange(len(rows)) // self.pool[0] * ceil_div(len(columns), self.pool[1]),
            np.arange(len(columns)) // self.pool[1],
        )
        lowest_read = least_from_each(reads)
        return Overlap(at_most=int((lowest_read - (places.ravel() + 1) * self.pixel_bytes).min()))


@dataclass(frozen=True)
class Geometry:
    """A layer as a window over images. A dense layer's rows are the pixels of one line."""

    images: int
    rows: Axis
    columns: Axis
    depth: int
    pool: Pair = (1, 1)
    outputs: Pair | None = None  # Rows and columns after pooling.

    @classmethod
    def of(cls, layer: WeightedLayer, pool: Pair = (1, 1)) -> "Geometry":
        source = layer.node.input()
        if not isinstance(layer, Convolution):
            depth = layer.weights.shape[1]
            return cls(1, POINT, replace(POINT, length=source.size // depth), depth)
        (images, _, width, depth), (rows, columns) = source.shape, layer.axes
        _, lines, pixels, _ = layer.node.output.shape
        whole_lines = columns.taps == columns.span == width and columns.outputs == 1
        if whole_lines and not any(columns.pads) and (width == 1 or layer.groups == 1):
            # Longer runs of input.
            return cls(images, POINT, rows, width * depth, pool[::-1], (pixels, lines))
        return cls(images, rows, columns, depth, pool, (lines, pixels))

    def with_rows_joined(self) -> "Geometry":
        """If each pixel of output has one pixel of input to itself, all make one line."""
        is_pointwise = all(a.taps == a.stride == 1 for a in (self.rows, self.columns))
        if not is_pointwise or any(self.rows.pads + self.columns.pads) or self.pool != (1, 1):
            return self
        pixels = self.images * self.rows.length * self.columns.length
        return Geometry(1, POINT, replace(POINT, length=pixels), self.depth)

    @property
    def has_gaps(self) -> bool:
        """Whether the taps of a row are not adjacent."""
        return self.columns.taps > 1 and self.columns.dilation > 1

    def tap_offsets(self) -> np.ndarray:
        """[row, column]: how many values each tap lies after the first."""
        rows, columns = (axis.dilation * np.arange(axis.taps) for axis in (self.rows, self.columns))
        return self.depth * np.add.outer(self.columns.length * rows, columns)

    def walk(self, value_bytes: int, tap_bytes: int, pixel_bytes: int) -> PixelWalk:
        """`tap_bytes` is the size of one tap's weights, or 0 if no tap is ever left out."""
        rows, columns, pixel = self.rows, self.columns, self.depth * value_bytes
        line = columns.length * pixel
        lines, pixels = self.outputs or (rows.outputs, columns.outputs)
        down = _stretches(rows, lines * self.pool[0], line, columns.taps * tap_bytes)
        tap_step = pixel * columns.dilation if self.has_gaps else pixel
        across = _stretches(columns, pixels * self.pool[1], pixel, tap_bytes)
        if rows.taps > 1:
            across = [
                replace(
                    stretch,
                    input_skip=rows.dilation * line - stretch.taps * tap_step,
                    weights_skip=(columns.taps - stretch.taps) * tap_bytes,
                )
                for stretch in across
            ]
        down = [
            replace(stretch, input=stretch.input + image * rows.length * line)
            for image in range(self.images)
            for stretch in down
        ]
        steps = rows.stride * line, columns.stride * pixel
        return PixelWalk(down, across, *steps, pixel_bytes, self.pool)


def _stretches(axis: Axis, wanted: int, input_bytes: int, weights_bytes: int) -> list[Stretch]:
    def taps_inside(start: int) -> range:
        before, room = -start, axis.length - start
        return range(
            max(0, ceil_div(before, axis.dilation)), min(axis.taps, ceil_div(room, axis.dilation))
        )

    starts = (i * axis.stride - axis.pads[0] for i in range(min(axis.outputs, wanted)))
    stretches = []
    for taps, group in groupby(starts, taps_inside):
        first, *others = group
        source = (first + taps.start * axis.dilation) * input_bytes
        stretches.append(Stretch(1 + len(others), source, taps.start * weights_bytes, len(taps)))
    return stretches


def _starts(stretches: Sequence[Stretch], step: int) -> np.ndarray:
    return np.concatenate([s.input + step * np.arange(s.count) for s in stretches])
