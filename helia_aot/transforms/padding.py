"""Makes a PAD the padding of the convolution after it. Both passes run after lowering."""

from collections.abc import Iterator
from dataclasses import replace

from helia_aot.air.enums import OpType, Padding
from helia_aot.air.graph import Graph
from helia_aot.analysis.liveness import bytes_between_nodes
from helia_aot.aot.operators.linear.weighted import Convolution
from helia_aot.aot.operators.movement.pads import Pad
from helia_aot.registry import RegistryContext

_MOST_GROWTH = 1.05  # What padded copies may do to the peak of RAM.


def absorb_padding(graph: Graph, registry: RegistryContext) -> None:
    """Keras and PyTorch put a PAD before many a strided layer."""
    for pad, layer in _padded_layers(graph, registry):
        if layer.takes_padding() and not layer.is_padded:
            _absorb(pad, layer)


def drop_padded_copies(graph: Graph, registry: RegistryContext) -> None:
    """The border is a large share of a small map. At the peak, the kernel does without it."""
    alive, sole = bytes_between_nodes(graph), graph.sole_consumers()
    steps = {node: step for step, node in enumerate(graph.nodes)}
    least, offers = alive.copy(), []
    for pad, layer in _padded_layers(graph, registry):
        # The bands of a layer must share one packing of its weights.
        if layer.weights in sole and (cost := layer.ram_to_pad()) is not None:
            border = pad.node.output.nbytes - pad.node.input().nbytes
            least[steps[layer.node]] -= max(0, border - cost)
            offers.append((pad, layer))
    for pad, layer in offers:
        if alive[steps[layer.node]] > _MOST_GROWTH * max(least):
            _absorb(pad, layer)


def _padded_layers(graph: Graph, registry: RegistryContext) -> Iterator[tuple[Pad, Convolution]]:
    """Each convolution that alone reads a PAD, whose margins are narrower than its window."""
    producers, readers = graph.producers(), graph.sole_consumers()
    for node in graph.nodes:
        layer = registry.operator_for(node)
        if not isinstance(layer, Convolution):
            continue
        before = producers.get(node.input()) if node.input() in readers else None
        pad = before and before.type == OpType.PAD and registry.operator_for(before)
        if not isinstance(pad, Pad) or pad.node.input().quant != node.input().quant:
            continue
        images, rows, columns, channels = pad.margins
        is_narrow = max(rows) < layer.axes[0].span and max(columns) < layer.axes[1].span
        if is_narrow and not any(images + channels) and not pad.node.input().is_state:
            yield pad, layer


def _absorb(pad: Pad, layer: Convolution) -> None:
    node = layer.node
    rows, columns = (
        (before + axis.pads[0], after + axis.pads[1])
        for (before, after), axis in zip(pad.margins[1:3], layer.axes, strict=True)
    )
    node.inputs[0] = pad.node.input()
    node.options = replace(
        node.options, padding=Padding.VALID, pads=(rows, columns), shares_border=False
    )
