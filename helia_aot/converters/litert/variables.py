"""Turns resource variables into state tensors, and drops their handles."""

from collections import Counter
from dataclasses import replace

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph, Model, Node, Tensor
from helia_aot.air.options import SvdfOptions

_Handles = dict[Tensor, str]  # Each handle's variable.


def resolve_variables(model: Model) -> None:
    """A node whose handle cannot be traced keeps it, and its operator then refuses it."""
    _resolve(model.main, {}, {})


def mark_shared_memories(graph: Graph) -> None:
    """An SVDF may keep its memory in any order, unless something else sees it."""
    uses = Counter(graph.outputs + [tensor for node in graph.nodes for tensor in node.outputs])
    for node in graph.nodes:
        is_shared = any(tensor.is_state and uses[tensor] > 1 for tensor in node.outputs)
        if is_shared and isinstance(node.options, SvdfOptions):
            node.options = replace(node.options, shares_memory=True)


def _resolve(graph: Graph, handles: _Handles, states: dict[str, Tensor]) -> None:
    kept = []
    for node in graph.nodes:
        if node.type == OpType.VAR_HANDLE and len(node.outputs) == 1 and node.options:
            handles[node.output] = node.options.name
            continue
        kept.append(node)
        name = handles.get(node.input()) if node.optional_input(0) else None
        values = node.present_inputs[1:] + node.outputs
        if node.subgraphs:
            _pass_handles(node, handles, states)
        elif name is not None and len(values) == 1:
            fresh = Tensor(name, values[0].dtype, values[0].shape, values[0].quant, is_state=True)
            if node.type == OpType.READ_VARIABLE and node.outputs:
                node.inputs = [states.setdefault(name, fresh)]
            elif node.type == OpType.ASSIGN_VARIABLE and not node.outputs:
                node.inputs, node.outputs = [*values], [states.setdefault(name, fresh)]
    graph.nodes = kept


def _pass_handles(node: Node, handles: _Handles, states: dict[str, Tensor]) -> None:
    arguments = node.inputs[1:] if node.type == OpType.IF else node.inputs
    passed = {i: handles[t] for i, t in enumerate(arguments) if t and t in handles}
    if any(len(graph.inputs) != len(arguments) for graph in node.subgraphs):
        passed = {}
    if node.type == OpType.WHILE and passed:
        body = node.subgraphs[1]
        fits = len(body.outputs) == len(node.outputs) == len(arguments)
        passed = {
            i: name for i, name in passed.items() if fits and body.outputs[i] is body.inputs[i]
        }
        handles |= {node.outputs[i]: name for i, name in passed.items()}
        node.outputs = [t for i, t in enumerate(node.outputs) if i not in passed]
        body.outputs = [t for i, t in enumerate(body.outputs) if i not in passed]
    first = len(node.inputs) - len(arguments)
    node.inputs = [t for i, t in enumerate(node.inputs, -first) if i not in passed]
    for graph in node.subgraphs:
        inner = {graph.inputs[i]: name for i, name in passed.items()}
        graph.inputs = [tensor for tensor in graph.inputs if tensor not in inner]
        _resolve(graph, inner, states)
