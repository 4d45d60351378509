"""An int8 convolution as its kernel sees it: windows of bytes, at even steps through the input."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from helia_aot.air.budget import Budget
from helia_aot.air.options import Pair
from helia_aot.air.window_geometry import Axis
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium.linear.conv.conv_ribbons import Ribbons
from helia_aot.targets.helium.linear.requantize import RequantizeForm
from helia_aot.targets.helium.reach import VECTOR_BYTES, WORD


@dataclass(frozen=True)
class ConvGeometry:
    run_starts: tuple[int, ...]  # The window, as runs of adjacent bytes.
    run_length: int
    images: Pair  # (count, step), like the next two, which count outputs after pooling.
    lines: Pair
    columns: Pair
    pool: Pair
    channels: int
    budget: Budget
    form: RequantizeForm  # Of sums that start from their biases.
    # The lines and columns that pools cover beyond the edges, half of them (rounded down) in front.
    overhang: Pair = (0, 0)
    folds: int = 1  # Pixels of one pool that each window makes, besides those in `pool`.
    largest_bias: int = 0  # In magnitude.
    clipped: tuple[Axis, Axis] | None = None  # The axes, if the input is stored without padding.
    ribbons: Ribbons | None = None  # If the windows lie in those, rather than in the input.

    @property
    def pairs(self) -> int:
        """Of the channels that one window makes."""
        return self.folds * ceil_div(self.channels, 2)

    @property
    def is_aligned(self) -> bool:
        """Whether every run of every window starts on a word boundary."""
        walk = zip((self.images, self.lines, self.columns), (1, *self.pool), strict=True)
        steps = [step for (count, step), pool in walk if count * pool > 1]
        return not any(offset % WORD for offset in (*self.run_starts, *steps))

    @cached_property
    def vector_offsets(self) -> tuple[int, ...]:
        """Of the vectors that cover a window, run by run."""
        in_run = range(0, self.run_length, VECTOR_BYTES)
        return tuple(start + offset for start in self.run_starts for offset in in_run)

    def in_vectors(self, rows: np.ndarray) -> np.ndarray:
        """Each channel's weights for those vectors, as [channel, vector, 16]."""
        runs = rows.reshape(len(rows), -1, self.run_length)
        runs = np.pad(runs, ((0, 0), (0, 0), (0, -self.run_length % VECTOR_BYTES)))
        return runs.reshape(len(rows), -1, VECTOR_BYTES)

    def source(self, pixel: int) -> int:
        """Where the window of one of the first image's pixels starts, if there is no pool."""
        line, column = divmod(pixel, self.columns[0])
        return line * self.lines[1] + column * self.columns[1]

    @property
    def tap_steps(self) -> Pair:
        """From one tap to the next below it and beside it. Only a clipped window needs them."""
        if not self.clipped:
            return 0, 0
        return self.lines[1] // self.clipped[0].stride, self.columns[1] // self.clipped[1].stride

    def cut(self, axis: int, pixel: int) -> Pair:
        """How many of a pixel's taps along an axis are skipped, before the image and after it."""
        if not self.clipped:
            return 0, 0
        along = self.clipped[axis]
        start = pixel * along.stride - along.pads[0]
        return max(-start, 0), max(start + along.taps - along.length, 0)

    @property
    def sums_pitch(self) -> int:
        return 8 * self.pairs
