"""Turns Keras's TimeDistributed, exported as a copy of its layers for each step, into one batch."""

from dataclasses import replace

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import BROADCASTING, CONVOLUTIONS, POOLS, RESHAPES, UNARY
from helia_aot.aot.operators.linear.rewrites import reshaped
from helia_aot.registry import RegistryContext
from helia_aot.transforms.slices import picked_positions

_BATCHABLE = {OpType.FULLY_CONNECTED, OpType.SOFTMAX}.union(
    BROADCASTING, CONVOLUTIONS, POOLS, RESHAPES, UNARY
)


def batch_time_steps(graph: Graph, registry: RegistryContext) -> None:
    producers = graph.producers()
    graph.rewrite(lambda node: _batched(node, producers, registry))


def _batched(
    pack: Node, producers: dict[Tensor, Node], registry: RegistryContext
) -> list[Node] | None:
    if pack.type != OpType.PACK or pack.options.axis != 0 or len(pack.inputs) < 2:
        return None
    layers: list[Node] = []
    steps = pack.present_inputs
    while all(step in producers and not step.is_state for step in steps):
        copies = [producers[step] for step in steps]
        if not all(_is_copy(node, copies[0]) for node in copies):
            break
        layers.insert(0, copies[0])
        steps = [node.input() for node in copies]
    source = _split_into(steps, producers, registry) if layers else None
    if not source or layers[-1].output.quant != pack.output.quant:
        return None
    nodes = [replace(reshaped(source, (len(steps), *steps[0].shape[1:])), id=layers[0].id)]
    for layer in layers:
        output = layer.output.like("steps", (len(steps), *layer.output.shape[1:]))
        if layer.type in RESHAPES:
            nodes.append(Node(OpType.RESHAPE, [nodes[-1].output], [output], id=layer.id))
        else:
            inputs = [nodes[-1].output, *layer.inputs[1:]]
            nodes.append(replace(layer, inputs=inputs, outputs=[output]))
    return [*nodes, Node(OpType.RESHAPE, [nodes[-1].output], pack.outputs, id=pack.id)]


def _is_copy(node: Node, first: Node) -> bool:
    """Whether it does to its own batch of one exactly what `first` does."""
    if node.type not in _BATCHABLE or (node.type, node.options) != (first.type, first.options):
        return False
    source, output = node.input(), node.output
    gains_axes = node.type in BROADCASTING and len(source.shape) != len(output.shape)
    return (
        not gains_axes
        and all(len(t.shape) > 1 and t.shape[0] == 1 for t in (source, output))
        and _is_alike(source, first.input())
        and _is_alike(output, first.output)
        and len(node.inputs) == len(first.inputs)
        and all(map(_is_same_constant, node.inputs[1:], first.inputs[1:]))
    )


def _is_alike(one: Tensor, other: Tensor) -> bool:
    return (one.dtype, one.shape, one.quant) == (other.dtype, other.shape, other.quant)


def _is_same_constant(one: Tensor | None, other: Tensor | None) -> bool:
    if not (one and other and one.is_constant and other.is_constant):
        return one is other is None
    return one is other or (_is_alike(one, other) and np.array_equal(one.values, other.values))


def _split_into(
    steps: list[Tensor], producers: dict[Tensor, Node], registry: RegistryContext
) -> Tensor | None:
    """The tensor that holds `steps` one after another, and from which they are cut."""
    cuts = [producers[step] for step in steps if step in producers]
    if len(cuts) < len(steps) or not cuts[0].optional_input(0):
        return None
    source, size = cuts[0].input(), steps[0].size
    if source.is_state or (source.size, source.quant) != (len(steps) * size, steps[0].quant):
        return None
    for number, cut in enumerate(cuts):
        picked = picked_positions(cut, source, registry)
        wanted = np.arange(number * size, (number + 1) * size)
        if len(picked) != 1 or not np.array_equal(picked[0].ravel(), wanted):
            return None
    return source
