"""Cancels the transposes that PyTorch's converters leave between layers.

They wrap each convolution and pool in a pair, to and from channels-last. A layer in between that
does not care about the order of its axes can work on the data as it lies, so that the pair meets.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph, Node, Shape, Tensor
from helia_aot.air.op_kinds import BROADCASTING, PADS, REDUCTIONS, RESHAPES, UNARY
from helia_aot.analysis.liveness import live_nodes
from helia_aot.aot.operators.elementwise.broadcast import with_rank
from helia_aot.aot.operators.linear.rewrites import indices
from helia_aot.registry import RegistryContext

Order = tuple[int, ...]  # A tensor's axes, from the outermost in memory to the innermost.
# How many inputs after the data have an entry for each of its axes.
_LISTS_BY_AXIS: dict[str, int] = {**dict.fromkeys(PADS, 1), OpType.MIRROR_PAD: 1, OpType.SLICE: 2}


@dataclass(frozen=True)
class _Stored:
    """`data` holds a tensor's elements, with its axes in this order."""

    data: Tensor
    order: Order


def cancel_transposes(graph: Graph, registry: RegistryContext) -> None:
    if not _transposed_bytes(graph.nodes):
        return
    rewriter = _Rewriter()
    for node in graph.nodes:
        rewriter.add(node)
    nodes = live_nodes(rewriter.nodes, graph.outputs)
    if _transposed_bytes(nodes) < _transposed_bytes(graph.nodes):
        graph.nodes = nodes


def merge_transposes(graph: Graph) -> None:
    """Two in a row become one. Lowering a matrix product often adds the second."""
    producers, sole = graph.producers(), graph.sole_consumers()
    for node in graph.nodes:
        first = producers.get(node.input()) if node.type == OpType.TRANSPOSE else None
        if not (first and first.type == OpType.TRANSPOSE and first.output in sole):
            continue
        if not (first.touches_state or node.touches_state):
            inner, outer = (_axes(one.input(1), len(node.output.shape)) for one in (first, node))
            node.inputs = [first.input(), indices("order", _permuted(inner, outer))]


def _transposed_bytes(nodes: list[Node]) -> int:
    transposes = (node for node in nodes if node.type == OpType.TRANSPOSE)
    return sum(
        node.output.nbytes
        for node in transposes
        if not _is_plain(node.input().shape, _axes(node.input(1), len(node.input().shape)))
    )


def _axes(given: Tensor, rank: int) -> Order:
    return tuple(axis % rank for axis in given.values.ravel().tolist())


def _long_axes(shape: Shape, order: Sequence[int] | None = None) -> list[int]:
    return [axis for axis in order or range(len(shape)) if shape[axis] != 1]


def _is_plain(shape: Shape, order: Order) -> bool:
    """Whether this order is the row-major one, but for axes of length 1."""
    return _long_axes(shape, order) == _long_axes(shape)


def _permuted(shape: Shape, order: Sequence[int]) -> Shape:
    return tuple(shape[axis] for axis in order)


