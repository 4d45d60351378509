"""Cuts a depthwise layer into tiles, which its kernel takes one channel at a time.

The kernel copies a channel of a tile to a *plane* in its scratch, with the padding round it. There
neighbouring taps are adjacent, and one filter serves every output, so its constants load once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from helia_aot.air.options import Pair
from helia_aot.air.window_geometry import Axis
from helia_aot.arithmetic import align_up, even_share


class Span(NamedTuple):
    """Some of the outputs along an axis, and the inputs that they read."""

    first_output: int
    outputs: int
    first_input: int
    inputs: int
    padding_before: int
    extent: int  # With the padding on both sides.


@dataclass(frozen=True)
class Strip:
    """What the code depends on: everything but a tile's place and height."""

    taps: Pair
    stride: Pair
    dilation: Pair
    padding_before: int  # In columns, like the next three.
    inputs: int
    pitch: int
    outputs: int
    depth: int  # Of the input.
    channels: int
    input_line: int  # In bytes, like the next.
    output_line: int
    is_padded: bool

    @property
    def multiplier(self) -> int:
        return self.channels // self.depth

    def position(self, output: int, tap: Pair) -> int:
        """Where a tap of one of a row's outputs lies in the plane, from the row's first tap."""
        row, column = (index * step for index, step in zip(tap, self.dilation, strict=True))
        return row * self.pitch + output * self.stride[1] + column


@dataclass(frozen=True)
class Tile:
    strip: Strip
    rows: Span
    first_input: int  # In bytes, like the next.
    first_output: int

    @property
    def plane_values(self) -> int:
        return self.rows.extent * self.strip.pitch

    @property
    def output_end(self) -> int:
        strip, last_row = self.strip, self.rows.outputs - 1
        return self.first_output + last_row * strip.output_line + strip.outputs * strip.channels


def plan_tiles(
    images: int, rows: Axis, columns: Axis, depth: int, channels: int, most_values: int
) -> list[Tile]:
    """An image is cut into bands, and a signal into lengths, whose planes hold `most_values`."""
    if columns.length == columns.outputs == columns.taps == 1:
        rows, columns = columns, rows
    is_signal = rows.outputs == 1
    across = [*_spans(columns, most_values // rows.span if is_signal else None)]
    down = [*_spans(rows, most_values // across[0].extent)]
    input_line, output_line = columns.length * depth, columns.outputs * channels

    def tile(image: int, band: Span, part: Span) -> Tile:
        strip = Strip(
            (rows.taps, columns.taps),
            (rows.stride, columns.stride),
            (rows.dilation, columns.dilation),
            part.padding_before,
            part.inputs,
            align_up(part.extent, 2),
            part.outputs,
            depth,
            channels,
            input_line,
            output_line,
            is_padded=any(rows.pads) or part.inputs < part.extent,
        )
        source = (image * rows.length + band.first_input) * input_line + part.first_input * depth
        target = (image * rows.outputs + band.first_output) * output_line
        return Tile(strip, band, source, target + part.first_output * channels)

    return [tile(image, band, part) for image in range(images) for band in down for part in across]


def _spans(axis: Axis, longest: int | None) -> Iterator[Span]:
    """Cuts an axis evenly. A span is at least twice its window, so little is gathered in vain."""
    size = axis.outputs
    if longest is not None:
        most = (max(longest, 2 * axis.span - 1) - axis.span) // axis.stride + 1
        size = even_share(axis.outputs, most)
    for first in range(0, axis.outputs, size):
        outputs = min(size, axis.outputs - first)
        start, extent = first * axis.stride - axis.pads[0], (outputs - 1) * axis.stride + axis.span
        inside = range(max(start, 0), min(start + extent, axis.length))
        yield Span(first, outputs, inside.start, len(inside), inside.start - start, extent)
