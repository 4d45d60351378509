"""The tables that tell an int8 depthwise convolution where each tile's planes come from."""

from dataclasses import dataclass, replace

import numpy as np

from helia_aot.air.budget import Budget
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.depthwise.depthwise_plan import DepthwisePlan
from helia_aot.targets.helium.reach import VECTOR_BYTES, WORD

TILE = Descriptor("tile", "Byte offsets.", input="uint32_t", output="uint32_t", table="uint32_t")
TABLE_HEAD = Descriptor(
    "table_head",
    "Then, for each 16 bytes of a plane: 16-bit offsets of the words that hold bytes 0 4 8 12, "
    "1 5 9 13, and so on; and, if it is masked, a word with a bit for each that is in the input.",
    lead="uint16_t: Positions that lie in the gap before a plane.",
    unused="uint16_t: Bytes at a plane's end that must hold the zero point, like the next gap.",
    is_masked="uint32_t",
)


@dataclass(frozen=True)
class Tile:
    first_input: int  # In bytes, like the next.
    first_output: int
    offsets: np.ndarray  # In words, from the first input.
    wanted: np.ndarray
    transposed: range
    is_masked: bool

    @property
    def unused(self) -> int:
        return len(self.offsets) - len(self.transposed)

    def table(self) -> bytes:
        gathers = self.offsets.reshape(-1, 4, 4).transpose(0, 2, 1).reshape(-1, VECTOR_BYTES)
        if self.is_masked:
            masks = np.packbits(self.wanted, bitorder="little").view("<u2")
            gathers = np.column_stack([gathers, masks, np.zeros_like(masks)])
        head = self.transposed.start, self.unused, self.is_masked, 0
        return np.append(head, gathers).astype("<u2").tobytes()


def depthwise_tiles(
    plan: DepthwisePlan, source: Tensor, output: Tensor, budget: Budget
) -> list[Tile]:
    """In the order of work. All are masked if a second loop for the others would not pay."""
    batch, depth, channels = source.shape[0], source.shape[3], output.shape[3]
    tiles = []
    for top, left in plan.tile_corners():
        pixels, wanted = plan.source_pixels(top, left)
        first, transposed = int(pixels.min()), plan.transposed(top)
        corner = top * plan.output_steps[0] + left * plan.output_steps[1]
        offsets, masked = (pixels - first) * depth // WORD, not wanted[: len(transposed)].all()
        tiles.append(Tile(first * depth, corner * channels, offsets, wanted, transposed, masked))
    plain = sum(not tile.is_masked for tile in tiles)
    saved = batch * plain * plan.plane_vectors * costs.PLANES_MASK * channels / 8
    pays = saved > costs.PLANES_LOOP_CODE * budget.cycles_per_flash_byte and not budget.compact
    masks_all = plain < len(tiles) and not pays
    return [
        replace(
            tile,
            first_input=tile.first_input + image * source.nbytes // batch,
            first_output=tile.first_output + image * output.nbytes // batch,
            is_masked=tile.is_masked or masks_all,
        )
        for image in range(batch)
        for tile in tiles
    ]
