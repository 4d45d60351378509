"""int8 CONV_2D: what it is lowered to, and which kernel then runs it."""

import math
from dataclasses import replace
from functools import cached_property

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Node
from helia_aot.air.layout import Layout
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.int8_layer import ConvInt8
from helia_aot.aot.operators.linear.int8_lowering import lower_convolution
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.conv.conv_folding import Folded, can_clip, cheapest_folding
from helia_aot.targets.helium.linear.conv.conv_in_tiles import InTiles
from helia_aot.targets.helium.linear.conv.conv_segments import InSegments, segmentings

_MOST_POOL_LINES = 4  # Each line of a pool's window takes a pointer.
_MOST_POOL_TAPS = 9
_MOST_TRIED = 3  # Lengths of segment whose code is scheduled, to see what it really costs.
_SHALLOW = 16  # Up to this depth, zeros in the weights cost less than splitting the groups.


class Conv(ConvInt8):
    CTX_BUF_USAGE = CtxBufUsage.CONDITIONAL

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

    @cached_property
    def method(self) -> InTiles | InSegments:
        tiles = InTiles(self.folded)
        to_beat = tiles.cost()
        rough = {one: one.cost(is_rough=True) for one in segmentings(Folded(self))}
        hopeful = [one for one in sorted(rough, key=rough.__getitem__) if rough[one] < to_beat]
        methods: list[InTiles | InSegments] = [tiles, *hopeful[:_MOST_TRIED]]
        return min(methods, key=lambda method: method.cost())

    def ctx_buf_required(self) -> bool:
        """conv_s8 keeps sums and patches there, on every CPU."""
        return isinstance(self.method, InTiles)

    def compute_scratch_size(self) -> int:
        return self.method.scratch_bytes

    def overlap(self, input_index: int) -> Overlap | None:
        return self.method.overlap(self.node.output.layout)

    def can_write(self, layout: Layout) -> bool:
        """The method stays as it is, whatever the layout."""
        keeps_pixels_whole = self.method.folded.pixel_offsets(layout).size > 0
        return keeps_pixels_whole and self.method.can_write(layout)

    def kernel_calls(self) -> list[KernelCall]:
        return self.method.calls(self.ctx["buf"])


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
