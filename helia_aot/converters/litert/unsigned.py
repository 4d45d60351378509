"""Moves TensorFlow 1's uint8 activations to int8, for which the fast kernels are written.

Taking 128 off a tensor's values and off its zero point changes no real value. Each moved node gets
a conversion before it and after it, and those between two moved nodes are never read.
"""

from dataclasses import replace

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import CONVOLUTIONS, PADS, RESHAPES, types_named

_WITH_WEIGHTS = CONVOLUTIONS | types_named("FULLY_CONNECTED TRANSPOSE_CONV")
_ONLY_SIGNED = _WITH_WEIGHTS | types_named("LOG_SOFTMAX MEAN REDUCE_PROD RSQRT SOFTMAX SUM")
# These give the same results on either type, and follow their input.
_EITHER = (RESHAPES | PADS) | types_named(
    "ADD CONCATENATION DEQUANTIZE MAX_POOL_2D MAXIMUM MINIMUM MUL RELU RELU6 "
    "RESIZE_NEAREST_NEIGHBOR SLICE SPLIT STRIDED_SLICE SUB TRANSPOSE"
)
_SIGN_BIT = 128


def make_activations_signed(graph: Graph) -> None:
    twins: dict[Tensor, Tensor] = {}

    def moved(node: Node) -> list[Node] | None:
        weights = node.optional_input(1) if node.type in _WITH_WEIGHTS else None
        inputs = [t for t in node.present_inputs if _is_unsigned(t) and t is not weights]
        if node.type == OpType.AVERAGE_POOL_2D and inputs and len(node.outputs) == 1:
            return _pool_as_int16(node, inputs[0], twins.get(inputs[0], inputs[0]))
        follows = node.type in _EITHER and any(tensor in twins for tensor in inputs)
        if not (follows or (inputs and node.type in _ONLY_SIGNED)):
            return None
        new = [tensor for tensor in dict.fromkeys(inputs) if tensor not in twins]
        outputs = [*filter(_is_unsigned, node.outputs)]
        twins.update({tensor: _signed(tensor) for tensor in new + outputs})
        signed = replace(
            node,
            inputs=[twins[t] if t and t in inputs else t for t in node.inputs],
            outputs=[twins.get(tensor, tensor) for tensor in node.outputs],
        )
        before = (Node(OpType.QUANTIZE, [t], [twins[t]], id=node.id) for t in new)
        after = (Node(OpType.QUANTIZE, [twins[t]], [t], id=node.id) for t in outputs)
        return [*before, signed, *after]

    graph.rewrite(moved)


def _pool_as_int16(pool: Node, unsigned: Tensor, source: Tensor) -> list[Node]:
    """An average rounds a half away from the stored zero, so its values must stay positive."""
    wide, result = (Tensor(t.name, DType.INT16, t.shape, t.quant) for t in (unsigned, pool.output))
    return [
        Node(OpType.QUANTIZE, [source], [wide], id=pool.id),
        replace(pool, inputs=[wide], outputs=[result]),
        Node(OpType.QUANTIZE, [result], pool.outputs, id=pool.id),
    ]


def _is_unsigned(tensor: Tensor) -> bool:
    return tensor.dtype is DType.UINT8 and tensor.quant is not None and not tensor.is_state


def _signed(tensor: Tensor) -> Tensor:
    assert tensor.quant
    zero_points = tuple(point - _SIGN_BIT for point in tensor.quant.zero_points)
    quant = replace(tensor.quant, zero_points=zero_points)
    return Tensor(tensor.name, DType.INT8, tensor.shape, quant, file_index=tensor.file_index)
