"""Passes that merge element-wise operators with their neighbours."""

from dataclasses import dataclass

import numpy as np

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.aot.operators import AotOperator
from helia_aot.aot.operators.elementwise.base import Elementwise, Lookup
from helia_aot.aot.operators.elementwise.broadcast import arrange, is_uniform
from helia_aot.aot.operators.elementwise.byte_table import BYTES, every_byte
from helia_aot.aot.operators.elementwise.plain import Arithmetic, FloatPair, PairOptions
from helia_aot.registry import RegistryContext

_PAIRED = (OpType.ADD, OpType.SUB, OpType.MUL)


@dataclass(frozen=True)
class _Tabulated:
    """A tensor's value for each of the 256 values of an earlier one."""

    source: Tensor
    values: np.ndarray


def fuse_tables(graph: Graph, registry: RegistryContext) -> None:
    """Operators that lead from bytes to bytes, through any types, become one table."""
    known: dict[Tensor, _Tabulated] = {}
    sole = graph.sole_consumers()
    for index, node in enumerate(graph.nodes):
        operator = registry.operator_for(node)
        result = _tabulate(operator, known) if isinstance(operator, Elementwise) else None
        if not result:
            continue
        output = node.output
        if output.dtype.size == 1 and any(tensor in known for tensor in node.present_inputs):
            graph.nodes[index] = Node(
                Lookup.TYPES[0], [result.source], [output], result.values, node.id
            )
        # Bytes with several readers are stored anyway, and start chains of their own.
        if output.dtype not in BYTES or output in sole:
            known[output] = result


def _tabulate(operator: Elementwise, known: dict[Tensor, _Tabulated]) -> _Tabulated | None:
    node = operator.node
    variables = {}
    for tensor in operator.inputs:
        if tensor in known:
            variables[tensor] = known[tensor]
        elif tensor.dtype in BYTES and not tensor.is_constant:
            variables[tensor] = _Tabulated(tensor, every_byte(tensor.dtype))
        elif not is_uniform(tensor):
            return None
    sources = {variable.source for variable in variables.values()}
    if (
        len(sources) != 1
        or node.touches_state
        or any(t.shape != node.output.shape for t in variables)
    ):
        return None
    return _Tabulated(sources.pop(), operator.tabulate({t: v.values for t, v in variables.items()}))


def fuse_pairs(graph: Graph, registry: RegistryContext) -> None:
    """Two float additions or multiplications in a row, such as a batch norm, take one pass."""
    sole = graph.sole_consumers()
    for index in range(len(graph.nodes) - 1):
        first, second = graph.nodes[index : index + 2]
        if not (
            first.type in _PAIRED and second.type in _PAIRED and sole.get(first.output) is second
        ):
            continue
        if (
            first.touches_state
            or first.output.shape != second.output.shape
            or len({*second.inputs}) < 2
            or not all(map(registry.is_built_in, (first, second)))
        ):
            continue
        fused = _fuse_pair(*map(registry.operator_for, (first, second)))
        if fused and None not in arrange(fused.present_inputs, fused.output.shape)[1]:
            graph.nodes[index + 1] = fused


def _fuse_pair(first: AotOperator, second: AotOperator) -> Node | None:
    if not (isinstance(first, Arithmetic) and isinstance(second, Arithmetic)):
        return None
    middle, (left, right) = first.node.output, second.inputs
    subtracted = second.node.type == OpType.SUB and right is middle
    if middle.dtype is not DType.FLOAT32 or first.activation is not Activation.NONE or subtracted:
        return None
    inputs = [*first.node.inputs, right if left is middle else left]
    options = PairOptions(first.node.type, second.node.type, second.activation)
    return Node(FloatPair.TYPES[0], inputs, second.node.outputs, options, first.node.id)
