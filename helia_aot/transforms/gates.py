"""Makes fewer and longer calls of a recurrent step, since short ones are mostly set-up."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.layout import TENSOR_ALIGNMENT
from helia_aot.air.options import FullyConnectedOptions
from helia_aot.aot.operators.linear.float_layers import DenseFloat, is_stored_as_halves
from helia_aot.registry import RegistryContext
from helia_aot.transforms.slices import as_plain_slices, slice_node

_MOST_JOINED = 2  # Inputs for each output. Copying more would cost what the addition did.


def merge_dense_sums(graph: Graph, registry: RegistryContext) -> None:
    """The sum of two dense layers with one row, or of one and a constant, is one dense layer."""
    sole = graph.sole_consumers()
    waiting: dict[Tensor, DenseFloat] = {}  # Layers that could as well run later.

    def merge(node: Node) -> list[Node]:
        terms = node.present_inputs
        is_sum = node.type == OpType.ADD and {t.size for t in terms} == {node.output.size}
        is_sum = is_sum and registry.is_built_in(node)
        if node.writes_state:
            waiting.clear()
        layers = [waiting[t] for t in dict.fromkeys(terms) if is_sum and t in waiting]
        nodes = (layers and _merged_sum(node, layers, sole)) or [node]
        layer = registry.operator_for(nodes[-1])
        if isinstance(layer, DenseFloat) and _is_linear_row(layer) and node.output in sole:
            waiting[node.output] = layer
        return nodes

    graph.rewrite(merge)


def _is_linear_row(layer: DenseFloat) -> bool:
    node = layer.node
    return node.options.activation is Activation.NONE and node.output.size == layer.channels


def _merged_sum(add: Node, layers: list[DenseFloat], sole: dict[Tensor, Node]) -> list[Node] | None:
    constants = [term.values.reshape(-1) for term in add.present_inputs if term.is_constant]
    if len(layers) + len(constants) != 2:
        return None
    steps, source, weights = Builder(add.id), layers[0].node.input(), layers[0].weights
    if not constants:
        if not _can_join(layers, sole):
            return None
        weights = Tensor.constant(weights.name, np.hstack([one.weights.values for one in layers]))
        rows = [_as_row(steps, layer.node.input()) for layer in layers]
        source = steps.add(OpType.CONCATENATION, *rows, result=(1, weights.shape[1]))
    bias = np.add(*(layer.bias_values for layer in layers), *constants)
    options, shape = FullyConnectedOptions(add.options.activation), (1, len(bias))
    steps.add(OpType.FULLY_CONNECTED, source, weights, bias, options=options, result=shape)
    if add.output.shape == shape:
        steps.nodes[-1].outputs = add.outputs
    else:
        steps.add(OpType.RESHAPE, steps.nodes[-1].output, result=add.output)
    return steps.nodes


def _can_join(layers: list[DenseFloat], sole: dict[Tensor, Node]) -> bool:
    """Weights that other layers share would be stored twice."""
    parts = [layer.weights for layer in layers]
    if not all(part in sole and part.dtype is DType.FLOAT32 for part in parts):
        return False
    joined = np.hstack([part.values for part in parts])
    is_narrow = any(map(is_stored_as_halves, [joined, *(part.values for part in parts)]))
    return not is_narrow and joined.shape[1] <= _MOST_JOINED * len(joined)


def _as_row(steps: Builder, tensor: Tensor) -> Tensor:
    shape = (1, tensor.size)
    return tensor if tensor.shape == shape else steps.add(OpType.RESHAPE, tensor, result=shape)


@dataclass(frozen=True)
class Part:
    """Where a tensor lies in a longer row."""

    row: Tensor
    start: int


class RowParts:
    """Finds the tensors that are cut from longer rows. It looks at each cutting node only once."""

    def __init__(self, graph: Graph, registry: RegistryContext) -> None:
        self._producers = graph.producers()
        self._cuts = cache(lambda node: as_plain_slices(node, registry) or [])

    def of(self, tensor: Tensor) -> Part | None:
        producer = self._producers.get(tensor)
        if not producer or tensor.shape != (1, tensor.size) or producer.touches_state:
            return None
        cuts = (cut for cut in self._cuts(producer) if cut.output is tensor)
        rows = (cut for cut in cuts if cut.input().shape[0] == 1)
        return next((Part(cut.input(), int(cut.input(1).values[1])) for cut in rows), None)


def merge_gates(graph: Graph, registry: RegistryContext) -> None:
    """One operator on neighbouring parts of the same rows runs once, on those parts together."""
    row_parts = RowParts(graph, registry)
    for kind in OpType.ADD, OpType.LOGISTIC, OpType.TANH:
        groups: defaultdict[Any, list[tuple[list[Part], Node]]] = defaultdict(list)
        for node in graph.nodes:
            if node.type == kind and (parts := _parts_read(node, row_parts)):
                places = tuple((part.row, part.start - parts[0].start) for part in parts)
                groups[node.options, node.output.quant, places].append((parts, node))
        order = {node: index for index, node in enumerate(graph.nodes)}
        merged: dict[Node, list[Node]] = {}
        for group in groups.values():
            for parts, run in _runs(group):
                merged |= {node: [] for node in run}
                merged[min(run, key=order.__getitem__)] = _together(parts, run)
        graph.nodes = [new for node in graph.nodes for new in merged.get(node, [node])]
        row_parts = RowParts(graph, registry) if merged else row_parts


def _parts_read(node: Node, row_parts: RowParts) -> list[Part] | None:
    shape = (1, node.output.size)
    if node.output.nbytes % TENSOR_ALIGNMENT or node.touches_state:  # Parts would need copying.
        return None
    inputs = node.present_inputs
    parts = [part for tensor in inputs if tensor.shape == shape and (part := row_parts.of(tensor))]
    return parts if len(parts) == len(inputs) else None


def _runs(group: list[tuple[list[Part], Node]]) -> list[tuple[list[Part], list[Node]]]:
    """Each run of two or more neighbours, with the parts that its first node reads."""
    runs: list[tuple[list[Part], list[Node]]] = []
    end = None
    for parts, node in sorted(group, key=lambda member: member[0][0].start):
        if parts[0].start != end:
            runs.append((parts, []))
        runs[-1][1].append(node)
        end = parts[0].start + node.output.size
    return [(parts, run) for parts, run in runs if len(run) > 1]


def _together(parts: list[Part], run: list[Node]) -> list[Node]:
    first, count = run[0], sum(node.output.size for node in run)
    whole = first.output.like("gates", (1, count))
    cuts = [
        slice_node(p.row, (0, p.start), p.row.like("gates", whole.shape), first.id) for p in parts
    ]
    nodes, start = [*cuts, replace(first, inputs=[c.output for c in cuts], outputs=[whole])], 0
    for node in run:
        nodes.append(slice_node(whole, (0, start), node.output, node.id))
        start += node.output.size
    return nodes
