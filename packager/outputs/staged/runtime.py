"""What the kit's TFLite-Micro can run. It verifies nothing, so the host must.

The operators are those that Infineon's ml-tflite-micro 3.1.0 registers. Their types are read from
TFLite-Micro's kernels, less those that this older build shows no sign of.
"""

from collections.abc import Iterator
from typing import Any

from packager.base.flatbuffer import Flatbuffer, numbers, type_of

_OPERATORS_BY_TYPES = {
    "float32": "CEIL COS EXP FLOOR FLOOR_DIV FLOOR_MOD L2_POOL_2D LOG NEG ROUND SIN SQRT SQUARE",
    "float32 int8": """
        ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CUMSUM DEPTH_TO_SPACE DIV ELU EQUAL EXPAND_DIMS FILL
        GATHER GATHER_ND GREATER GREATER_EQUAL HARD_SWISH L2_NORMALIZATION LESS LESS_EQUAL
        LOG_SOFTMAX MIRROR_PAD NOT_EQUAL PACK PAD PADV2 PRELU REDUCE_MAX RELU RELU6 RESIZE_BILINEAR
        SPACE_TO_BATCH_ND SPACE_TO_DEPTH TRANSPOSE UNPACK ZEROS_LIKE""",
    "float32 int8 int16": """
        ABS ADD AVERAGE_POOL_2D BATCH_MATMUL BROADCAST_ARGS BROADCAST_TO CAST CONCATENATION CONV_2D
        DEPTHWISE_CONV_2D DEQUANTIZE FULLY_CONNECTED IF LEAKY_RELU LOGICAL_AND LOGICAL_NOT
        LOGICAL_OR LOGISTIC MAXIMUM MAX_POOL_2D MEAN MINIMUM MUL QUANTIZE RESHAPE
        RESIZE_NEAREST_NEIGHBOR RSQRT SELECT_V2 SHAPE SLICE SOFTMAX SPLIT SPLIT_V SQUARED_DIFFERENCE
        SQUEEZE STRIDED_SLICE SUB SUM SVDF TANH TRANSPOSE_CONV
        UNIDIRECTIONAL_SEQUENCE_LSTM WHILE""",
}
OPERATORS = {
    name: types.split() for types, names in _OPERATORS_BY_TYPES.items() for name in names.split()
}
_INDEX_TYPES = {"int32", "int64", "bool"}  # Shapes, axes, biases and conditions.
_TAKE_INT32 = """
    ADD BROADCAST_ARGS BROADCAST_TO CAST CONCATENATION DIV EQUAL EXPAND_DIMS FILL GREATER
    GREATER_EQUAL IF LESS LESS_EQUAL MAXIMUM MINIMUM MUL NOT_EQUAL PACK RESHAPE SHAPE SLICE SPLIT
    SPLIT_V SQUEEZE STRIDED_SLICE UNPACK WHILE ZEROS_LIKE"""
_NEED_VARIABLES = ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE")
_MAY_MIX_TYPES = ("QUANTIZE", "DEQUANTIZE", "CAST", "IF", "WHILE")
_MOST_JOINED = 10


def objections(model: Flatbuffer) -> list[str]:
    """Every reason why the kit could not run `model`, each once."""
    found = [
        objection
        for graph in model.model.subgraphs
        for operator in graph.operators or ()
        for objection in _objections(model, model.name_of(operator), _operands(graph, operator))
    ]
    if _loops_change_shapes(model):
        found.append("its shapes cannot change in a loop, as they do with return_sequences=True")
    return [*dict.fromkeys(found)]


def _operands(graph: Any, operator: Any) -> list[Any]:
    indices = numbers(operator.inputs) + numbers(operator.outputs)
    return [graph.tensors[index] for index in indices if index >= 0]


def _has_many_scales(tensor: Any) -> bool:
    scales = tensor.quantization and tensor.quantization.scale
    return scales is not None and len(scales) > 1


def _loops_change_shapes(model: Flatbuffer) -> bool:
    """Keras collects a sequence by slicing it, at another length in each round."""
    return any(
        model.name_of(operator) == "SLICE"
        and model.int32_values(graph.tensors[operator.inputs[2]]) is None
        for graph in model.model.subgraphs[1:]
        for operator in graph.operators or ()
    )


def _objections(model: Flatbuffer, name: str, tensors: list[Any]) -> Iterator[str]:
    types = {*map(type_of, tensors)} - _INDEX_TYPES
    if name in _NEED_VARIABLES:
        yield "it is built without resource variables, which the model keeps its state in"
    elif name not in OPERATORS:
        yield f"it has no {name}"
    elif lacking := types - {*OPERATORS[name]}:
        yield f"its {name} takes {' or '.join(OPERATORS[name])}, and not {min(lacking)}"
    elif types >= {"float32", "int8"} and name not in _MAY_MIX_TYPES:
        yield f"its {name} cannot mix int8 weights with float32 values (dynamic-range quantisation)"
    elif {*map(type_of, tensors)} - {"bool"} == {"int32"} and name not in _TAKE_INT32.split():
        yield f"its {name} does not compute in int32"
    elif name in ("QUANTIZE", "DEQUANTIZE") and any(map(_has_many_scales, tensors)):
        yield f"its {name} uses one scale for all channels (weight-only quantisation has many)"
    elif name == "CONCATENATION" and (count := len(tensors) - 1) > _MOST_JOINED:
        yield f"its {name} joins {_MOST_JOINED} tensors at most, and not {count}"
    elif name == "SPACE_TO_BATCH_ND":
        paddings = model.int32_values(tensors[2])
        if paddings is None or paddings.any():
            yield f"its {name} pads with a value that it never sets"
    if any(tensor.sparsity for tensor in tensors):
        yield "it cannot read sparse tensors"
