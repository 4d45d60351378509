"""Which input columns each output column of a node reads, along any one axis.

Reuse across windows follows the axis of time with it, and row bands follow an image's rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from helia_aot.air.enums import FRAME, SPECTRUM, OpType
from helia_aot.air.graph import Node, Tensor
from helia_aot.air.op_kinds import (
    BROADCASTING,
    CONVOLUTIONS,
    OVER_LAST_AXIS,
    PADS,
    POOLS,
    REDUCTIONS,
    RESHAPES,
    UNARY,
)
from helia_aot.air.window_geometry import sliding_axes
from helia_aot.analysis.columns import Columns
from helia_aot.arithmetic import ceil_div


@dataclass(frozen=True)
class Reach:
    """Output column j is made from the `span` input columns from `j * stride - lead` on."""

    output: Columns
    span: int = 1
    stride: int = 1
    lead: int = 0
    only_moves: bool = False  # It only reshapes, pads or crops, and needs no node of its own.
    end: int | None = None  # Where a fused pool's last window is cut short.

    def reads(self, columns: range) -> range:
        """It may stick out of the input at either end, where there is padding."""
        start = columns.start * self.stride - self.lead
        stop = start + (len(columns) - 1) * self.stride + self.span
        return range(start, stop if self.end is None else min(stop, self.end))

    def made_from(self, columns: range) -> range:
        """The output columns that read nothing but `columns`."""
        start = ceil_div(columns.start + self.lead, self.stride)
        stop = (columns.stop + self.lead - self.span) // self.stride + 1
        return range(max(start, 0), min(stop, self.output.length))


def reach_of(node: Node, known: Mapping[Tensor, Columns], like: str | None = None) -> Reach | None:
    """None unless the node is local along the axis, and all that it reads is `known` or constant.

    For a fused or lowered node, `like` names the schema's operator that reads the same places.
    """
    kind, varying = like or node.type, node.varying_inputs
    if not varying or len(node.outputs) != 1 or not all(tensor in known for tensor in varying):
        return None
    if kind in BROADCASTING:
        return _broadcasting(node, known)
    if kind == OpType.CONCATENATION:
        return _concatenation(node, known)
    if varying != node.inputs[:1]:
        return None
    columns = known[node.input()]
    if kind in RESHAPES | UNARY:
        return Reach(columns, only_moves=kind in RESHAPES)
    axis = columns.axis_in(node.input().shape)
    return None if axis is None or kind not in _BY_AXIS else _BY_AXIS[kind](node, axis)


def _column_by_column(node: Node, output_axis: int) -> Reach:
    return Reach(Columns.along(node.output.shape, output_axis))


def _broadcasting(node: Node, known: Mapping[Tensor, Columns]) -> Reach | None:
    """The axis must line up between the operands, and no constant may change along it."""
    places: set[tuple[int, int] | None] = set()  # The axis, from the right, and its length.
    for tensor in node.present_inputs:
        if tensor in known:
            axis = known[tensor].axis_in(tensor.shape)
            places.add(None if axis is None else (axis - len(tensor.shape), tensor.shape[axis]))
    place = places.pop()
    if places or place is None:
        return None
    constants = (tensor.shape for tensor in node.present_inputs if tensor.is_constant)
    if any(len(shape) >= -place[0] and shape[place[0]] != 1 for shape in constants):
        return None
    return _column_by_column(node, place[0] + len(node.output.shape))


def _concatenation(node: Node, known: Mapping[Tensor, Columns]) -> Reach | None:
    axes = {known[t].axis_in(t.shape) if t in known else None for t in node.present_inputs}
    axis = axes.pop()
    if axes or axis is None or axis == node.options.axis % len(node.output.shape):
        return None
    return _column_by_column(node, axis)


def _sliding(node: Node, axis: int) -> Reach | None:
    if axis == 3:
        return None
    if axis == 0:
        return _column_by_column(node, axis)
    axes, output = sliding_axes(node), Columns.along(node.output.shape, axis)
    window, pool = axes[axis - 1], node.epilogue.pool[axis - 1]
    pool_starts_early = output.length * pool - window.outputs > 1  # SAME pads its front too.
    reads_across_lines = axes[0].pads[1] < 0  # Neighbouring lines share one border.
    if pool_starts_early or reads_across_lines:
        return None
    span, lead = (pool - 1) * window.stride + window.span, window.pads[0]
    end = (window.outputs - 1) * window.stride + window.span - lead
    return Reach(output, span, pool * window.stride, lead, end=end)


def _gather(node: Node, axis: int) -> Reach | None:
    looks_deeper = node.options.axis % len(node.input().shape) > axis
    return _column_by_column(node, axis) if looks_deeper and not node.options.batch_dims else None


def _frames(node: Node, axis: int) -> Reach:
    output, options = Columns.along(node.output.shape, axis), node.options
    is_cut = axis == len(node.input().shape) - 1
    return Reach(output, options.length, options.step) if is_cut else Reach(output)


def _over_last_axis(node: Node, axis: int) -> Reach | None:
    return _column_by_column(node, axis) if axis < len(node.input().shape) - 1 else None


def _dense(node: Node, axis: int) -> Reach | None:
    columns, (units, depth) = Columns.along(node.input().shape, axis), node.input(1).shape
    output = replace(columns, depth=columns.depth // depth * units)
    is_local = columns.depth % depth == 0 and output.axis_in(node.output.shape) is not None
    return Reach(output) if is_local else None


def _matmul(node: Node, axis: int) -> Reach | None:
    is_one_matrix = all(length == 1 for length in node.input(1).shape[:-2])
    if node.options.transpose_left or not is_one_matrix or axis == len(node.input().shape) - 1:
        return None
    return _column_by_column(node, axis + len(node.output.shape) - len(node.input().shape))


def _reduction(node: Node, axis: int) -> Reach | None:
    reduced = {each % len(node.input().shape) for each in node.input(1).values.reshape(-1).tolist()}
    dropped = 0 if node.options.keep_dims else sum(each < axis for each in reduced)
    return None if axis in reduced else _column_by_column(node, axis - dropped)


def _transpose(node: Node, axis: int) -> Reach:
    order = [each % len(node.input().shape) for each in node.input(1).values.tolist()]
    return _column_by_column(node, order.index(axis))


def _pad(node: Node, axis: int) -> Reach:
    pads = node.input(1).values.reshape(-1, 2)
    if not pads[axis].any():
        return _column_by_column(node, axis)
    only_moves = not np.delete(pads, axis, 0).any() and node.output.quant == node.input().quant
    output = Columns.along(node.output.shape, axis)
    return Reach(output, lead=int(pads[axis, 0]), only_moves=only_moves)


def _slice(node: Node, axis: int) -> Reach | None:
    source, output = node.input(), node.output
    if output.shape[axis] == source.shape[axis]:
        return _column_by_column(node, axis)
    crops_one_axis = output.size * source.shape[axis] == source.size * output.shape[axis]
    if not crops_one_axis or output.quant != source.quant:
        return None
    first = int(node.input(1).values[axis])
    return Reach(Columns.along(output.shape, axis), lead=-first, only_moves=True)


_BY_AXIS: dict[str, Callable[[Node, int], Reach | None]] = {
    **dict.fromkeys(CONVOLUTIONS | POOLS, _sliding),
    **dict.fromkeys(OVER_LAST_AXIS, _over_last_axis),
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys(PADS, _pad),
    OpType.FULLY_CONNECTED: _dense,
    OpType.BATCH_MATMUL: _matmul,
    SPECTRUM: _over_last_axis,
    FRAME: _frames,
    OpType.GATHER: _gather,
    OpType.SLICE: _slice,
    OpType.TRANSPOSE: _transpose,
}
