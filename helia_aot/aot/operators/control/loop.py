"""WHILE. It stays a loop in C, which is counted or else bounded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Node, Shape, Tensor
from helia_aot.analysis.liveness import live_nodes
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, RunGraph, rule
from helia_aot.aot.operators.control import calls
from helia_aot.aot.operators.control.counting import Counter, counted_rounds, counters
from helia_aot.errors import CompileError, Obstacle, Unsupported
from helia_aot.limits import MAX_NESTED_ROUNDS, MAX_OPEN_ROUNDS

LOOP = "LOOP"


@dataclass(frozen=True)
class LoopOptions:
    rounds: int  # For a loop with a condition, the most that it may make.
    counters: tuple[Counter, ...] = ()  # The loop itself writes them, as the body's first inputs.


def _inner_rounds(node: Node) -> int:
    """The most times that any one node under this one runs, for each time that its graph does."""
    inner = (n for graph in node.subgraphs for n in graph.nodes if n.subgraphs)
    return max((_most_rounds(n) * _inner_rounds(n) for n in inner), default=1)


def _most_rounds(node: Node) -> int:
    if node.type != OpType.WHILE:
        return node.options.rounds if node.type == LOOP else 1
    rounds = counted_rounds(node)
    if rounds is None:
        return min(MAX_OPEN_ROUNDS, MAX_NESTED_ROUNDS // max(_inner_rounds(node), 1))
    return rounds


def run_counts(graph: Graph, runs: int = 1) -> dict[Node, int]:
    """How often each node runs, once loops are lowered. A loop that the data ends counts once."""
    counts = dict.fromkeys(graph.nodes, runs)
    for node in graph.nodes:
        is_counted = node.type == LOOP and len(node.subgraphs) == 1  # It needs no condition.
        for subgraph in node.subgraphs:
            counts |= run_counts(subgraph, runs * node.options.rounds if is_counted else runs)
    return counts


def _endless(node: Node, rounds: int) -> CompileError:
    problem = f"the loop has not ended after {rounds} rounds"
    return CompileError(Obstacle(node.describe(), problem, "Correct its condition."))


class While(AotOperator):
    TYPES = (OpType.WHILE,)
    REQUIRED_INPUTS = 0
    OUTPUTS = None
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel.

    @rule("The condition gives a single bool")
    def scalar_condition(self) -> object:
        outputs = self.node.subgraphs[0].outputs
        found = [(tensor.dtype, tensor.size) for tensor in outputs]
        return [tensor.describe() for tensor in outputs] if found != [(DType.BOOL, 1)] else None

    def bind_subgraphs(self) -> None:
        """Constants that the body only hands on become constants inside it."""
        node, (condition, body) = self.node, self.node.subgraphs
        arguments = node.present_inputs
        for tensors in (condition.inputs, body.inputs, body.outputs, node.outputs):
            calls.check_types("its loop variables", tensors, arguments)
        constant = {i for i in invariants(node) if arguments[i].is_constant}
        for index in constant:
            output, argument = node.outputs[index], arguments[index]
            output.shape, output.data = argument.shape, argument.data
        calls.bind(condition, arguments, constant)
        calls.bind(body, arguments, constant)
        node.inputs = [*calls.without(arguments, constant)]
        node.outputs = calls.without(node.outputs, constant)
        body.outputs = calls.without(body.outputs, constant)

    def infer_shapes(self) -> Sequence[Shape]:
        node, body = self.node, self.node.subgraphs[1]
        for before, after in zip(body.inputs, body.outputs, strict=True):
            may_change = before.dtype is DType.LIST or (before.size, after.size) == (1, 1)
            if before.shape != after.shape and not may_change:
                raise Unsupported(
                    f"a shape depends on the data: {before.describe()} becomes {after.describe()}",
                    "Keep the shapes the same in each round, or unroll the loop.",
                )
        if (rounds := _most_rounds(node) * _inner_rounds(node)) > MAX_NESTED_ROUNDS:
            raise Unsupported(f"it makes {rounds} rounds, above the limit of {MAX_NESTED_ROUNDS}")
        ends = zip(body.inputs, body.outputs, strict=True)
        return [(after if after.dtype is DType.LIST else before).shape for before, after in ends]

    def execute(self, inputs: list[Any], run_graph: RunGraph) -> Sequence[np.ndarray]:
        (condition, body), rounds = self.node.subgraphs, _most_rounds(self.node)
        for _ in range(rounds + 1):
            if not run_graph(inputs, condition)[0].all():
                return inputs
            inputs = run_graph(inputs, body)
        raise _endless(self.node, rounds)

    def lower(self) -> list[Node]:
        node, (condition, body) = self.node, self.node.subgraphs
        rounds, is_counted = _most_rounds(node), counted_rounds(node) is not None
        counted = counters(node) if is_counted else {}
        outside = {index: node.input(index) for index in invariants(node)}
        changing = (index for index in range(len(node.inputs)) if index not in counted | outside)
        variables = {index: calls.variable_for(body.inputs[index]) for index in changing}
        sources, results = outside | variables, [*variables.values()]
        captured = [*dict.fromkeys(outside.values())]

        nodes = calls.opened(body, sources, node)
        nodes += (calls.copy(body.outputs[index], v, node) for index, v in variables.items())
        nodes = live_nodes(nodes, [])
        read = {tensor for inner in nodes for tensor in inner.present_inputs}
        used = {body.inputs[i]: c for i, c in counted.items() if body.inputs[i] in read}
        graphs = [Graph(body.name, [*used, *captured], [*results], nodes)]
        if not is_counted:
            nodes = calls.opened(condition, sources, node)
            graphs.insert(0, Graph(condition.name, [*captured], condition.outputs, nodes))

        options = LoopOptions(rounds, tuple(used.values()))
        for index, counter in counted.items():
            sources[index] = Tensor.constant("count", np.array(counter.after(rounds), np.int32))
        return [
            *(calls.copy(node.input(index), v, node) for index, v in variables.items()),
            Node(LOOP, [*captured, *results], results, options, subgraphs=graphs),
            *(calls.copy(source, node.outputs[index], node) for index, source in sources.items()),
        ]


def invariants(loop: Node) -> list[int]:
    """The places of the variables that the body of a WHILE hands on unchanged."""
    body = loop.subgraphs[1]
    return [index for index, tensor in enumerate(body.inputs) if body.outputs[index] is tensor]


class Loop(AotOperator):
    """A WHILE whose graphs read the tensors outside them, and keep what changes in variables.

    Its inputs are those tensors and then the variables, which are also its outputs.
    """

    TYPES = (LOOP,)
    TEMPLATE = "loop"
    MAY_FAIL = True
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel.

    def execute(self, inputs: list[Any], run_graph: RunGraph) -> Sequence[np.ndarray]:
        node, options = self.node, self.node.options
        *conditions, body = node.subgraphs
        count = len(inputs) - len(node.outputs)
        captured, results = inputs[:count], inputs[count:]
        for done in range(options.rounds + len(conditions)):
            if conditions and not run_graph(captured, conditions[0])[0].all():
                return results
            counts = [np.array(counter.after(done)) for counter in options.counters]
            results = run_graph(counts + captured, body)
        if conditions:
            raise _endless(node, options.rounds)
        return results

    def compute_values(self) -> dict[str, Any]:
        *conditions, body = self.node.subgraphs
        options = self.node.options
        return super().compute_values() | {
            "rounds": options.rounds,
            "body": body,
            "counters": [[*pair] for pair in zip(body.inputs, options.counters, strict=False)],
            "condition": conditions[0] if conditions else None,
            "proceed": conditions[0].outputs[0] if conditions else None,
        }
