"""int8 DEPTHWISE_CONV_2D. `depthwise_plan` explains the kernel's walk."""

from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.graph import Node
from helia_aot.aot.operators import CTX, CtxBufUsage, Descriptor, KernelCall, KernelHelper, Overlap
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.int8_layer import DepthwiseInt8
from helia_aot.aot.operators.linear.tile_overlap import tile_overlap
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.portable.linear.depthwise_plan import Strip, Tile, plan_tiles
from helia_aot.targets.portable.linear.integer_layers import DEPTHWISE_BY_PIXELS
from helia_aot.targets.portable.scaling import scaling

TILE = Descriptor(
    "plane_tile",
    input="int32_t: In bytes from the start of the tensor, like the next.",
    output="int32_t",
    plane="int32_t: How many values of padding come before its first row.",
    input_rows="int32_t",
    output_rows="int32_t",
)
PLANES = Descriptor(
    "depthwise_planes",
    input="const int8_t *",
    output="int8_t *",
    weights="const int8_t *: [channel, tap]",
    constants="const int32_t *: For each channel, its bias and then its scaling.",
    tiles=TILE.pointer(),
    tile_count="int32_t",
    ctx=CTX,
    plane_words="int32_t",
    input_zero_point="int32_t",
    table="const int8_t *: Of a fused activation, from the lowest result up. Or NULL.",
)
_MOST_SCRATCH = 2048  # Bytes. More gains under 1%.
_FEW_OUTPUTS = 3  # For each channel. They do not repay the making of a plane.
_MOST_TAPS = 81  # Each takes up to two words of the stack.


class PlanarDepthwise(DepthwiseInt8):
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # Both depthwise templates keep their plane there.
    TEMPLATE_NAME: ClassVar[str] = "depthwise_planes"
    VALUE_BYTES: ClassVar[int] = 1  # In the plane.

    def lower(self) -> list[Node] | None:
        depth = self.node.input().shape[3]
        if depth == 1:
            return rewrites.without_groups(self)
        _, rows, columns, _ = self.node.output.shape
        is_small = rows * columns <= _FEW_OUTPUTS and depth == self.channels
        if is_small or self.rows.shape[1] > _MOST_TAPS:
            return [replace(self.node, type=DEPTHWISE_BY_PIXELS)]
        if any(max(axis.pads) >= axis.span for axis in self.axes):  # A tile may have no input.
            return rewrites.with_explicit_padding(self)
        return None

    def takes_table(self) -> bool:
        return True

    @cached_property
    def finish(self) -> tuple[np.ndarray, dict[str, Any]]:
        """Each channel's words of `constants`, and the values that tell the routine their form."""
        found = scaling(self.requantization)
        bias = self.folded_bias + found.offsets
        return np.column_stack([bias, *found.tables]), {"form": found.form}

    @cached_property
    def _tiles(self) -> list[Tile]:
        images, _, _, depth = self.node.input().shape
        values = min(self.node.budget.free_scratch, _MOST_SCRATCH) // self.VALUE_BYTES
        return plan_tiles(images, *self.axes, depth, self.channels, values)

    def compute_scratch_size(self) -> int:
        return align_up(self.VALUE_BYTES * max(tile.plane_values for tile in self._tiles), 4)

    def overlap(self, input_index: int) -> Overlap:
        reads, ends = zip(*((t.first_input, t.output_end) for t in self._tiles), strict=True)
        return tile_overlap(self.node, reads, ends, self.target.alignment)

    def kernel_calls(self) -> list[KernelCall]:
        runs = groupby(self._tiles, lambda tile: tile.strip)
        return [self._call(strip, [*tiles]) for strip, tiles in runs]

    def _call(self, strip: Strip, tiles: list[Tile]) -> KernelCall:
        (constants, form), source = self.finish, self.node.input()
        headers, table = ("fixed_point", "sum_scaling"), self.node.epilogue.table
        helper = KernelHelper(self.TEMPLATE_NAME, descriptor=PLANES, headers=headers).specialised(
            f"k{self.rows.shape[1]}",
            strip=strip,
            words=constants.shape[1],
            has_table=bool(table),
            **form,
        )
        records = (
            {
                "input": tile.first_input,
                "output": tile.first_output,
                "plane": tile.rows.padding_before * strip.pitch,
                "input_rows": tile.rows.inputs,
                "output_rows": tile.rows.outputs,
            }
            for tile in tiles
        )
        fields = {
            "input": source,
            "output": self.node.output,
            "weights": np.ascontiguousarray(self.rows),
            "constants": constants.astype(np.int32),
            "tiles": TILE.table(records),
            "tile_count": len(tiles),
            "ctx": self.ctx,
            "plane_words": ceil_div(self.VALUE_BYTES * max(t.plane_values for t in tiles), 4),
            "input_zero_point": source.zero_point,
            "table": np.frombuffer(table, np.int8) if table else None,
        }
        return KernelCall(helper, fields)
