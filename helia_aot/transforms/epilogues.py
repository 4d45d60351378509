"""Moves a max pool, and then any function of one byte, into the convolution before it.

Neither requantising nor a clamp turns a larger sum into a smaller result, so the largest sum can be
picked first. The unpooled tensor then never exists, and most of the requantising goes too.
"""

from dataclasses import replace

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Epilogue, Graph, Node, Tensor
from helia_aot.air.op_kinds import RESHAPES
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
        chain = _chain_to_pool(node.output, readers)
        axes = chain and _axes(node.output, chain[-1])
        if not axes or not layer.takes_max_pool(*axes):
            continue
        pool, (rows, columns), (batch, _, _, channels) = chain[-1], axes, node.output.shape
        pooled = node.output.like("pooled", (batch, rows.outputs, columns.outputs, channels))
        node.epilogue, node.outputs = Epilogue(pool=(rows.taps, columns.taps)), [pooled]
        pool.type, pool.inputs, pool.options = OpType.RESHAPE, [pooled], None
        fused.update(chain[:-1])
    graph.nodes = [node for node in graph.nodes if node not in fused]


def fuse_look_ups(graph: Graph, registry: RegistryContext) -> None:
    """An activation that is a table then needs no pass of its own."""
    readers = graph.sole_consumers()
    for node in graph.nodes:
        layer = registry.operator_for(node)
        if not (isinstance(layer, WeightedLayer) and layer.takes_table()):
            continue
        reader, views = readers.get(node.output), []
        while reader and reader.type in RESHAPES:
            views.append(reader)
            reader = readers.get(reader.output)
        step = reader and registry.operator_for(reader)
        if not (isinstance(step, Elementwise) and step.table_source and not step.view()):
            continue
        if step.node.output.dtype is DType.INT8:
            table, quant = step.table.tobytes(), node.output.quant
            node.epilogue = replace(node.epilogue, table=table, result_quant=quant)
            for earlier in node, *views:
                earlier.output.quant = step.node.output.quant
            step.node.type, step.node.inputs, step.node.options = (
                OpType.RESHAPE,
                [step.table_source],
                None,
            )


def _chain_to_pool(tensor: Tensor, readers: dict[Tensor, Node]) -> list[Node]:
    """Keras puts reshapes between a Conv1D and its pool."""
    chain = []
    while (node := readers.get(tensor)) and node.optional_input(0) is tensor:
        chain.append(node)
        if node.type == OpType.MAX_POOL_2D:
            return chain
        if node.type not in RESHAPES:
            break
        tensor = node.output
    return []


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
