"""Where a convolution's windows lie in its input, and how they are laid out in a strip."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from helia_aot.air.options import Pair
from helia_aot.aot.operators.linear.weighted import Convolution
from helia_aot.arithmetic import least_from_each

NO_VALUE = -1  # A place in a strip that holds junk. Its weights are zero.


class Span(NamedTuple):
    """Things that are evenly spaced in the input."""

    size: int
    step: int = 0  # In bytes.

    @property
    def offsets(self) -> np.ndarray:
        return self.step * np.arange(self.size)


ONE = Span(1)


class Border(NamedTuple):
    """Padding that the input does not hold, so that it is made as windows are gathered."""

    top: int  # In bytes, as are all of these.
    left: int
    row_bytes: int
    image_bytes: int


@dataclass(frozen=True)
class Geometry:
    """A convolution's windows. Lines and columns count its pixels before any pool."""

    images: Span
    lines: Span
    columns: Span
    taps_across: Span  # From line to line.
    taps_along: Span  # From column to column.
    depth: int
    pool: Pair  # Lines and columns. The last pool in either direction may be cut short.
    turned: bool = False  # Its columns are the image's rows.
    border: Border | None = None

    @classmethod
    def of(cls, layer: Convolution) -> Self:
        batch, height, width, depth = layer.node.input().shape
        pool, outputs = layer.node.epilogue.pool, layer.node.output.shape[1:3]
        pixels, taps = [], []
        for axis, step, size, count in zip(
            layer.axes, (width * depth, depth), pool, outputs, strict=True
        ):
            pixels.append(Span(min(axis.outputs, count * size), axis.stride * step))
            taps.append(Span(axis.taps, axis.dilation * step))
        images = Span(batch, height * width * depth)
        geometry = cls(images, pixels[0], pixels[1], taps[0], taps[1], depth, pool)
        if not layer.is_padded or layer.node.options.shares_border:
            return geometry._with_long_lines()
        top, left = (axis.pads[0] for axis in layer.axes)
        border = Border(top * width * depth, left * depth, width * depth, images.step)
        return replace(geometry, border=border)

    def first_reads(self, lines: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where the windows at these offsets start to read, as [image, line, column]."""
        if self.border:
            lines = np.maximum(lines - self.border.top, 0)
            columns = np.maximum(columns - self.border.left, 0)
        return np.add.outer(np.add.outer(self.images.offsets, lines), columns)

    def _with_long_lines(self) -> Self:
        """Each line has a cost of its own, so a few long ones are best."""
        lines, columns = self.lines, self.columns
        if columns.size == 1 and lines.size > 1:
            taps, pool = (self.taps_along, self.taps_across), self.pool[::-1]
            return type(self)(self.images, ONE, lines, *taps, self.depth, pool, turned=True)
        pools_stay_whole = self.pool[0] == 1 and not columns.size % self.pool[1]
        if pools_stay_whole and lines.step == columns.size * columns.step:
            whole = Span(lines.size * columns.size, columns.step)
            return replace(self, lines=ONE, columns=whole)
        return self

    @property
    def window(self) -> np.ndarray:
        """The offset under each of a channel's weights, as [tap along, tap across, depth]."""
        taps = np.add.outer(self.taps_along.offsets, self.taps_across.offsets)
        return np.add.outer(taps, np.arange(self.depth))

    @property
    def weight_indices(self) -> np.ndarray:
        """Where in a channel's weights each element of `window` finds its own."""
        along, across, depth = self.window.shape
        indices = np.arange(along * across * depth)
        if self.turned:
            return indices.reshape(along, across, depth)
        return indices.reshape(across, along, depth).swapaxes(0, 1)


@dataclass(frozen=True)
class Unit:
    """What a gathering routine copies in each round: runs of adjacent bytes of the input."""

    starts: tuple[int, ...]
    length: int
    step: int  # From one unit to the next in the input.
    values: int  # In the strip. Any beyond the runs are junk.
    by_words: bool  # The whole words of all runs come first, and then their other bytes.
    by_pairs: bool = False  # Each run is a whole number of pairs, so an odd one ends in junk.

    @classmethod
    def covering(cls, offsets: np.ndarray, step: int, multiple: int, by_words: bool) -> Self:
        """The unit with the longest runs that has room for a whole `multiple` of values."""
        offsets = np.sort(offsets, axis=None)
        ends = np.flatnonzero(np.diff(offsets, append=-1) != 1) + 1
        length = int(np.gcd.reduce(ends))
        values = len(offsets) + -len(offsets) % multiple
        return cls(tuple(offsets[::length].tolist()), length, step, values, by_words)

    def in_pairs(self) -> Self:
        values = len(self.starts) * (self.length + self.length % 2)
        return replace(self, values=values, by_words=False, by_pairs=True)

    @property
    def even_runs(self) -> Span | None:
        """The runs, if they are evenly spaced."""
        pitches = {*np.diff(self.starts).tolist()}
        return Span(len(self.starts), *pitches) if len(pitches) < 2 else None

    @property
    def has_aligned_runs(self) -> bool:
        return not any(start % 4 for start in self.starts)

    @property
    def run_words(self) -> int:
        return self.length // 4 if self.by_words else 0

    @property
    def words(self) -> list[int]:
        """The offset of each word that is loaded whole."""
        return [start + 4 * word for start in self.starts for word in range(self.run_words)]

    @property
    def loose_bytes(self) -> list[int]:
        rest = range(4 * self.run_words, self.length)
        return [start + byte for start in self.starts for byte in rest]

    @property
    def sources(self) -> np.ndarray:
        """The offset behind each value in the strip. A word's even bytes come before its odd."""
        if self.by_pairs:
            runs = np.add.outer(self.starts, np.arange(self.length))
            return np.pad(runs, ((0, 0), (0, self.length % 2)), constant_values=NO_VALUE).ravel()
        offsets = [word + byte for word in self.words for byte in (0, 2, 1, 3)] + self.loose_bytes
        return np.array(offsets + [NO_VALUE] * (self.values - len(offsets)))


def largest_lead(first_reads: np.ndarray, write_ends: np.ndarray) -> int | None:
    """How far above its input an output may start, or None if there is no limit.

    Each chunk is read and then written, and must end below all that the later chunks read.
    """
    still_to_read = least_from_each(first_reads)
    room = still_to_read[1:] - write_ends[:-1]
    return int(room.min()) if room.size else None
