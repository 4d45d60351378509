"""int8 CONV_2D. `conv_plan` explains the kernel's walk."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.air.graph import Node
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.aot.operators.linear.int8_layer import ConvInt8
from helia_aot.aot.operators.linear.int8_lowering import lower_convolution
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium.linear import bias_lanes, conv_tile
from helia_aot.targets.helium.linear.conv_folding import Folded, cheapest_folding
from helia_aot.targets.helium.linear.conv_plan import ConvPlan
from helia_aot.targets.helium.linear.conv_tables import conv_tables
from helia_aot.targets.helium.linear.conv_windows import VECTOR
from helia_aot.targets.helium.linear.requantize import (
    GROUP,
    LOOK_UP,
    RowWalk,
    scaling_of,
)

CONV = KernelHelper("conv_s8", headers=("fixed_point", "dot_s8", "requantize")).taking(
    weights="const int8_t *: For each pass: [pair of channels][vector][2][16]",
    bias="const int32_t *: Even channels, then odd ones, like the weights and the sums. Or NULL.",
    ctx=CTX.field("A chunk's sums, and then its patches."),
    input="const int8_t *",
    output="int8_t *",
    constants="const int32_t *",
    zero_point="int32_t",
    outputs="uint32_t: Pixels in a chunk, after pooling.",
    table="const void *: Offsets: (input, output) for each chunk; (input, sums) for each tile of a "
    "chunk, and one spare; and, if windows are gathered, the input for each pixel of a chunk. If "
    "pools hang over an edge there are several such lists, and each chunk adds its (index, tiles).",
    chunks="uint32_t",
    tiles="uint32_t",
    sums_bytes="uint32_t",
    look_up=LOOK_UP,
)
_READ_AHEAD = 4 * VECTOR  # Of the weights, beyond the slack that every array has.
_MOST_POOL_LINES = 4  # Each line of a pool's window takes a pointer.
_MOST_POOL_TAPS = 9
_SHALLOW = 16  # Up to this depth, zeros in the weights cost less than splitting the groups.


class Conv(ConvInt8):
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # conv_s8 keeps sums and patches there, on every CPU.

    def lower(self) -> list[Node] | None:
        return lower_convolution(self, _SHALLOW)

    def takes_max_pool(self, rows: Axis, columns: Axis) -> bool:
        few_lines = rows.taps <= _MOST_POOL_LINES or columns.length == 1
        few_taps = rows.taps * columns.taps <= _MOST_POOL_TAPS
        return few_lines and few_taps and self.requantization.is_monotonic

    def takes_table(self) -> bool:
        return self.node.epilogue.pool[0] < _MOST_POOL_LINES  # The table takes the last pointer.

    @cached_property
    def _folded(self) -> Folded:
        return cheapest_folding(self)

    def compute_scratch_size(self) -> int:
        return max(plan.scratch_bytes for _, plan in self._folded.blocks)

    def overlap(self, input_index: int) -> Overlap | None:
        """A chunk is written after it is read, and must end before what any later chunk reads."""
        (_, plan), *others = self._folded.blocks
        if others:
            return None
        tables = conv_tables(plan, self._folded.channels)
        later_reads = np.minimum.accumulate(tables.sources[::-1])[::-1][1:]
        room = later_reads - (tables.first_outputs[:-1] + plan.outputs) * self._folded.channels
        return Overlap(at_most=int(room.min(initial=self.node.input().nbytes)))

    def kernel_calls(self) -> list[KernelCall]:
        return [self._call(block, plan) for block, plan in self._folded.blocks]

    def _call(self, block: range, plan: ConvPlan) -> KernelCall:
        geometry, window, folded = plan.geometry, plan.window, self._folded
        requantization = self.requantization.repeated(folded.channels // self.channels)
        biases = np.resize(self.folded_bias, folded.channels)
        scaling = scaling_of(requantization, biases, adds_bias=bool(window.bias_lanes))
        pool = geometry.pool[0], geometry.pool[1] * geometry.folds
        tables = conv_tables(plan, self._folded.channels)
        table, compact = tables.entries, geometry.budget.compact
        helper = CONV.specialised(
            f"k{self.rows.shape[1]}_c{len(block)}",
            form=scaling.form,
            walk=RowWalk(geometry.sums_pitch // geometry.folds, len(block) % GROUP != 0, pool),
            windows=math.prod(geometry.pool),
            channels=len(block),
            output_pitch=folded.channels,
            window=window,
            has_pixel_pairs=plan.outputs > 1 and not compact,
            has_odd_pixel=plan.outputs % 2 == 1 and not compact,
            ragged=any(geometry.overhang),
            held=conv_tile.held_vectors(window),
            steps=conv_tile.tile_steps(window, geometry.sums_pitch),
            pointers=conv_tile.extra_pointers(window),
            copies=conv_tile.patch_copies(geometry, window),
            pattern=int(bias_lanes.PATTERN.view("<i4")[0]),
            pairs=geometry.sums_pitch // 8,
            entry={
                "bytes": table.itemsize,
                "ctype": f"{table.dtype}_t",
                "load": "ldrh" if table.itemsize == 2 else "ldr",
            },
        )
        groups = slice(block.start // GROUP, ceil_div(block.stop, GROUP))
        order = folded.order(block)
        bias = np.resize(scaling.bias, len(folded.filters))[order]
        # Later passes start from each pixel's own sums, so the first reads a bias for each too.
        copies = window.pixels if len(window.pass_offsets) > 1 else 1
        fields: dict[str, Any] = {
            "weights": self._packed(plan, folded.filters[order].reshape(len(order), -1), bias),
            "bias": None if window.bias_lanes else np.tile(bias, copies),
            "ctx": self.ctx,
            "input": self.node.input(),
            "output": Address(self.node.output, block.start),
            "constants": scaling.grouped()[groups],
            **scaling.fields,
            "outputs": plan.outputs,
            "table": table,
            "chunks": len(tables.sources),
            "tiles": tables.tiles,
            "sums_bytes": plan.sums_bytes,
        }
        return KernelCall(helper, fields)

    def _packed(self, plan: ConvPlan, rows: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """For each pass: [pair, vector, channel, 16], and the step to any next pass."""
        window, length = plan.window, plan.geometry.run_length
        offsets = self._folded.window_bytes
        if window.gather_pitch:
            run, within = np.divmod(np.arange(len(offsets)), length)
            offsets = run * window.gather_pitch + within
        lanes = window.lanes()
        # Each weight goes in the first lane that covers its byte; every other lane is zero.
        covered, first_lane = np.unique(lanes, return_index=True)
        packed = np.zeros((len(rows), lanes.size), np.int8)
        packed[:, first_lane[np.searchsorted(covered, offsets)]] = rows
        if window.bias_lanes:
            packed[:, -window.bias_lanes :] = bias_lanes.as_weights(0 * bias, window.bias_lanes)
        packed = (
            packed.reshape(-1, 2, *lanes.shape).transpose(2, 0, 3, 1, 4).reshape(len(lanes), -1)
        )
        if len(lanes) > 1:
            steps = np.append(np.diff(window.pass_offsets), 0).astype("<i4")
            packed = np.concatenate([packed, steps.view(np.int8).reshape(-1, 4)], axis=1)
        return np.pad(packed.reshape(-1), (0, _READ_AHEAD * window.runs_ahead))
