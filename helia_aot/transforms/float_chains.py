"""Gathers a float logistic or tanh, and the arithmetic round it, into one pass over memory.

In a recurrent cell the tensors are short, so that separate calls are mostly set-up. A chain's
functions are also quicker, because they are within 4e-7 of the truth rather than within a few
units in the last place. So a chain ends in a function only inside a loop: elsewhere that result
may be a probability, which must not exceed 1.
"""

from collections import defaultdict

import numpy as np

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import FUSED_RECURRENT
from helia_aot.aot.operators.elementwise.broadcast import is_uniform
from helia_aot.aot.operators.elementwise.float_chain import (
    ARITHMETIC,
    GATES,
    INPUT,
    LAST_START,
    MOST_INPUTS,
    NUMBER,
    FloatChain,
    Step,
)
from helia_aot.registry import RegistryContext
from helia_aot.transforms.gates import Part, RowParts

_MOST_NODES = 12  # So that no more than five results wait while a gate takes three registers.


def fuse_float_chains(graph: Graph, registry: RegistryContext) -> None:
    if FloatChain.TYPES[0] in registry.target.operators:
        _fuse(graph, registry, ARITHMETIC)
        for node in graph.nodes:
            for body in node.subgraphs if node.type in (OpType.WHILE, *FUSED_RECURRENT) else ():
                _fuse(body, registry, GATES)


def _fuse(graph: Graph, registry: RegistryContext, endings: tuple[str, ...]) -> None:
    if not any(node.type in GATES and _can_join(node, registry) for node in graph.nodes):
        return
    chains, taken = _Chains(graph, registry), set[Node]()
    for place, last in reversed([*enumerate(graph.nodes)]):
        if last.type in endings and last not in taken and _can_join(last, registry):
            members = chains.ending_in(last)
            if any(member.type in GATES for member in members):
                taken.update(members)
                graph.nodes[place] = chains.as_one(members)
    graph.nodes = [node for node in graph.nodes if node not in taken]


def _can_join(node: Node, registry: RegistryContext) -> bool:
    return (
        node.type in (*GATES, *ARITHMETIC)
        and node.output.dtype is DType.FLOAT32
        and getattr(node.options, "activation", Activation.NONE) is Activation.NONE
        and {t.size for t in node.present_inputs if not is_uniform(t)} == {node.output.size}
        and registry.is_built_in(node)
    )


class _Chains:
    def __init__(self, graph: Graph, registry: RegistryContext) -> None:
        self._registry, self._row_parts = registry, RowParts(graph, registry)
        self._outputs, self._readers = set(graph.outputs), graph.consumers()
        self._producers = graph.producers()
        self._places = {node: place for place, node in enumerate(graph.nodes)}
        self._writes: defaultdict[Tensor, list[int]] = defaultdict(list)
        for node, place in self._places.items():
            for tensor in (t for one in (node, *node.inner_nodes) for t in one.outputs):
                self._writes[tensor].append(place)

    def ending_in(self, last: Node) -> list[Node]:
        """The nodes whose results only `last` needs, and then itself, in their order."""
        members, waiting = [last], self._sources(last)
        while waiting and len(members) < _MOST_NODES:
            node = max(waiting, key=self._places.__getitem__)  # After all of its readers.
            waiting.remove(node)
            if set(self._readers[node.output]) <= set(members) and self._can_wait(node, last):
                members.insert(0, node)
                waiting |= self._sources(node)
        while len(self.as_one(members).inputs) > MOST_INPUTS:
            del members[0]
        return members

    def _sources(self, node: Node) -> set[Node]:
        hidden = (t for t in node.present_inputs if not (t.is_state or t in self._outputs))
        producers = filter(None, map(self._producers.get, hidden))
        return {one for one in producers if _can_join(one, self._registry)}

    def _can_wait(self, node: Node, last: Node) -> bool:
        """Whether nothing between the two writes state that `node` reads."""
        writes = (place for tensor in node.present_inputs for place in self._writes[tensor])
        return not any(self._places[node] < place < self._places[last] for place in writes)

    def as_one(self, members: list[Node]) -> Node:
        inputs: dict[Tensor, int] = {}
        steps: list[Step] = []
        places: dict[Tensor, int] = {}
        for node in members:
            for tensor in node.present_inputs:
                if tensor not in places:
                    places[tensor] = len(steps)
                    steps.append(self._operand(tensor, inputs))
            steps.append(Step(str(node.type), tuple(places[t] for t in node.present_inputs)))
            places[node.output] = len(steps) - 1
        last = members[-1]
        return Node(FloatChain.TYPES[0], [*inputs], last.outputs, tuple(steps), last.id)

    def _operand(self, tensor: Tensor, inputs: dict[Tensor, int]) -> Step:
        if is_uniform(tensor):
            return Step(NUMBER, value=np.float32(tensor.values.flat[0]))
        part = self._row_parts.of(tensor)
        if not part or part.start > LAST_START:
            part = Part(tensor, 0)
        return Step(INPUT, value=inputs.setdefault(part.row, len(inputs)), start=part.start)
