"""IF."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Node, Shape
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, RunGraph, rule
from helia_aot.aot.operators.control import calls
from helia_aot.errors import Unsupported

BRANCH = "BRANCH"


class If(AotOperator):
    TYPES: ClassVar[tuple[str, ...]] = (OpType.IF,)
    INPUT_TYPES = {0: (DType.BOOL,)}
    OUTPUTS = None
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel.

    @rule("The condition is a single value")
    def scalar_condition(self) -> object:
        condition = self.node.input()
        return condition.describe() if condition.size != 1 else None

    def bind_subgraphs(self) -> None:
        node = self.node
        condition, *arguments = node.present_inputs
        constant = {index for index, tensor in enumerate(arguments) if tensor.is_constant}
        for graph in node.subgraphs:
            calls.check_types("a branch's inputs", graph.inputs, arguments)
            calls.check_types("a branch's outputs", graph.outputs, node.outputs)
            calls.bind(graph, arguments, constant)
        node.inputs = [condition, *calls.without(arguments, constant)]

    def infer_shapes(self) -> Sequence[Shape]:
        first, second = ([t.shape for t in graph.outputs] for graph in self.node.subgraphs)
        if first != second:
            raise Unsupported(
                f"its shapes depend on the data: {first} in one branch and {second} in the other",
                "Make both branches give the same shapes.",
            )
        return first

    def execute(self, inputs: list[Any], run_graph: RunGraph) -> Sequence[np.ndarray]:
        return run_graph(inputs[1:], self.node.subgraphs[0 if inputs[0].all() else 1])

    def lower(self) -> list[Node] | None:
        node = self.node
        condition, *arguments = node.present_inputs
        results, outside = [*map(calls.variable_for, node.outputs)], [*dict.fromkeys(arguments)]
        branches = []
        for graph in node.subgraphs:
            nodes = calls.opened(graph, dict(enumerate(arguments)), node)
            nodes += (calls.copy(*ends, node) for ends in zip(graph.outputs, results, strict=True))
            branches.append(Graph(graph.name, [*outside], [*results], nodes))
        return [
            Node(BRANCH, [condition, *outside], results, subgraphs=branches),
            *(calls.copy(*ends, node) for ends in zip(results, node.outputs, strict=True)),
        ]


class Branch(If):
    """An IF whose branches read the tensors outside them, and write their results to variables."""

    TYPES = (BRANCH,)
    TEMPLATE = "branch"
    MAY_FAIL = True

    def lower(self) -> None:
        return None

    def compute_values(self) -> dict[str, Any]:
        values = {"condition": self.node.input(), "branches": self.node.subgraphs}
        return super().compute_values() | values
