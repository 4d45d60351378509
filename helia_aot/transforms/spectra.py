"""Finds the steps of tf.signal.stft and of a mel spectrogram in a graph, and fuses them."""

import math
from dataclasses import replace

import numpy as np

from helia_aot.air.custom_options import FrameOptions, Part
from helia_aot.air.enums import BANDED, FRAME, SPECTRUM, Activation, DType, OpType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import RESHAPES, next_layer
from helia_aot.aot.operators.linear.rewrites import reshaped
from helia_aot.aot.operators.signal.banded import is_banded
from helia_aot.registry import RegistryContext

_PARTS: dict[str, Part] = {
    OpType.COMPLEX_ABS: Part.MAGNITUDE,
    OpType.REAL: Part.REAL,
    OpType.IMAG: Part.IMAGINARY,
}
_PRODUCTS = (OpType.FULLY_CONNECTED, OpType.BATCH_MATMUL)
_MOST_INDEX_STEPS = 6  # Nodes from constants to a GATHER's indices. tf.signal.frame has four.


def restore_frames(graph: Graph, registry: RegistryContext) -> None:
    """tf.signal.frame is a GATHER, by indices that slide. As a FRAME, it is local in time."""
    producers = graph.producers()

    def known(tensor: Tensor, steps_left: int) -> np.ndarray | None:
        """Indices that are too many to store are not folded, and are worked out here."""
        if tensor.is_constant:
            return tensor.values
        node = producers.get(tensor)
        if not (
            steps_left and node and node.type in (OpType.ADD, OpType.MUL, OpType.RANGE, *RESHAPES)
        ):
            return None
        operands = [known(operand, steps_left - 1) for operand in node.present_inputs]
        if node.touches_state or any(operand is None for operand in operands):
            return None
        return np.reshape(registry.operator_for(node).evaluate(*operands)[0], tensor.shape)

    def framed(node: Node) -> list[Node] | None:
        if node.type != OpType.GATHER or node.options.batch_dims or len(node.input(1).shape) != 2:
            return None
        indices = known(node.input(1), _MOST_INDEX_STEPS)
        return None if indices is None else _as_frames(node, indices)

    graph.rewrite(framed)


def _as_frames(gather: Node, indices: np.ndarray) -> list[Node] | None:
    source, (count, length) = gather.input(), indices.shape
    axis, step = gather.options.axis % len(source.shape), int(indices[min(1, count - 1), 0])
    if step < 1 or count != (source.shape[axis] - length) // step + 1:
        return None
    if not np.array_equal(indices, step * np.arange(count)[:, None] + np.arange(length)):
        return None
    outer, piece = source.shape[:axis], math.prod(source.shape[axis + 1 :])
    rows = reshaped(source, (*outer, source.shape[axis] * piece))
    frames = source.like("frames", (*outer, count, length * piece))
    cut = Node(FRAME, [rows.output], [frames], FrameOptions(length * piece, step * piece))
    return [
        replace(n, id=gather.id)
        for n in (rows, cut, Node(OpType.RESHAPE, [frames], gather.outputs))
    ]


def fuse_spectra(graph: Graph, registry: RegistryContext) -> None:
    """Neither the frames nor the complex bins then exist as tensors."""
    producers, readers = graph.producers(), graph.sole_consumers()
    group = registry.target.float_sums
    for node in graph.nodes:
        if node.type == SPECTRUM:
            while (before := producers.get(node.input())) and _absorb(node, before):
                pass
            _keep_only_part(node, readers)
        elif (weights := _float_weights(node)) and is_banded(weights.values, group):
            node.type, node.inputs[1], node.options = BANDED, weights, None


def _absorb(spectrum: Node, before: Node) -> bool:
    """Makes the spectrum read what `before` reads, if it can do that node's work itself."""
    if before.touches_state or len(before.varying_inputs) != 1:
        return False
    (source,), taper, step = before.varying_inputs, spectrum.input(1).values, spectrum.options.step
    is_by_row = source.shape[:-1] == before.output.shape[:-1] and before.output.shape[-1:] == (
        step,
    )
    if before.type == FRAME and before.options.length == step:
        if source.size != source.shape[-1]:
            return False
        step = before.options.step
    elif before.type == OpType.PAD and is_by_row and not before.input(1).values[-1, 0]:
        step = source.shape[-1]
        taper = taper[:step]
    elif before.type == OpType.MUL and is_by_row and source.shape == before.output.shape:
        (factors,) = (tensor for tensor in before.present_inputs if tensor is not source)
        if before.options.activation or factors.size not in (1, *factors.shape[-1:]):
            return False
        taper = taper * np.resize(factors.values, taper.size)
    elif before.type not in RESHAPES:
        return False
    spectrum.inputs = [source, Tensor.constant("taper", taper)]
    spectrum.options = replace(spectrum.options, step=step)
    return before.type != FRAME  # Frames overlap, so nothing earlier works on the spectrum's rows.


def _keep_only_part(spectrum: Node, readers: dict[Tensor, Node]) -> None:
    _, reader = next_layer(spectrum, readers)
    if reader and reader.type in _PARTS:
        spectrum.options = replace(spectrum.options, part=_PARTS[reader.type])
        spectrum.outputs = [reader.output.like("bins", spectrum.output.shape)]
        reader.become_reshape(spectrum.output)


def _float_weights(node: Node) -> Tensor | None:
    """As [channel, depth], for a plain product with a constant matrix."""
    if node.type not in _PRODUCTS or node.varying_inputs != node.inputs[:1]:
        return None
    weights, options = node.input(1), node.options
    if weights.dtype is not DType.FLOAT32 or len(weights.shape) != 2:
        return None
    if node.type == OpType.FULLY_CONNECTED:
        return weights if options.activation is Activation.NONE else None
    if options.transpose_left:
        return None
    return weights if options.transpose_right else Tensor.constant(weights.name, weights.values.T)
