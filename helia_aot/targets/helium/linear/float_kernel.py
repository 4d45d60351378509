"""Chooses the form of the float kernel, which serves convolutions and matrix products alike.

Channels lie in the lanes, and weights are stored as [tap, depth, channel]. A *block* of channels
stays in registers while each input value multiplies a row of weights, so no sum crosses lanes and
each one is made in the reference's order.
"""

from dataclasses import dataclass

import numpy as np

from helia_aot.air.enums import Activation
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.linear.pixel_walk import WALK, PixelWalk
from helia_aot.arithmetic import ceil_div
from helia_aot.fixed_point import ACTIVATION_BOUNDS

LANES = 4
_MOST_UNROLLED = 80  # Multiply-adds, of 8 bytes each, spent on writing out short rows of taps.
_SHORT_ROW = 12  # Values. Longer rows hide the cost of starting their loop.

WEIGHTED_F32 = KernelHelper("weighted_f32").taking(
    walk=WALK.field("Its weights are [tap, depth, channel]."),
    steps="int32_t: A tap's depth, over the number of values that the kernel takes at once.",
    bias="const float *",
    scales="const float *: Of int8 weights.",
)


@dataclass(frozen=True)
class Storage:
    """How weights of one type reach the 32-bit lanes."""

    size: int
    load: str


_STORAGE = {
    "float32": Storage(4, "vldrw.u32"),
    "float16": Storage(2, "vldrh.u32"),
    "int8": Storage(1, "vldrb.s32"),
}


@dataclass(frozen=True)
class Block:
    """`count` blocks of one size, which end before the channel `end`."""

    channels: int
    count: int
    end: int

    @property
    def vectors(self) -> int:
        return ceil_div(self.channels, LANES)


@dataclass(frozen=True)
class FloatProduct:
    walk: PixelWalk
    weights: Tensor | np.ndarray
    bias: np.ndarray
    depth: int  # Input values under each tap, for one channel.
    activation: Activation = Activation.NONE
    scales: np.ndarray | None = None  # Of int8 weights.
    tap_step: int = 0  # In bytes, if the values of a row of taps are not one run.
    is_tall: bool = False  # The window has more than one row.
    is_depthwise: bool = False
    sums_across: bool = False  # A lone channel: its depth lies in the lanes instead.

    def call(self, source: Tensor, output: Tensor) -> KernelCall:
        channels, stored = len(self.bias), str(self.weights.dtype)
        blocks = _blocks(channels, 6 if self.is_depthwise else 7)
        bounds = ACTIVATION_BOUNDS[self.activation]
        low, high = (bound if np.isfinite(bound) else None for bound in bounds)
        # ldrd brings two values at the price of one.
        unroll = 2 if self.depth % 2 == 0 and not self.sums_across else 1
        most = max(block.vectors for block in blocks) + self.is_depthwise
        helper = WEIGHTED_F32.specialised(
            f"c{channels}",
            walk=self.walk.form(),
            channels=channels,
            blocks=blocks,
            stored=stored,
            storage=_STORAGE[stored],
            depthwise=self.is_depthwise,
            across=self.sums_across,
            tall=self.is_tall,
            tap_step=self.tap_step,
            unroll=unroll,
            short_rows=self._short_rows(blocks),
            low=low,
            high=high,
            saved=f"d8-d{2 * most + 1}" if most > 3 else None,
        )
        fields = {
            "walk": self.walk.fields(source, self.weights, output),
            "steps": self.depth // unroll,
            "bias": self.bias,
            "scales": self.scales,
        }
        return KernelCall(helper, fields)

    def _short_rows(self, blocks: list[Block]) -> dict[int, int]:
        """For each number of taps that a row may have, the values to write out in line."""
        commonest_first = sorted(self.walk.columns, key=lambda stretch: -stretch.count)
        rows = {stretch.taps: stretch.taps * self.depth for stretch in commonest_first}
        short = (
            self.is_tall
            and not self.sums_across
            and (self.is_depthwise or not self.tap_step)
            and max(rows.values()) <= _SHORT_ROW
            and sum(rows.values()) * sum(block.vectors for block in blocks) <= _MOST_UNROLLED
        )
        return rows if short else {}


def _blocks(channels: int, most_vectors: int) -> list[Block]:
    """Equal blocks of four vectors or more if they fit, or else a smaller one at the end."""
    vectors = ceil_div(channels, LANES)
    balanced = ceil_div(vectors, ceil_div(vectors, most_vectors))
    exact = (size for size in range(most_vectors, 3, -1) if channels % (LANES * size) == 0)
    size = LANES * next(exact, balanced)
    count, rest = divmod(channels, size)
    blocks = Block(size, count, count * size), Block(rest, 1, channels)
    return [block for block in blocks if block.channels and block.count]
