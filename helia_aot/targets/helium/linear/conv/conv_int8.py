"""int8 CONV_2D. `conv_plan` explains the kernel's walk."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Node
from helia_aot.air.layout import TENSOR_ALIGNMENT, Layout
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.int8_layer import ConvInt8
from helia_aot.aot.operators.linear.int8_lowering import lower_convolution
from helia_aot.arithmetic import least_from_each
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.conv import bias_lanes, conv_tables, conv_tile
from helia_aot.targets.helium.linear.conv.conv_folding import Folded, can_clip, cheapest_folding
from helia_aot.targets.helium.linear.conv.conv_lone import Cut
from helia_aot.targets.helium.linear.conv.conv_plan import CHUNK_ENTRIES, ConvPlan
from helia_aot.targets.helium.linear.conv.conv_tiling import Tiling
from helia_aot.targets.helium.linear.conv.conv_windows import Bias
from helia_aot.targets.helium.linear.requantize import LOOK_UP, scaling_of
from helia_aot.targets.helium.reach import VECTOR_BYTES

CONV = KernelHelper("conv_s8", headers=("fixed_point", "dot_s8", "requantize")).taking(
    weights="const int8_t *: For each pass: [pair of channels][vector][2][16]",
    bias="const int32_t *: In the order of the sums, and again for each kind of edge. Or NULL.",
    ctx=CTX.field("A chunk's sums, and then its patches."),
    sums_bytes="uint32_t",
    input="const int8_t *",
    output="int8_t *",
    constants="const int32_t *",
    zero_point="int32_t",
    table=f"const void *: {conv_tables.LAYOUT}",
    chunks_bytes="uint32_t: Before the lists.",
    look_up=LOOK_UP,
)
_READ_AHEAD = 4 * VECTOR_BYTES  # Of the weights, beyond the slack that every array has.
_MOST_POOL_LINES = 4  # Each line of a pool's window takes a pointer.
_MOST_POOL_TAPS = 9
_SHALLOW = 16  # Up to this depth, zeros in the weights cost less than splitting the groups.


class Conv(ConvInt8):
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # conv_s8 keeps sums and patches there, on every CPU.

    def lower(self) -> list[Node] | None:
        """A padded or interleaved copy of the input is made only if it repays its cost."""
        if can_clip(self) and self.node.options.pads:  # A band of a layer that skips its padding.
            return None
        nodes = lower_convolution(self, _SHALLOW)
        if can_clip(self) and nodes:
            return None if _cost([self.node]) < _cost(nodes) else nodes
        if not nodes and (paired := rewrites.with_rows_interleaved(self)):
            return paired if _cost(paired) < _cost([self.node]) else None
        return nodes

    def takes_max_pool(self, rows: Axis, columns: Axis) -> bool:
        few_lines = rows.taps <= _MOST_POOL_LINES or columns.length == 1
        few_taps = rows.taps * columns.taps <= _MOST_POOL_TAPS
        return few_lines and few_taps and self.requantization.is_monotonic

    def takes_table(self) -> bool:
        return self.node.epilogue.pool[0] < _MOST_POOL_LINES  # The table takes the last pointer.

    @cached_property
    def folded(self) -> Folded:
        return cheapest_folding(self)

    def compute_scratch_size(self) -> int:
        return max(plan.scratch_bytes for _, plan in self.folded.blocks)

    def overlap(self, input_index: int) -> Overlap | None:
        """A chunk is written after it is read, and must end before what any later chunk reads."""
        (_, plan), *others = self.folded.blocks
        if others:
            return None
        reads = conv_tables.conv_tables(plan, self.folded.channels).reads
        later_reads = least_from_each(reads)[1:]
        chunks = self._chunk_outputs(plan, self.node.output.layout)
        room = later_reads - [pixels[-1] + self.folded.channels for pixels in chunks[:-1]]
        return Overlap(at_most=int(room.min(initial=self.node.input().nbytes)))

    def can_write(self, layout: Layout) -> bool:
        """The plan stays as it is, so the pixels of each of its chunks must be evenly spaced."""
        pixels = layout.run_offsets(self.node.output.shape, self.folded.channels)
        return pixels is not None and all(
            len(_steps(self._chunk_outputs(plan, layout))) < 2
            and not (plan.tiling.finish.stores_words and (pixels % TENSOR_ALIGNMENT).any())
            for _, plan in self.folded.blocks
        )

    def _chunk_outputs(self, plan: ConvPlan, layout: Layout | None) -> list[np.ndarray]:
        """The offsets of each chunk's pixels."""
        output, channels = self.node.output, self.folded.channels
        dense = np.arange(0, output.size, channels)
        pixels = layout.run_offsets(output.shape, channels) if layout else dense
        assert pixels is not None
        return [pixels[c.start : c.stop] for c in conv_tables.conv_tables(plan, channels).outputs]

    def kernel_calls(self) -> list[KernelCall]:
        return [self.call(block, plan) for block, plan in self.folded.blocks]

    def call(self, block: range, plan: ConvPlan) -> KernelCall:
        tiling, folded = plan.tiling, self.folded
        geometry, window = tiling.geometry, tiling.window
        scaling = scaling_of(
            self.requantization.repeated(folded.channels // self.channels),
            np.resize(self.folded_bias, folded.channels),
            adds_bias=window.bias is Bias.LAST,
            may_fit=window.bias is not Bias.IN_LANES,
        )
        finish = replace(tiling.finish, form=scaling.form)
        tables = conv_tables.conv_tables(plan, folded.channels)
        chunks = self._chunk_outputs(plan, self.node.output.layout)
        table = tables.with_outputs([pixels[0] for pixels in chunks])
        helper = CONV.specialised(
            f"k{self.rows.shape[1]}_c{len(block)}",
            finish=finish,
            output_pitch=min(_steps(chunks), default=folded.channels),
            window=window,
            pairs=geometry.pairs,
            tile=conv_tile.tile_of(window, geometry.sums_pitch),
            fills=conv_tile.idle_lane_fills(window),
            lone=[(loop.window, conv_tile.lone_tile_of(loop)) for loop in tables.lone_loops],
            has_lone=tiling.has_lone,
            has_edges=bool(geometry.clipped),
            may_be_empty=not all(chunk.tiles for chunk in tables.kinds),
            compact=geometry.budget.compact,
            copies=conv_tile.patch_copies(geometry, window),
            pattern=int(bias_lanes.PATTERN.view("<i4")[0]),
            sums_so_far=conv_tables.SUMS_SO_FAR,
            entry={
                "bytes": table.itemsize,
                "ctype": f"{table.dtype}_t",
                "load": "ldrh" if table.itemsize == 2 else "ldr",
            },
        )
        order = folded.order(block, finish)
        bias = np.resize(scaling.bias, len(folded.filters))
        biases = np.array([(bias + self._skipped(cut))[order] for cut in tables.cuts])
        rows = folded.filters[order].reshape(len(order), -1)
        fields: dict[str, Any] = {
            "weights": self._packed(tiling, rows, bias[order]),
            "bias": biases.astype(np.int32).reshape(-1) if window.bias is Bias.FIRST else None,
            "ctx": self.ctx,
            "sums_bytes": plan.sums_bytes,
            "input": self.node.input(),
            "output": Address(self.node.output, block.start),
            "constants": finish.constants(scaling, block),
            **scaling.fields,
            "table": table,
            "chunks_bytes": CHUNK_ENTRIES * table.itemsize * len(tables.chunks),
        }
        return KernelCall(helper, fields)

    def _skipped(self, cut: Cut) -> np.ndarray:
        """What each filter's taps in the padding would have added."""
        (top, bottom), (left, right) = cut
        taps = self.folded.filters.sum(axis=3, dtype=np.int64)
        kept = taps[:, top : taps.shape[1] - bottom, left : taps.shape[2] - right]
        return self.node.input().zero_point * (taps.sum(axis=(1, 2)) - kept.sum(axis=(1, 2)))

    def _packed(self, tiling: Tiling, rows: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """For each pass: [pair, vector, channel, 16], and the step to any next pass."""
        window, length = tiling.window, tiling.geometry.run_length
        offsets = self.folded.window_bytes
        if window.gather_pitch:
            run, within = np.divmod(np.arange(len(offsets)), length)
            offsets = run * window.gather_pitch + within
        lanes = window.lanes()
        # Each weight goes in the first lane that covers its byte; every other lane is zero.
        covered, first_lane = np.unique(lanes, return_index=True)
        packed = np.zeros((len(rows), lanes.size), np.int8)
        packed[:, first_lane[np.searchsorted(covered, offsets)]] = rows
        if window.bias_lanes:
            packed[:, -window.bias_lanes :] = bias_lanes.as_weights(bias, window.bias_lanes)
        packed = (
            packed.reshape(-1, 2, *lanes.shape).transpose(2, 0, 3, 1, 4).reshape(len(lanes), -1)
        )
        if len(lanes) > 1:
            steps = np.append(np.diff(window.pass_offsets), 0).astype("<i4")
            packed = np.concatenate([packed, steps.view(np.int8).reshape(-1, 4)], axis=1)
        return np.pad(packed.reshape(-1), (0, _READ_AHEAD * window.runs_ahead))


def _steps(chunks: list[np.ndarray]) -> set[int]:
    """The distances between neighbouring pixels in any chunk."""
    return {step for pixels in chunks for step in np.diff(pixels).tolist()}


def _cost(nodes: list[Node]) -> float:
    """Of a convolution and the copies before it, while the model's own prices are not yet known."""
    *others, last = nodes
    budget = costs.budget_alone(last.input().size + last.output.size)
    convolution = cheapest_folding(Conv(replace(last, budget=budget)))
    return convolution.cost() + sum(_copy_cost(n) for n in others if n.type != OpType.RESHAPE)


def _copy_cost(node: Node) -> float:
    if node.type == OpType.TRANSPOSE:  # Each row of the image takes a call.
        rows = math.prod(node.input().shape[:2])
        return (
            costs.COPY_START + costs.TRANSPOSE_ROW * rows + costs.TRANSPOSE_BYTE * node.output.size
        )
    if 1 in node.output.shape[1:3]:  # A signal is not copied: its padding is filled in round it.
        return costs.FILL_START
    return costs.COPY_START + costs.PAD_BYTE * node.output.size
