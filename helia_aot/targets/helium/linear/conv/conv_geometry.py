"""An int8 convolution as its kernel sees it: windows of bytes, at even steps through the input."""

from dataclasses import dataclass

from helia_aot.air.budget import Budget
from helia_aot.air.options import Pair
from helia_aot.air.window_geometry import Axis
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium.linear.requantize import RequantizeForm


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

    @property
    def pairs(self) -> int:
        """Of the channels that one window makes."""
        return self.folds * ceil_div(self.channels, 2)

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
