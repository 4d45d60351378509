"""Chooses the form of the float kernel, which serves convolutions and matrix products alike.

Channels lie in the lanes, and weights are stored as [tap, depth, channel]. A *block* of channels
stays in registers while each input value multiplies a row of weights, so no sum crosses lanes and
each one is made in the reference's order. Where that is cheaper, a *tile* of neighbouring pixels
shares each vector of weights instead, which is then loaded and widened only once. After a
ReLU, a block instead branches past the row of weights of each input that is 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from helia_aot.arithmetic import ceil_div, even_share
from helia_aot.targets.helium.linear.float_tiles import LANES, REGISTERS, SHORT_ROW, Tile, best_tile
from helia_aot.targets.portable.linear.float_layers import FloatKernel
from helia_aot.targets.portable.linear.walked import Product

_MOST_UNROLLED = 80  # Multiply-adds, of 8 bytes each, spent on writing out short rows of taps.
_FEWEST_SKIPPED = 2.5  # Vectors of weights for each input, on average, that pay for its branches.
_MOST_UNSKIPPED = 2 * LANES  # Channels. Branching past so few takes as long as multiplying.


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
    skips_zeros: bool = False

    @property
    def vectors(self) -> int:
        return ceil_div(self.channels, LANES)


def can_skip_zeros(product: Product) -> bool:
    return (
        product.zeros * ceil_div(product.channels, LANES) >= _FEWEST_SKIPPED
        and product.depth % 2 == 0
        and isinstance(product.weights, np.ndarray)
        and bool(np.isfinite(product.weights).all())
    )


def writes_last(product: Product) -> bool:
    """Whether all of the input is read before any output is written: one pixel, in one block."""
    is_one_block = product.channels <= LANES * (REGISTERS - 1) and not product.is_depthwise
    return is_one_block and product.walk.is_lone and product.walk.pool == (1, 1)


def choose_tile(product: Product) -> Tile | None:
    """With float32 weights, skipping zeros gains more than a tile."""
    weights = product.weights
    if not isinstance(weights, np.ndarray) or (weights.itemsize == 4 and can_skip_zeros(product)):
        return None
    return best_tile(product, weights.itemsize)


class LaneKernel(FloatKernel):
    def variant(self) -> dict[str, Any]:
        product, tile = self.product, choose_tile(self.product)
        skips_zeros = can_skip_zeros(product)
        blocks = channel_blocks(product.channels, LANES, 1 + product.is_depthwise, skips_zeros)
        blocks = (skips_zeros and _full_blocks(product)) or blocks
        most = max(block.vectors for block in blocks) + product.is_depthwise
        return {
            # ldrd brings two values at the price of one.
            "unroll": 2 if product.depth % 2 == 0 and not self._sums_across else 1,
            "skips_zeros": skips_zeros,
            "writes_last": writes_last(product),
            "blocks": blocks,
            "storage": _STORAGE[str(product.weights.dtype)],
            "across": self._sums_across,
            "short_rows": {} if skips_zeros else self._short_rows(blocks),
            "tile": tile,
            "saved": "d8-d15" if tile else f"d8-d{2 * most + 1}" if most > 3 else None,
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
            and max(rows.values()) <= SHORT_ROW
            and sum(rows.values()) * sum(block.vectors for block in blocks) <= _MOST_UNROLLED
        )
        return rows if short else {}


def channel_blocks(channels: int, group: int, spare: int, fewest: bool) -> list[Block]:
    """Equal blocks of 16 channels or more if they fit, or else a smaller one at the end.

    A block is made of whole groups of channels, and leaves `spare` registers for its operands.
    Each block tests every input for 0 again, so a kernel that skips zeros wants the `fewest`.
    """
    most = (REGISTERS - spare) * LANES // group
    balanced = group * even_share(ceil_div(channels, group), most)
    exact = (size for size in range(most * group, 4 * LANES - 1, -group) if channels % size == 0)
    size = balanced if fewest else next(exact, balanced)
    count, rest = divmod(channels, size)
    blocks = Block(size, count, count * size, fewest), Block(rest, 1, channels, fewest)
    return [block for block in blocks if block.channels and block.count]


def _full_blocks(product: Product) -> list[Block] | None:
    """Blocks that skip zeros, if the channels left over are too few to be worth the branches.

    Up to 36 channels, that takes 200 bytes more than two equal blocks, which only an image repays.
    """
    size, shape = LANES * (REGISTERS - 1), product.source.shape
    count, rest = divmod(product.channels, size)
    pays = count > 1 or (count == 1 and len(shape) == 4 and min(shape[1:3]) > 1)
    if not (pays and 0 < rest <= _MOST_UNSKIPPED and product.weights.dtype == np.float32):
        return None
    return [Block(size, count, count * size, skips_zeros=True), Block(rest, 1, product.channels)]
