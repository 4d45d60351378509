"""Turns each list of tensors into one tensor with a further axis, once its shapes are known."""

import numpy as np

from helia_aot.air.enums import DType, ListOp, OpType
from helia_aot.air.graph import Graph, Model, Node, Tensor
from helia_aot.air.options import GatherOptions
from helia_aot.aot.operators.control.calls import copy
from helia_aot.aot.operators.linear.rewrites import indices
from helia_aot.errors import CompileError, Obstacle


def make_lists_dense(model: Model) -> bool:
    """Whether there were any. If so, the model's shapes must be inferred again."""
    tensors = (t for graph in model.graphs for t in _tensors(graph))
    if not any(tensor.dtype is DType.LIST for tensor in tensors):
        return False
    if any(tensor.dtype is DType.LIST for tensor in model.main.inputs + model.main.outputs):
        problem = "an input or an output is a list of tensors"
        raise CompileError(Obstacle("the model", problem, "Stack the list inside the model."))
    _give_types(model)
    for graph in model.graphs:
        graph.rewrite(_dense)
    return True


def _tensors(graph: Graph) -> list[Tensor]:
    return graph.inputs + [tensor for node in graph.nodes for tensor in node.outputs]


def _give_types(model: Model) -> None:
    """Each list gets the type and shape of the items that are put into it, anywhere on its way."""
    ways = [way for node in model.nodes for way in _same_lists(node)]
    for node in model.nodes:
        if node.type in (ListOp.SET_ITEM, ListOp.FROM_TENSOR):
            items = node.input(2 if node.type == ListOp.SET_ITEM else 0)
            node.output.dtype, node.output.quant = items.dtype, items.quant
    while found := [way for way in ways if len({t.dtype is DType.LIST for t in way}) > 1]:
        for way in found:
            known = next(tensor for tensor in way if tensor.dtype is not DType.LIST)
            for tensor in (tensor for tensor in way if tensor.dtype is DType.LIST):
                tensor.dtype, tensor.shape, tensor.quant = known.dtype, known.shape, known.quant


def _same_lists(node: Node) -> list[tuple[Tensor, ...]]:
    if node.type == ListOp.SET_ITEM:
        return [(node.input(), node.output)]
    if node.type != OpType.WHILE:
        return []
    condition, body = node.subgraphs
    ends = node.present_inputs, condition.inputs, body.inputs, body.outputs, node.outputs
    return [*zip(*ends, strict=True)]


def _dense(node: Node) -> list[Node] | None:
    match node.type:
        case ListOp.RESERVE:
            zero = np.array(node.output.zero_point, node.output.dtype.numpy)
            value = Tensor.constant("zero", zero, node.output.quant)
            shape = indices("shape", node.output.shape)
            return [Node(OpType.FILL, [shape, value], node.outputs, id=node.id)]
        case ListOp.FROM_TENSOR | ListOp.STACK:
            return [copy(node.input(), node.output, node)]
        case ListOp.GET_ITEM:
            return [Node(OpType.GATHER, node.inputs[:2], node.outputs, GatherOptions(), node.id)]
        case ListOp.SET_ITEM:
            whole, index, item = node.present_inputs[:3]
            if whole.shape[0] == 1:  # Keras keeps a layer's last output so.
                return [copy(item, node.output, node)]
            row = item.like("row", (1, *item.shape))
            update = Node(
                OpType.DYNAMIC_UPDATE_SLICE, [whole, row, index], node.outputs, id=node.id
            )
            return [copy(item, row, node), update]
    return None