class _Rewriter:
    """Every tensor is still made in its own order too, by a TRANSPOSE that is dead if unread."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._stored: dict[Tensor, _Stored] = {}
        self._flattened: dict[Tensor, Tensor] = {}  # The result of a reshape, and its source.
        self._views: dict[tuple[Tensor, Shape], Tensor] = {}

    def add(self, node: Node) -> None:
        start = len(self.nodes)
        tensors = node.present_inputs + node.outputs
        is_simple = not any(t.is_state or not t.size for t in tensors)
        if not (is_simple and self._rewrite(node)):
            self.nodes.append(node)
        for new in self.nodes[start:]:
            new.id = node.id

    def _rewrite(self, node: Node) -> bool:
        if node.type == OpType.TRANSPOSE:
            return self._transpose(node)
        if node.type in RESHAPES:
            return self._reshape(node)
        if node.type == OpType.FULLY_CONNECTED:
            return self._dense(node)
        moved = [tensor for tensor in node.present_inputs if tensor in self._stored]
        if not moved:
            return False
        largest = max(moved, key=lambda tensor: tensor.size)
        order = self._stored[largest].order
        if node.type in REDUCTIONS:
            return self._reduction(node, order)
        if node.type in _LISTS_BY_AXIS:
            return self._by_axis(node, order)
        if node.type == OpType.CONCATENATION:
            axis = order.index(node.options.axis % len(order))
            node = replace(node, options=replace(node.options, axis=axis))
        elif node.type not in UNARY | BROADCASTING or len(order) != len(node.output.shape):
            return False
        inputs = [self._operand(tensor, order) for tensor in node.present_inputs]
        return all(inputs) and self._emit(replace(node, inputs=inputs), order)

    def _transpose(self, node: Node) -> bool:
        source, rank = node.input(), len(node.input().shape)
        if source.quant != node.output.quant or not rank:
            return False
        stored = self._stored.get(source, _Stored(source, tuple(range(rank))))
        order = tuple(map(_axes(node.input(1), rank).index, stored.order))
        return self._publish(node.output, _Stored(stored.data, order))

    def _reshape(self, node: Node) -> bool:
        """One that only adds or drops axes of length 1 keeps the order of the others."""
        source, output = node.input(), node.output
        stored = self._stored.get(source)
        if not stored or source.quant != output.quant:
            return False
        before, after = _long_axes(source.shape), _long_axes(output.shape)
        if _permuted(source.shape, before) != _permuted(output.shape, after):
            self._flattened[output] = source
            return False
        units = [axis for axis in range(len(output.shape)) if axis not in after]
        long = [after[before.index(axis)] for axis in _long_axes(source.shape, stored.order)]
        return self._publish(output, _Stored(stored.data, (*units, *long)))

    def _by_axis(self, node: Node, order: Order) -> bool:
        end = 1 + _LISTS_BY_AXIS[node.type]
        lists = node.present_inputs[1:end]
        if not all(t.is_constant and t.shape[:1] == (len(order),) for t in lists):
            return False
        reordered = (Tensor.constant(t.name, t.values[[*order]]) for t in lists)
        inputs = [self._operand(node.input(), order), *reordered, *node.inputs[end:]]
        return all(inputs[:1]) and self._emit(replace(node, inputs=inputs), order)

    def _reduction(self, node: Node, order: Order) -> bool:
        """A quantised product rounds at each step, so its order matters."""
        if node.type == OpType.REDUCE_PROD:
            return False
        axes = _axes(node.input(1), len(order))
        inputs = [self._operand(node.input(), order), indices("axes", [*map(order.index, axes)])]
        if not node.options.keep_dims:
            kept = [axis for axis in order if axis not in axes]
            order = tuple(map(sorted(kept).index, kept))
        return all(inputs) and self._emit(replace(node, inputs=inputs), order)

    def _dense(self, node: Node) -> bool:
        """Reorders a dense layer's columns to suit flattened data, and says whether it did."""
        source, weights = self._flattened.get(node.input()), node.input(1)
        if not source or not weights.is_constant or weights.shape[1] != source.size:
            return False
        stored = self._stored[source]
        columns = np.arange(source.size).reshape(source.shape).transpose(stored.order).ravel()
        weights = Tensor.constant(weights.name, weights.values.take(columns, 1), weights.quant)
        inputs = [self._reshaped(stored.data, node.input().shape), weights, *node.inputs[2:]]
        self.nodes.append(replace(node, inputs=inputs))
        return True

    def _operand(self, tensor: Tensor, order: Order) -> Tensor | None:
        """The tensor with its axes in this order, if that moves nothing at run time."""
        shape = with_rank(tensor.shape, len(order))
        if tensor.is_constant:
            if tensor.quant and tensor.quant.per_channel:
                return None
            values = tensor.values.reshape(shape).transpose(order).copy()
            return Tensor.constant(tensor.name, values, tensor.quant)
        stored = self._stored.get(tensor, _Stored(tensor, tuple(range(len(tensor.shape)))))
        gained = len(shape) - len(tensor.shape)
        lies = [axis + gained for axis in _long_axes(tensor.shape, stored.order)]
        if lies != _long_axes(shape, order):
            return None
        return self._reshaped(stored.data, _permuted(shape, order))

    def _reshaped(self, source: Tensor, shape: Shape) -> Tensor:
        """The same tensor each time, so that both operands of `x * sigmoid(x)` still fuse."""
        if source.shape == shape:
            return source
        key = source, shape
        if key not in self._views:
            self._views[key] = source.like("reshaped", shape)
            self.nodes.append(Node(OpType.RESHAPE, [source], [self._views[key]]))
        return self._views[key]

    def _emit(self, node: Node, order: Order) -> bool:
        result = node.output.like("unmoved", _permuted(node.output.shape, order))
        self.nodes.append(replace(node, outputs=[result]))
        return self._publish(node.output, _Stored(result, order))

    def _publish(self, tensor: Tensor, stored: _Stored) -> bool:
        if _is_plain(tensor.shape, stored.order):
            self.nodes.append(Node(OpType.RESHAPE, [stored.data], [tensor]))
            return True
        self._stored[tensor] = stored
        source = self._reshaped(stored.data, _permuted(tensor.shape, stored.order))
        back = indices("order", np.argsort(stored.order))
        self.nodes.append(Node(OpType.TRANSPOSE, [source, back], [tensor]))
        return True
