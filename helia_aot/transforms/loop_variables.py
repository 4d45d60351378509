"""Takes out of each WHILE the variables that it need not carry."""

from collections.abc import Iterator

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.analysis.liveness import live_nodes
from helia_aot.aot.operators.control.calls import copy, without
from helia_aot.aot.operators.control.counting import Counter, counted_rounds, counters
from helia_aot.aot.operators.movement.mover import Selection
from helia_aot.registry import RegistryContext


def prune_loop_variables(graph: Graph, registry: RegistryContext) -> None:
    if not (loops := [node for node in graph.nodes if node.type == OpType.WHILE]):
        return
    readers = graph.sole_consumers()
    for loop in loops:
        _keep_only_last_steps(loop, readers, registry)
    graph.nodes = live_nodes(graph.nodes, graph.outputs)
    used = {*graph.consumers(), *graph.outputs}
    graph.rewrite(lambda n: [n, *_share_equal_results(n, used)] if n in loops else None)
    for loop in loops:
        _drop_unused(loop, used)


def _keep_only_last_steps(
    loop: Node, readers: dict[Tensor, Node], registry: RegistryContext
) -> None:
    """A sequence of which only the last step is used becomes a variable that holds one step."""
    (condition, body), rounds = loop.subgraphs, counted_rounds(loop)
    steps = {body.inputs[i] for i, counter in counters(loop).items() if counter == Counter(0, 1)}
    inner_readers, consumers = body.sole_consumers(), body.consumers()
    for index, sequence in enumerate(body.inputs):
        update = inner_readers.get(sequence)
        if not (update and update.type == OpType.DYNAMIC_UPDATE_SLICE and update.input(2) in steps):
            continue
        item, result = update.input(1), update.output
        private = result is body.outputs[index] and body.outputs.count(result) == 1
        private &= update.input() is sequence is not item and not consumers[result]
        if not (private and sequence.shape == (rounds, *item.shape[1:]) and item.shape[0] == 1):
            continue
        if taker := _last_step_taker(loop.outputs[index], readers, registry):
            for tensor in (sequence, condition.inputs[index], loop.outputs[index]):
                tensor.shape = item.shape
            loop.inputs[index] = Tensor.constant("unread", item.initial_value(), item.quant)
            body.outputs[index] = item
            body.nodes.remove(update)
            taker.become_reshape(loop.outputs[index])


def _last_step_taker(
    sequence: Tensor, readers: dict[Tensor, Node], registry: RegistryContext
) -> Node | None:
    """Follows the elements' numbers through reshapes and slices, until only the last remains."""
    tensor, numbers = sequence, np.arange(sequence.size).reshape(sequence.shape)
    last = numbers[-1].ravel()
    while (node := readers.get(tensor)) and len(node.outputs) == 1 and not node.output.is_state:
        operator = registry.operator_for(node)
        if not isinstance(operator, Selection) or operator.sources != [tensor]:
            break
        tensor, numbers = node.output, operator.select(numbers)[0].reshape(node.output.shape)
        if np.array_equal(numbers.ravel(), last):
            return node
    return None


def _share_equal_results(loop: Node, used: set[Tensor]) -> Iterator[Node]:
    """Keras carries a layer's last output twice. One becomes a copy, made after the loop."""
    body = loop.subgraphs[1]
    if not counted_rounds(loop):
        return
    reshapes = {n.output: n.input() for n in body.nodes if n.type == OpType.RESHAPE}
    read, places = body.consumers(), {tensor: i for i, tensor in enumerate(body.outputs)}
    for index, tensor in enumerate(body.outputs):
        twin = places.get(reshapes.get(tensor, tensor), index)
        is_state = bool(read[body.inputs[twin]]) and not read[body.inputs[index]]
        if is_state and loop.outputs[index] in used:
            yield copy(loop.outputs[twin], loop.outputs[index], loop)
            used.add(loop.outputs[twin])
            loop.outputs[index] = loop.outputs[index].like("unused")


def _drop_unused(loop: Node, used: set[Tensor]) -> None:
    condition, body = loop.subgraphs
    tested = {*condition.consumers(), *condition.outputs}
    places = range(len(loop.inputs))
    needed = {i for i in places if loop.outputs[i] in used or condition.inputs[i] in tested}
    while True:
        results = [body.outputs[index] for index in needed]
        nodes = live_nodes(body.nodes, results)
        read = {*results, *(tensor for node in nodes for tensor in node.present_inputs)}
        if not (more := {index for index in places if body.inputs[index] in read} - needed):
            break
        needed |= more
    unused = set(places) - needed
    loop.inputs = [*without(loop.present_inputs, unused)]
    loop.outputs = without(loop.outputs, unused)
    condition.inputs = without(condition.inputs, unused)
    body.inputs, body.outputs = without(body.inputs, unused), without(body.outputs, unused)
    body.nodes = nodes
