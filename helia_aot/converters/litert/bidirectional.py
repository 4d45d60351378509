"""A fused bidirectional LSTM is two ordinary ones, of which the second sees time reversed."""

from dataclasses import replace

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Node, Tensor
from helia_aot.air.options import ConcatenationOptions, RecurrentOptions
from helia_aot.errors import Unsupported

# The places of its inputs.
_FORWARD_WEIGHTS, _BACKWARD_WEIGHTS = slice(1, 18), slice(18, 35)
_FORWARD_STATE, _BACKWARD_STATE = slice(35, 37), slice(37, 39)
_BACKWARD_INPUT = 39  # If absent, both directions read input 0.
_CROSS_WEIGHTS = slice(40, None)


def one_way_lstms(node: Node, options: RecurrentOptions, merges: bool) -> list[Node]:
    source, wanted = node.optional_input(0), 1 if merges else 2
    if not source or len(node.outputs) != wanted:
        raise Unsupported(f"it needs an input and {wanted} outputs, and has {len(node.outputs)}")
    if any(node.inputs[_CROSS_WEIGHTS]):
        raise Unsupported("it has weights for an auxiliary input", "Use a Keras Bidirectional.")
    time_axis = Tensor.constant("time", np.array([0 if options.time_major else 1], np.int32))
    forward, backward = (node.output.like(s) for s in ("forward", "backward"))
    if not merges:
        forward, backward = node.outputs
    backward_source = node.optional_input(_BACKWARD_INPUT) or source
    reversed_input, reversed_output = backward_source.like("reversed"), backward.like("reversed")

    def lstm(source: Tensor, weights: slice, state: slice, output: Tensor) -> Node:
        inputs = [source, *node.inputs[weights], *node.inputs[state]]
        outputs = [output, *(tensor for tensor in node.inputs[state] if tensor and tensor.is_state)]
        return Node(OpType.UNIDIRECTIONAL_SEQUENCE_LSTM, inputs, outputs, options)

    nodes = [
        lstm(source, _FORWARD_WEIGHTS, _FORWARD_STATE, forward),
        Node(OpType.REVERSE_V2, [backward_source, time_axis], [reversed_input]),
        lstm(reversed_input, _BACKWARD_WEIGHTS, _BACKWARD_STATE, reversed_output),
        Node(OpType.REVERSE_V2, [reversed_output, time_axis], [backward]),
    ]
    if merges:
        side_by_side = ConcatenationOptions(-1)
        nodes.append(Node(OpType.CONCATENATION, [forward, backward], node.outputs, side_by_side))
    return [replace(part, id=node.id) for part in nodes]
