"""Moves a max pool, and then any function of one byte, into the convolution before it.

Neither requantising nor a clamp turns a larger sum into a smaller result, so the largest sum can be
picked first. The unpooled tensor then never exists, and most of the requantising goes too.
"""

from dataclasses import replace

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Epilogue, Graph, Node, Tensor
from helia_aot.air.op_kinds import next_layer
from helia_aot.air.window_geometry import Axis, window_axes
from helia_aot.aot.operators.elementwise.base import Elementwise
from helia_aot.aot.operators.linear.weighted import Convolution, WeightedLayer
from helia_aot.registry import RegistryContext


def fuse_max_pools(graph: Graph, registry: RegistryContext) -> None:
    """Runs after lowering, when convolutions have their final form."""
    readers = graph.sole_consumers()
    fused = set()
    for node in graph.nodes:
        layer = registry.operator_for(node)
        if not isinstance(layer, Convolution):
            continue
        views, pool = next_layer(node, readers)
        axes = pool and pool.type == OpType.MAX_POOL_2D and _axes(node.output, pool)
        if not (pool and axes and layer.takes_max_pool(*axes) and registry.is_built_in(pool)):
            continue
        (rows, columns), (batch, _, _, channels) = axes, node.output.shape
        pooled = node.output.like("pooled", (batch, rows.outputs, columns.outputs, channels))
        node.epilogue, node.outputs = Epilogue(pool=(rows.taps, columns.taps)), [pooled]
        pool.become_reshape(pooled)
        fused.update(views)
    graph.nodes = [node for node in graph.nodes if node not in fused]


def fuse_look_ups(graph: Graph, registry: RegistryContext) -> None:
    """An activation that is a table then needs no pass of its own."""
    readers = graph.sole_consumers()
    for node in graph.nodes:
        layer = registry.operator_for(node)
        if not (isinstance(layer, WeightedLayer) and layer.takes_table()):
            continue
        views, reader = next_layer(node, readers)
        step = reader and registry.operator_for(reader)
        if not (isinstance(step, Elementwise) and step.table_source and not step.view()):
            continue
        if step.node.output.dtype is DType.INT8:
            table, quant = step.table.tobytes(), node.output.quant
            node.epilogue = replace(node.epilogue, table=table, result_quant=quant)
            for earlier in node, *views:
                earlier.output.quant = step.node.output.quant
            step.node.become_reshape(step.table_source)


def _axes(result: Tensor, pool: Node) -> list[Axis] | None:
    """The pool's rows and columns over the convolution's result, if its windows tile that."""
    options, shape = pool.options, pool.input().shape
    axes = [
        # A lone window needs no stride, and no taps beyond the edge.
        replace(axis, taps=min(axis.taps, axis.length), stride=min(axis.taps, axis.length))
        if axis.outputs == 1 and axis.length < 2 * axis.taps
        else axis
        for axis in window_axes(shape, options.window, options.stride, (1, 1), options.padding)
    ]
    tiles = all(axis.stride == axis.taps for axis in axes)
    tiles &= tuple(axis.outputs for axis in axes) == pool.output.shape[1:3]
    if shape != result.shape:
        turned = (shape[0], shape[2], shape[1], shape[3])
        tiles &= turned == result.shape and 1 in shape[1:3]
        axes.reverse()
    return axes if tiles and options.activation is Activation.NONE else None
