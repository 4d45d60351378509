"""Turns SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND back into a dilated convolution."""

from collections.abc import Container
from dataclasses import replace

from helia_aot.air.enums import OpType, Padding
from helia_aot.air.graph import Graph, Node, Shape
from helia_aot.air.op_kinds import CONVOLUTIONS, next_layer
from helia_aot.air.options import Pair
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.linear.rewrites import padded, reshaped
from helia_aot.aot.operators.movement.blocks import BatchToSpace, SpaceToBatch
from helia_aot.registry import RegistryContext


def restore_dilation(graph: Graph, registry: RegistryContext) -> None:
    readers, replacements = graph.sole_consumers(), {}

    def following(node: Node, types: Container[str]) -> Node | None:
        _, reader = next_layer(node, readers)
        return reader if reader and reader.type in types else None

    for node in graph.nodes:
        convolution = node.type == OpType.SPACE_TO_BATCH_ND and following(node, CONVOLUTIONS)
        if convolution and (last := following(convolution, (OpType.BATCH_TO_SPACE_ND,))):
            replacements[last] = _dilated(SpaceToBatch(node), convolution, BatchToSpace(last))
    graph.rewrite(replacements.get)


def _dilated(spread: SpaceToBatch, convolution: Node, gather: BatchToSpace) -> list[Node] | None:
    source, options = spread.node.input(), convolution.options
    plain = (options.padding, options.stride, options.dilation) == (Padding.VALID, (1, 1), (1, 1))
    if not plain or spread.block != gather.block or len(spread.block) != len(source.shape) - 2:
        return None
    unit = _unit_axis(spread.node.output.shape, convolution.input().shape)
    if unit is None or _with_unit(gather.node.input().shape, unit) != convolution.output.shape:
        return None
    margins = zip(spread.margins, gather.margins, strict=True)
    pads = [(pad[0] - crop[0], pad[1] - crop[1]) for pad, crop in margins]
    formats = {(t.scale, t.zero_point) for t in (source, spread.node.output, convolution.input())}
    if min(map(min, pads)) < 0 or len(formats) > 1:
        return None

    dilation = [*spread.block]
    if unit:
        dilation.insert(unit - 1, 1)
        pads.insert(unit - 1, (0, 0))
    nodes = [reshaped(source, _with_unit(source.shape, unit))]
    same = _same_pads(nodes[0].output.shape, convolution.input(1).shape, dilation)
    if (is_padded := any(map(any, pads))) and pads == same:
        options = replace(options, padding=Padding.SAME)
    elif is_padded:
        nodes.append(padded(nodes[0].output, [(0, 0), *pads, (0, 0)]))
    result = convolution.output.like("dilated", _with_unit(gather.node.output.shape, unit))
    inputs = [nodes[-1].output, *convolution.inputs[1:]]
    options = replace(options, dilation=tuple(dilation))
    nodes += (
        Node(convolution.type, inputs, [result], options),
        Node(OpType.RESHAPE, [result], gather.node.outputs),
    )
    return [replace(node, id=convolution.id) for node in nodes]


def _with_unit(shape: Shape, axis: int) -> Shape:
    return (*shape[:axis], 1, *shape[axis:]) if axis else shape


def _unit_axis(batches: Shape, image: Shape) -> int | None:
    """The axis that makes an image of a sequence, or 0 if it is an image already."""
    return next((axis for axis in range(3) if _with_unit(batches, axis) == image), None)


def _same_pads(image: Shape, weights: Shape, dilation: list[int]) -> list[Pair]:
    return [Axis(image[1 + i], weights[1 + i], 1, dilation[i], Padding.SAME).pads for i in (0, 1)]
