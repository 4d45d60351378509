"""What a model's input shows of the data that it was trained on."""

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Shape, Tensor
from packager.base.quantisation import real_values
from packager.card.shape import long_axes
from packager.frontends.refusal import NotAClassifier

_INPUT_TYPES = (DType.FLOAT32, DType.INT8, DType.UINT8, DType.INT16)
_SHAPE_ONLY = (OpType.QUANTIZE, OpType.DEQUANTIZE, OpType.RESHAPE, OpType.EXPAND_DIMS)
_AFFINE = (OpType.SUB, OpType.ADD, OpType.MUL, OpType.DIV)
_MILD_FACTOR = 2


def check_input(graph: Graph) -> None:
    if len(graph.inputs) != 1:
        raise NotAClassifier(f"it has {len(graph.inputs)} inputs, and a sensor fills one")
    tensor = graph.inputs[0]
    if tensor.dtype not in _INPUT_TYPES or not (tensor.quant or tensor.dtype is DType.FLOAT32):
        raise NotAClassifier(f"its input is {tensor.describe()}, and not float or quantised")


def unflattened_shape(graph: Graph) -> Shape:
    """A flat input often shows its rows and columns in a reshape that follows."""
    shapes = [tensor.shape for tensor in _leading_tensors(graph)]
    return next((shape for shape in shapes if sum(n > 1 for n in shape) > 1), shapes[0])


def input_range(graph: Graph) -> tuple[float, float] | None:
    """The values that round without clipping, in the input or in a QUANTIZE that leads."""
    tensor = next((tensor for tensor in _leading_tensors(graph) if tensor.quant), None)
    if not tensor:
        return None
    low, high = (limit - tensor.zero_point for limit in tensor.dtype.limits)
    return (low - 0.5) * tensor.scale, (high + 0.5) * tensor.scale


def normalises_itself(graph: Graph) -> bool:
    """Whether it first shifts or scales the input by constants, as a Normalization layer does."""
    node = graph.sole_consumers().get(_leading_tensors(graph)[-1])
    if not node or node.type not in _AFFINE or len(node.varying_inputs) != 1:
        return False
    constant = next(tensor for tensor in node.present_inputs if tensor.is_constant)
    if len(long_axes(constant.shape)) > 1:  # A code for each step's place, and no normalisation.
        return False
    # A BatchNormalization that hardly scales its input was given standardised data already.
    sizes = np.abs(real_values(constant.values, constant))
    is_near_one = (sizes > 1 / _MILD_FACTOR) & (sizes < _MILD_FACTOR)
    return not (node.type == OpType.MUL and is_near_one.all())


def share_outside(values: np.ndarray, limits: tuple[float, float]) -> float:
    return float(np.mean((values < limits[0]) | (values > limits[1])))


def _leading_tensors(graph: Graph) -> list[Tensor]:
    """The input, and what it becomes before any layer mixes its values."""
    tensors, readers = graph.inputs[:1], graph.consumers()
    while (nodes := readers[tensors[-1]]) and nodes[0].type in _SHAPE_ONLY:
        tensors.append(nodes[0].output)
    return tensors
