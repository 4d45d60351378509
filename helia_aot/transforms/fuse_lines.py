"""Makes one pass of rounded lines from a chain of int8 operators with constants by channel."""

import math
from dataclasses import dataclass

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.aot.operators.elementwise.base import Elementwise
from helia_aot.aot.operators.elementwise.broadcast import is_uniform
from helia_aot.aot.operators.elementwise.channel_lines import INPUTS, ChannelLines, fit_lines
from helia_aot.registry import RegistryContext

_FEWEST_ROWS = 4  # With fewer, loading each channel's constants costs what the lines save.


@dataclass(frozen=True)
class _Chain:
    """A tensor as a function of an earlier one. Tables are [input, channel or 1]."""

    source: Tensor
    table: np.ndarray
    stages: tuple[np.ndarray, ...] = ()  # The tables of the tensors in between.


def fuse_channel_lines(graph: Graph, registry: RegistryContext) -> None:
    chains: dict[Tensor, _Chain] = {}
    sole = graph.sole_consumers()
    for index, node in enumerate(graph.nodes):
        operator = registry.operator_for(node)
        if not (isinstance(operator, Elementwise) and _works_by_channel(operator)):
            continue
        for known in (chains, {}) if any(tensor in chains for tensor in node.inputs) else ({},):
            chain = _extended(operator, known)
            fused = chain and chain.table.shape[1] > 1 and _as_lines(chain, node)
            if chain and (fused or chain.table.shape[1] == 1):
                graph.nodes[index] = fused or node
                chains |= {node.output: chain} if node.output in sole else {}
                break


def _works_by_channel(operator: Elementwise) -> bool:
    node, output = operator.node, operator.node.output
    constants = (tensor for tensor in operator.inputs if tensor.is_constant)
    return (
        not node.touches_state
        and output.dtype is DType.INT8
        and math.prod(output.shape[:-1]) >= _FEWEST_ROWS
        and all(t.dtype is DType.INT8 and t.shape == output.shape for t in node.varying_inputs)
        and all(is_uniform(t) or t.size == t.shape[-1] for t in constants)
    )


def _extended(operator: Elementwise, known: dict[Tensor, _Chain]) -> _Chain | None:
    """None unless all that varies comes from one tensor."""
    parts = {t: known.get(t) or _Chain(t, INPUTS) for t in operator.node.varying_inputs}
    if len(sources := {part.source for part in parts.values()}) != 1:
        return None
    table = operator.tabulate({t: part.table.astype(np.int8) for t, part in parts.items()})
    stages = (stage for t in parts if t in known for stage in (*known[t].stages, known[t].table))
    return _Chain(sources.pop(), table.astype(np.int64), tuple(stages))


def _as_lines(chain: _Chain, node: Node) -> Node | None:
    stages = [np.broadcast_to(stage, chain.table.shape) for stage in chain.stages]
    options = fit_lines(chain.table, stages, chain.source.zero_point)
    fused = Node(ChannelLines.TYPES[0], [chain.source], node.outputs, options, node.id)
    return fused if options else None
