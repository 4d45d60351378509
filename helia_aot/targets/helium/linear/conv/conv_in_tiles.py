"""Runs an int8 convolution as `conv_plan` explains: the calls, and their packed data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.air.layout import TENSOR_ALIGNMENT, Layout
from helia_aot.aot.operators.base import Overlap
from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.arithmetic import least_from_each
from helia_aot.targets.helium.linear.conv import bias_lanes, conv_tables, conv_tile
from helia_aot.targets.helium.linear.conv.conv_folding import Folded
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


@dataclass(frozen=True)
class InTiles:
    folded: Folded

    def cost(self) -> float:
        return self.folded.cost()

    @property
    def scratch_bytes(self) -> int:
        return max(plan.scratch_bytes for _, plan in self.folded.blocks)

    def overlap(self, layout: Layout | None) -> Overlap | None:
        """A chunk is written after it is read, and must end before what any later chunk reads."""
        node, ((_, plan), *others) = self.folded.layer.node, self.folded.blocks
        if self.folded.ribbons:  # All is read before any is written.
            return Overlap(at_most=node.input().nbytes)
        if others:
            return None
        later_reads = least_from_each(conv_tables.conv_tables(plan).reads)[1:]
        chunks = self._chunk_outputs(plan, layout)
        room = later_reads - [pixels[-1] + self.folded.channels for pixels in chunks[:-1]]
        return Overlap(at_most=int(room.min(initial=node.input().nbytes)))

    def can_write(self, layout: Layout) -> bool:
        """The pixels of each chunk must be evenly spaced."""
        pixels = self.folded.pixel_offsets(layout)
        return all(
            len(_steps(self._chunk_outputs(plan, layout))) < 2
            and not (plan.tiling.finish.stores_words and (pixels % TENSOR_ALIGNMENT).any())
            for _, plan in self.folded.blocks
        )

    def _chunk_outputs(self, plan: ConvPlan, layout: Layout | None) -> list[np.ndarray]:
        """The offsets of each chunk's pixels."""
        pixels = self.folded.pixel_offsets(layout)
        return [pixels[chunk.start : chunk.stop] for chunk in conv_tables.conv_tables(plan).outputs]

    def calls(self, scratch: Tensor | None) -> list[KernelCall]:
        assert scratch
        ribbons, source = self.folded.ribbons, self.folded.layer.node.input()
        copies = [ribbons.call(source, scratch)] if ribbons else []
        return copies + [self.call(block, plan, scratch) for block, plan in self.folded.blocks]

    def call(
        self, block: range, plan: ConvPlan, scratch: Tensor, targets: Sequence[int] = ()
    ) -> KernelCall:
        """`targets` has each chunk's offset from `output`, if that is not of its first pixel."""
        tiling, folded, layer = plan.tiling, self.folded, self.folded.layer
        geometry, window = tiling.geometry, tiling.window
        scaling = scaling_of(
            layer.requantization.repeated(folded.channels // layer.channels),
            np.resize(layer.folded_bias, folded.channels),
            adds_bias=window.bias is Bias.LAST,
            may_fit=window.bias is not Bias.IN_LANES,
        )
        finish = replace(tiling.finish, form=scaling.form)
        tables = conv_tables.conv_tables(plan)
        chunks = self._chunk_outputs(plan, layer.node.output.layout)
        table = tables.entries(targets or [pixels[0] for pixels in chunks])
        helper = CONV.specialised(
            f"k{layer.rows.shape[1]}_c{len(block)}",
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
        biases = np.array([(bias + folded.skipped(cut))[order] for cut in tables.cuts])
        rows = folded.filters[order].reshape(len(order), -1)
        fields: dict[str, Any] = {
            "weights": self._packed(tiling, rows, bias[order]),
            "bias": biases.astype(np.int32).reshape(-1) if window.bias is Bias.FIRST else None,
            "ctx": {"buf": scratch},
            "sums_bytes": plan.sums_bytes,
            "input": geometry.ribbons.address(scratch) if geometry.ribbons else layer.node.input(),
            "output": Address(layer.node.output, block.start),
            "constants": finish.constants(scaling, block),
            **scaling.fields,
            "table": table,
            "chunks_bytes": CHUNK_ENTRIES * table.itemsize * len(tables.chunks),
        }
        return KernelCall(helper, fields)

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
