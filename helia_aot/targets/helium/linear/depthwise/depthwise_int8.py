"""int8 DEPTHWISE_CONV_2D. `depthwise_plan` explains the kernel's walk."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Node
from helia_aot.air.options import GatherOptions
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.int8_layer import DepthwiseInt8
from helia_aot.aot.operators.linear.tile_overlap import tile_overlap
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium import TARGET, costs
from helia_aot.targets.helium.linear.depthwise.conv_depthwise import DepthwiseKernel
from helia_aot.targets.helium.linear.depthwise.depthwise_finish import PixelFinish
from helia_aot.targets.helium.linear.depthwise.depthwise_lanes import BY_LANES, DepthwiseByLanes
from helia_aot.targets.helium.linear.depthwise.depthwise_line import line_loads, line_stores
from helia_aot.targets.helium.linear.depthwise.depthwise_plan import (
    LEAD_IN,
    MOST_VECTORS,
    DepthwisePlan,
    plan_depthwise,
)
from helia_aot.targets.helium.linear.depthwise.depthwise_tiles import (
    TABLE_HEAD,
    TILE,
    Tile,
    depthwise_tiles,
)
from helia_aot.targets.helium.linear.requantize import (
    GROUP,
    LOOK_UP,
)
from helia_aot.targets.helium.reach import VECTOR_BYTES, WORD

DEPTHWISE = KernelHelper(
    "depthwise_s8", headers=("fixed_point", "dot_s8", "requantize", TILE, TABLE_HEAD)
).taking(
    input="const int8_t *",
    output="int8_t *",
    tables="const uint32_t *: Each starts with a table_head_t.",
    ctx=CTX.field("Eight planes between any gaps, even channels first, and then the sums."),
    plane_pitch="uint32_t",
    more_vectors="uint32_t: In a plane, after the first.",
    planes_skip="int32_t: From the end of a plane's last line to the start of the next but one.",
    sums_skip="int32_t: From the end of two planes' sums to the start of the next two's.",
    zero_point="int32_t",
    more_lines="uint32_t: In a tile, after the first.",
    input_zero_point="int32_t",
    tiles="const uint32_t *: Each is a tile_t.",
    tile_count="uint32_t",
    weights="const int32_t *: For each group: a zero word, [pair][vector][2][16], the constants.",
    channels="int32_t",
    pixel_step="int32_t: In the output, within a line.",
    line_skip="int32_t: From a line's last pixel to the next line's first.",
    look_up=LOOK_UP,
)
_SMALL_WINDOW = 64  # Up to this many bytes, an ordinary convolution beats rearranging the input.


class Depthwise(DepthwiseInt8):
    """Sees to it that the kernel's input has one channel for each output, in whole words."""

    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel of its own.

    def lower(self) -> list[Node]:
        node, source = self.node, self.node.input()
        depth, spare = source.shape[3], -self.channels % WORD
        as_it_is = depth == self.channels and not spare
        nodes = []
        if depth != self.channels:
            wanted = np.pad(np.arange(self.channels) // (self.channels // depth), (0, spare))
            repeated = source.like("repeated", (*source.shape[:3], len(wanted)))
            inputs = [source, rewrites.indices("channels", wanted)]
            nodes = [Node(OpType.GATHER, [*inputs], [repeated], GatherOptions(axis=3))]
        elif spare:
            nodes = [rewrites.padded(source, [(0, 0), (0, 0), (0, 0), (0, spare)])]
        source = nodes[0].output if nodes else source
        last = replace(node, type=costs.WORD_PLANES, inputs=[source, *node.inputs[1:]])
        by_lanes = replace(node if depth == self.channels else last, type=BY_LANES)
        planes, lanes = DepthwiseByWords(last), DepthwiseByLanes(by_lanes)
        small = depth == 1 or (not as_it_is and depth * self.rows.shape[1] <= _SMALL_WINDOW)
        if small or not planes.is_feasible():
            return rewrites.without_groups(self)
        if depth % WORD == 0 and rewrites.repeating_costs_more(self):
            return rewrites.multiple_by_multiple(self)
        if lanes.is_feasible() and lanes.cycles() < planes.cycles():
            return [by_lanes] if depth == self.channels else [*nodes, by_lanes]
        return [*nodes, last]


class DepthwiseByWords(DepthwiseKernel):
    """The input may have spare channels after the real ones, to make a multiple of four."""

    TYPES = (costs.WORD_PLANES,)
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # depthwise_s8 keeps planes and sums there, on every CPU.

    @cached_property
    def _plan(self) -> DepthwisePlan:
        return plan_depthwise(*self.axes, ceil_div(self.channels, WORD), self.node.budget)

    @cached_property
    def _tiles(self) -> list[Tile]:
        return depthwise_tiles(self._plan, self.node.input(), self.node.output, self.node.budget)

    def cycles(self) -> int:
        """The plan counts the shortest form of requantising."""
        groups, longer = ceil_div(self.channels, GROUP), self.finish.slots - PixelFinish.LEAST_SLOTS
        pixels = self.node.output.size // self.channels
        return self.node.input().shape[0] * self._plan.cycles(groups) + pixels * groups * longer

    def flash(self) -> int:
        return costs.PLANES_CODE + self._plan.flash(ceil_div(self.channels, GROUP))

    def is_feasible(self) -> bool:
        rows, columns = self.axes
        if (
            rows.taps * columns.taps > MOST_VECTORS * VECTOR_BYTES
            or rows.span * columns.span > 2**14
        ):
            return False
        return self._plan.is_in_reach(ceil_div(self.channels, WORD))

    def compute_scratch_size(self) -> int:
        return self._plan.scratch_bytes

    def overlap(self, input_index: int) -> Overlap:
        extent = self._plan.output_extent * self.channels
        reads = [tile.first_input for tile in self._tiles]
        ends = [tile.first_output + extent for tile in self._tiles]
        return tile_overlap(self.node, reads, ends, TARGET.alignment)

    def kernel_calls(self) -> list[KernelCall]:
        plan, loads = self._plan, line_loads(self._plan)
        compact, tiles = self.node.budget.compact, self._tiles
        form = self.scaling.form
        is_large = self.node.output.size >= costs.WORTH_OWN_KERNEL and not compact
        helper = DEPTHWISE.specialised(
            f"k{self.rows.shape[1]}",
            form=form,
            finish=self.finish,
            is_partial=self.channels % GROUP != 0,
            maskings=sorted({tile.is_masked for tile in tiles}),
            gap=plan.gap,
            fills_ends=plan.gap > 0 and any(tile.unused and not tile.is_masked for tile in tiles),
            compact=compact,
            stores=line_stores(plan, self.channels if is_large else None),
            loads=loads,
            held={
                p.weights: p.weights_offset
                for load in loads
                for p in load.products
                if plan.holds_weights
            },
            vectors=plan.vector_offsets,
            window_step=plan.window_step,
            line_step=plan.line_step,
            last_advance=plan.line_step - sum(load.advance for load in loads),
            line_outputs=plan.line_outputs,
        )
        step, line_step = plan.store_steps
        tables: dict[bytes, int] = {}
        records = []
        for tile in tiles:
            at = tables.setdefault(tile.table(), sum(map(len, tables)))
            records.append((tile.first_input, tile.first_output, at))
        fields = {
            "input": self.node.input(),
            "tables": np.frombuffer(b"".join(tables), "<u4"),
            "ctx": self.ctx,
            "plane_pitch": plan.plane_pitch,
            "more_vectors": plan.plane_vectors - 1,
            "planes_skip": 2 * plan.plane_pitch - plan.iterations * plan.line_step,
            "sums_skip": 2 * WORD - plan.sums_bytes,
            "output": self.node.output,
            **self.scaling.fields,
            "input_zero_point": self.node.input().zero_point,
            "more_lines": plan.iterations - 1,
            "tiles": np.array(records, np.uint32),
            "tile_count": len(records),
            "weights": self._packed(),
            "channels": self.channels,
            "pixel_step": step * self.channels,
            "line_skip": (line_step - (plan.line_outputs - 1) * step) * self.channels,
        }
        return [KernelCall(helper, fields)]

    def _packed(self) -> np.ndarray:
        """For each group: a lead-in, [pair][vector][2][16] with even channels first, constants."""
        plan = self._plan
        vector = np.searchsorted(plan.vector_offsets, plan.tap_offsets, side="right") - 1
        lanes = vector * VECTOR_BYTES + plan.tap_offsets - np.take(plan.vector_offsets, vector)
        constants = self.scaling.grouped()
        groups, vectors = len(constants), len(plan.vector_offsets)
        weights = np.zeros((groups * GROUP, vectors * VECTOR_BYTES), np.int8)
        weights[: self.channels, lanes] = self.rows
        weights = weights.reshape(groups, 2, 2, 2, vectors, VECTOR_BYTES).transpose(
            0, 3, 1, 4, 2, 5
        )
        words = np.ascontiguousarray(weights).reshape(groups, -1).view("<i4")
        return np.concatenate(
            [np.zeros((groups, LEAD_IN // 4), np.int32), words, constants], axis=1
        )
