"""Where a convolution puts its results for the depthwise layer that is fused after it.

A dot product can sum a whole window only if one channel's taps lie within 16 bytes. So each channel
has a *plane*. A narrow image lies in it row by row, with the padding between the rows. A wider one
is cut into *strips* of four columns, so that a vector is a patch of 4 x 4 pixels.

Requantising 4 pixels of 4 channels leaves a word for each channel, a *quad*, which one scatter puts
in its place. A *block* is the quads that one turn of that loop makes.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from helia_aot.air.window_geometry import Axis
from helia_aot.arithmetic import Whole, align_up, ceil_div
from helia_aot.targets.helium.reach import VECTOR_BYTES

QUAD = 4
_MOST_QUADS = 6  # In a block.
_LEAST_RATIO = 1.2  # From one size that a plan tries to the next.
_MOST_STRIP_SPAN = 3  # A wider window could cross two edges of a patch at once.


@dataclass(frozen=True)
class Quad:
    strip: int
    offset: int  # In the strip, from the block's first row.
    pixels: tuple[int | None, ...]  # Counted from the block's first. None is padding.


@dataclass(frozen=True)
class Planes:
    """A *position* is an offset in a strip, from the start of the image's first row."""

    rows: Axis
    columns: Axis
    block_pixels: int  # Whole rows, or an even share of one.
    has_strips: bool = False
    indent: int = 0  # Columns of padding at the start of the first strip.

    @property
    def pixels(self) -> int:
        return self.rows.length * self.columns.length

    @property
    def pitch(self) -> int:
        """Neighbouring rows share their padding, as long as no two taps then share a lane."""
        columns = self.columns
        return QUAD if self.has_strips else max(columns.length + max(columns.pads), columns.span)

    @property
    def strips(self) -> int:
        return ceil_div(self.indent + self.columns.length, QUAD) if self.has_strips else 1

    @cached_property
    def taps(self) -> tuple[tuple[int, int], ...]:
        """Each one's offset down and across. Their sum is its lane, if the window starts at 0."""
        rows, columns = self.rows, self.columns
        down = range(0, rows.span * self.pitch, rows.dilation * self.pitch)
        return tuple(product(down, range(0, columns.span, columns.dilation)))

    @property
    def spare_lanes(self) -> int:
        """By how many a window may start later."""
        return VECTOR_BYTES - 1 - sum(self.taps[-1])

    @cached_property
    def quads(self) -> list[Quad]:
        """Of one block."""
        rows, width = divmod(self.block_pixels, self.columns.length)
        rows, width = rows or 1, width or self.columns.length
        stored = align_up(self.indent + width, QUAD) if self.has_strips else self.pitch
        columns = range(-self.indent, stored - self.indent)
        pixels = [y * width + x if 0 <= x < width else None for y in range(rows) for x in columns]
        quads = []
        for at in range(0, len(pixels), QUAD):
            row, column = divmod(at, stored)
            place = (column // QUAD, row * QUAD) if self.has_strips else (0, at)
            quads.append(Quad(*place, tuple(pixels[at : at + QUAD])))
        return quads

    def block_start(self, pixel: Whole) -> tuple[Whole, Whole]:
        """The strip and the position of the block that starts at this pixel."""
        row, column = divmod(pixel, self.columns.length)
        return column // QUAD, row * self.pitch

    def end_of_blocks(self, pixels: Whole) -> Whole:
        """The position up to which the blocks of so many pixels write."""
        written = ceil_div(pixels, self.block_pixels) * self.block_pixels
        return ceil_div(written, self.columns.length) * self.pitch

    def window_start(self, output_row: Whole) -> Whole:
        """The first position that this row of the output reads."""
        row = output_row * self.rows.stride - self.rows.pads[0]
        return row * self.pitch - (0 if self.has_strips else self.columns.pads[0])

    @cached_property
    def fill_bytes(self) -> int:
        """Of padding above the image, and again below it."""
        return align_up(max(-self.window_start(0), self.rows.pads[1] * self.pitch, 1), QUAD)


def well_apart(sizes: Iterable[int]) -> list[int]:
    """Some of these rising sizes. One that is close to the last would hardly change a plan."""
    kept: list[int] = []
    for size in sizes:
        kept += [size] if not kept or size >= kept[-1] * _LEAST_RATIO else []
    return kept


def fits_strips(rows: Axis, columns: Axis) -> bool:
    return columns.length >= QUAD and columns.span <= _MOST_STRIP_SPAN and rows.span <= QUAD


def planes_for(rows: Axis, columns: Axis) -> Iterator[Planes]:
    width, row_by_row = columns.length, Planes(rows, columns, columns.length)
    kinds = [row_by_row] if row_by_row.spare_lanes >= 0 else []
    if fits_strips(rows, columns):
        kinds += [Planes(rows, columns, width, True, n) for n in sorted({0, columns.pads[0]})]
    most_pixels = QUAD * _MOST_QUADS
    for planes in kinds:
        least = width * QUAD // math.gcd(planes.pitch, QUAD)
        sizes = [*range(least, most_pixels + 1, least)]
        if planes.has_strips and not planes.indent:
            sizes += [n for n in range(QUAD, min(width, most_pixels + 1), QUAD) if width % n == 0]
        blocks = (replace(planes, block_pixels=size) for size in sizes)
        yield from (block for block in blocks if len(block.quads) <= _MOST_QUADS)
