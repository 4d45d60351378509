"""Runs a chain of layers on one band of rows at a time.

A tensor's *rows* are its first axis that is longer than 1, so a band is a contiguous piece of it.
The planner makes each band of the chain's input a view, and makes each band of its output in place.
Only the tensors in between shrink, and rows that two bands need are computed twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.layout import TENSOR_ALIGNMENT
from helia_aot.air.op_kinds import RESHAPES
from helia_aot.air.options import ConcatenationOptions, Pair
from helia_aot.analysis.columns import Columns
from helia_aot.analysis.reach import Reach, reach_of
from helia_aot.aot.operators import AotOperator
from helia_aot.aot.operators.elementwise.base import Elementwise
from helia_aot.aot.operators.linear import rewrites
from helia_aot.aot.operators.linear.weighted import Convolution
from helia_aot.aot.operators.movement.gather import Gather
from helia_aot.aot.operators.movement.pads import Pad
from helia_aot.aot.operators.movement.reshape import Reshape
from helia_aot.aot.operators.reduction.pool import Pool
from helia_aot.arithmetic import ceil_div

# The families that can run in bands, and an operator that reads the same places as each.
_FAMILIES = {
    Reshape: OpType.RESHAPE,
    Elementwise: OpType.ADD,
    Pad: OpType.PAD,
    Gather: OpType.GATHER,
    Pool: OpType.MAX_POOL_2D,
    Convolution: OpType.CONV_2D,
}


def row_axis(tensor: Tensor) -> int:
    return next((axis for axis, length in enumerate(tensor.shape) if length > 1), 0)


def row_count(tensor: Tensor) -> int:
    return tensor.shape[row_axis(tensor)] if tensor.shape else 1


def _rows(tensor: Tensor) -> Columns:
    return Columns.along(tensor.shape, row_axis(tensor))


def row_bytes(tensor: Tensor) -> int:
    return tensor.nbytes // row_count(tensor)


@dataclass(frozen=True)
class Link:
    """A layer whose rows are those of a window sliding down its one variable input."""

    operator: AotOperator
    source: Tensor
    reach: Reach

    @classmethod
    def of(cls, operator: AotOperator) -> "Link | None":
        node = operator.node
        like = next((kind for base, kind in _FAMILIES.items() if isinstance(operator, base)), None)
        if not like or len(node.varying_inputs) != 1 or node.touches_state:
            return None
        source = node.varying_inputs[0]
        if min(row_count(source), row_count(node.output)) < 2:
            return None
        if isinstance(operator, Pool | Convolution) and not row_axis(source):  # Rows are images.
            return None
        if isinstance(operator, Elementwise) and source.size > node.output.size:  # It reads parts.
            return None
        reach = reach_of(node, {source: _rows(source)}, like)
        keeps_rows = reach and reach.output == _rows(node.output)
        return cls(operator, source, reach) if reach and keeps_rows else None

    def needs(self, rows: range) -> tuple[range, Pair]:
        """The input rows behind some output rows, and the padding round them."""
        reads = self.reach.reads(rows)
        pads = max(-reads.start, 0), max(reads.stop - row_count(self.source), 0)
        return range(reads.start + pads[0], reads.stop - pads[1]), pads

    def can_make(self, rows: range) -> bool:
        needed, pads = self.needs(rows)
        if isinstance(self.operator, Pool):  # It works out its own padding.
            window = replace(self.operator.axes[row_axis(self.source) - 1], length=len(needed))
            return (window.pads, window.outputs) == (pads, len(rows))
        if isinstance(self.operator, Convolution) and row_axis(self.source) == 2:
            # A kernel that skips its padding needs lines that are longer than its window.
            return len(needed) > self.operator.axes[1].taps
        return len(needed) > 0

    def node_for(self, source: Tensor, rows: range) -> Node:
        operator, node = self.operator, self.operator.node
        output = node.output.like(f"rows{rows.start}", _shape_of(node.output, rows))
        inputs = [source if tensor is self.source else tensor for tensor in node.inputs]
        band = replace(node, inputs=inputs, outputs=[output])
        axis, (_, pads) = row_axis(self.source), self.needs(rows)
        if node.type in RESHAPES:
            band = Node(OpType.RESHAPE, [source], [output], id=node.id)
        elif isinstance(operator, Pad):
            margins = operator.margins
            margins[axis] = pads
            inputs[1] = rewrites.indices("pads", margins)
        elif isinstance(operator, Convolution):
            both = [window.pads for window in operator.axes]
            both[axis - 1] = pads
            band.options = replace(node.options, pads=tuple(both))
        return band


def plan_bands(chain: Sequence[Link], count: int) -> list[list[range]] | None:
    """Lists, for each band, its rows of the chain's input and of each link's output."""
    source, output = chain[0].source, chain[-1].operator.node.output
    total = row_count(output)
    least = ceil_div(total, count)
    for height in range(least, min(least + TENSOR_ALIGNMENT, total)):
        bands = [_trace(chain, range(total)[at : at + height]) for at in range(0, total, height)]
        if all(
            band
            and band[0].start * row_bytes(source) % TENSOR_ALIGNMENT == 0
            and band[-1].start * row_bytes(output) % TENSOR_ALIGNMENT == 0
            for band in bands
        ):
            return bands
    return None


def banded_nodes(chain: Sequence[Link], bands: list[list[range]]) -> list[Node]:
    """Every view is taken first, so that each part of the input dies with its own band."""
    source, first, last = chain[0].source, chain[0].operator.node, chain[-1].operator.node
    views, nodes = [], []
    results: list[Tensor | None] = []
    for wanted, *made in bands:
        begin = tuple(wanted.start * (a == row_axis(source)) for a in range(len(source.shape)))
        views.append(
            replace(rewrites.sliced(source, begin, _shape_of(source, wanted)), id=first.id)
        )
        tensor = views[-1].output
        for link, rows in zip(chain, made, strict=True):
            nodes.append(link.node_for(tensor, rows))
            tensor = nodes[-1].output
        results.append(tensor)
    options = ConcatenationOptions(row_axis(last.output))
    return [*views, *nodes, Node(OpType.CONCATENATION, results, last.outputs, options, last.id)]


def _trace(chain: Sequence[Link], rows: range) -> list[range]:
    """Empty if some link cannot make its part."""
    band = [rows]
    for link in reversed(chain):
        if len(band[0]) < 2 or not link.can_make(band[0]):
            return []
        band.insert(0, link.needs(band[0])[0])
    return band


def _shape_of(tensor: Tensor, rows: range) -> Shape:
    return _rows(tensor).resized(tensor.shape, len(rows))
