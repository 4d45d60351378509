"""Brings the many ways to cut a box out of a tensor to one form: SLICE, with its true bounds."""

from dataclasses import replace

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.aot.operators.linear.rewrites import sliced
from helia_aot.registry import RegistryContext

_CUTS = (OpType.SLICE, OpType.STRIDED_SLICE, OpType.SPLIT, OpType.SPLIT_V, OpType.GATHER)


def slice_node(source: Tensor, begin: Shape, output: Tensor, node_id: str) -> Node:
    return replace(sliced(source, begin, output.shape), outputs=[output], id=node_id)


def picked_positions(node: Node, source: Tensor, registry: RegistryContext) -> list[np.ndarray]:
    """Where each output's values come from, if the node cuts `source` at constant places."""
    if node.type not in _CUTS or not node.varying_inputs == [source] == [_cut_input(node)]:
        return []
    operands = [
        Tensor.constant("at", _positions(source)) if t is source else t for t in node.inputs
    ]
    outputs = [Tensor("picked", DType.INT32, output.shape) for output in node.outputs]
    probe = registry.operator_for(replace(node, inputs=operands, outputs=outputs))
    picked = probe.evaluate(*(tensor and tensor.values for tensor in operands))
    return [np.reshape(at, output.shape) for at, output in zip(picked, outputs, strict=True)]


def as_plain_slices(node: Node, registry: RegistryContext) -> list[Node] | None:
    """None unless each output is one box of the node's input."""
    if node.type not in _CUTS:
        return None
    source, slices = _cut_input(node), []
    for output, picked in zip(node.outputs, picked_positions(node, source, registry), strict=False):
        if len(output.shape) != len(source.shape) or output.quant != source.quant:
            return None
        begin = tuple(map(int, np.unravel_index(picked.min(initial=source.size - 1), source.shape)))
        box = tuple(slice(at, at + size) for at, size in zip(begin, output.shape, strict=True))
        if not picked.size or not np.array_equal(picked, _positions(source)[box]):
            return None
        slices.append(slice_node(source, begin, output, node.id))
    return slices or None


def _cut_input(node: Node) -> Tensor:
    return node.input(int(node.type == OpType.SPLIT))


def _positions(tensor: Tensor) -> np.ndarray:
    return np.arange(tensor.size, dtype=np.int32).reshape(tensor.shape)
