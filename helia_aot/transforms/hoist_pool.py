"""Moves a max pool ahead of the batch norm or activation before it.

If those never turn a larger value into a smaller one, the result is the same. They then have less
to do, and the pool comes next to the convolution that it can be fused with.
"""

from dataclasses import replace

import numpy as np

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import RESHAPES
from helia_aot.aot.operators.elementwise.base import Elementwise
from helia_aot.aot.operators.elementwise.byte_table import every_byte
from helia_aot.aot.operators.linear.rewrites import reshaped
from helia_aot.registry import RegistryContext

_RISING_ON_FLOATS = (OpType.ADD, OpType.RELU, OpType.RELU6, OpType.TANH, OpType.LOGISTIC)


def hoist_max_pools(graph: Graph, registry: RegistryContext) -> None:
    producers, sole = graph.producers(), graph.sole_consumers()
    graph.rewrite(lambda node: _pool_first(node, _rising_steps(node, producers, sole, registry)))


def _is_plain_pool(node: Node) -> bool:
    return (
        node.type == OpType.MAX_POOL_2D
        and node.options.activation is Activation.NONE
        and node.output.size < node.input().size
        and not node.touches_state
    )


def _rising_steps(
    pool: Node, producers: dict[Tensor, Node], sole: dict[Tensor, Node], registry: RegistryContext
) -> list[Node]:
    """The rising steps before a pool, in the order in which they run, without reshapes."""
    if not _is_plain_pool(pool):
        return []
    tensor, steps = pool.input(), list[Node]()
    while tensor in sole and (node := producers.get(tensor)) and not node.touches_state:
        source, *others = node.varying_inputs or [tensor]
        same_channels = source.shape[-1:] == tensor.shape[-1:] and source.size == tensor.size
        if others or source is tensor or source.dtype is not tensor.dtype or not same_channels:
            break
        if node.type not in RESHAPES:
            operator = registry.operator_for(node)
            if not (isinstance(operator, Elementwise) and _never_falls(operator, source)):
                break
            steps.insert(0, node)
        tensor = source
    return steps


def _never_falls(operator: Elementwise, source: Tensor) -> bool:
    """Whether each channel has one function, and that is monotonic."""
    node, constants = operator.node, [t for t in operator.inputs if t is not source]
    if any(t.size > 1 and t.shape[-1] != t.size for t in constants):
        return False
    if source.dtype is DType.INT8:
        table = operator.tabulate({source: every_byte(DType.INT8)[:, None]})
        return bool((np.diff(table.astype(int), axis=0) >= 0).all())
    if source.dtype is not DType.FLOAT32 or not all(np.isfinite(t.values).all() for t in constants):
        return False
    if node.type == OpType.MUL:
        return bool((constants[0].values >= 0).all())
    if node.type == OpType.LEAKY_RELU:
        return bool(node.options.alpha >= 0)
    return node.type in _RISING_ON_FLOATS


def _pool_first(pool: Node, steps: list[Node]) -> list[Node] | None:
    if not steps:
        return None
    view = replace(reshaped(steps[0].varying_inputs[0], pool.input().shape), id=pool.id)
    tensor = view.output.like("pooled", pool.output.shape)
    nodes = [view, replace(pool, inputs=[view.output], outputs=[tensor])]
    for step in steps:
        inputs: list[Tensor | None] = [
            replace(t, shape=(t.size,), data=t.values.reshape(-1)) if t.is_constant else tensor
            for t in step.present_inputs
        ]
        tensor = step.output.like("pooled", pool.output.shape)
        nodes.append(replace(step, inputs=inputs, outputs=[tensor]))
    return [*nodes, Node(OpType.RESHAPE, [tensor], pool.outputs, id=pool.id)]
