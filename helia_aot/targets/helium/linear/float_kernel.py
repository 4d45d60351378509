"""Chooses the form of the float kernel, which serves convolutions and matrix products alike.

Channels lie in the lanes, and weights are stored as [tap, depth, channel]. A *block* of channels
stays in registers while each input value multiplies a row of weights, so no sum crosses lanes and
each one is made in the reference's order.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from helia_aot.arithmetic import ceil_div
from helia_aot.targets.portable.linear.float_layers import FloatKernel

LANES = 4
_MOST_UNROLLED = 80  # Multiply-adds, of 8 bytes each, spent on writing out short rows of taps.
_SHORT_ROW = 12  # Values. Longer rows hide the cost of starting their loop.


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


class LaneKernel(FloatKernel):
    def variant(self) -> dict[str, Any]:
        product = self.product
        blocks = _blocks(product.channels, 6 if product.is_depthwise else 7)
        most = max(block.vectors for block in blocks) + product.is_depthwise
        return {
            # ldrd brings two values at the price of one.
            "unroll": 2 if product.depth % 2 == 0 and not self._sums_across else 1,
            "skips_zeros": False,
            "blocks": blocks,
            "storage": _STORAGE[str(product.weights.dtype)],
            "across": self._sums_across,
            "short_rows": self._short_rows(blocks),
            "saved": f"d8-d{2 * most + 1}" if most > 3 else None,
        }

    @property
    def _sums_across(self) -> bool:
        """A lone channel has its depth in the lanes instead.

        A convolution's taps must be whole vectors, so that each value always has one lane.
        """
        weights = self.product.weights
        if not isinstance(weights, np.ndarray) or self.product.channels > 1:
            return False
        depth = weights.shape[-2]
        return depth >= 2 * LANES and (weights.ndim == 2 or depth % LANES == 0)

    def _short_rows(self, blocks: list[Block]) -> dict[int, int]:
        """For each number of taps that a row may have, the values to write out in line."""
        product = self.product
        commonest_first = sorted(product.walk.columns, key=lambda stretch: -stretch.count)
        rows = {stretch.taps: stretch.taps * product.depth for stretch in commonest_first}
        short = (
            product.is_tall
            and not self._sums_across
            and (product.is_depthwise or not product.tap_step)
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
