"""Prepares a model for LiteRT's calibrator, which reads only plain float32 weights."""

from pathlib import Path
from typing import Any

import numpy as np
from tflite import TensorType

from helia_aot.air.graph import Graph
from packager.base.flatbuffer import Flatbuffer, numbers, pack, table, type_of
from packager.outputs.staged.agreement import settle_shapes


def plain_float32(content: bytes, graph: Graph, source: Path) -> bytes:
    """Undoes float16 and int8 storage of weights. The inputs get the shapes that `graph` has."""
    editor = Flatbuffer.read(content)
    tensors, buffers = editor.graph.tensors, editor.model.buffers
    for tensor in tensors:
        if (data := buffers[tensor.buffer].data) is not None and len(data):
            # The calibrator rewrites a buffer in place, so no two tensors may share one.
            tensor.buffer = len(buffers)
            buffers.append(table("Buffer", data=_widened(tensor, data)))
        tensor.quantization = None
    for operator in [*editor.graph.operators]:
        if editor.name_of(operator) == "DEQUANTIZE":
            tensors[operator.outputs[0]].buffer = tensors[operator.inputs[0]].buffer
            tensors[operator.inputs[0]].buffer = 0
            editor.graph.operators.remove(operator)
    _drop_unused_codes(editor)
    stored = [editor.shape(index) for index in editor.graph.inputs]
    if stored != [[*tensor.shape] for tensor in graph.inputs]:
        for index, tensor in zip(editor.graph.inputs, graph.inputs, strict=True):
            tensors[index].shape = [*tensor.shape]
        settle_shapes(editor, source)
    return pack(Flatbuffer.read(pack(editor.model)).model)  # Reading drops the old buffers.


def dequantised(tensor: Any, stored: np.ndarray) -> np.ndarray:
    """What the numbers of a tensor stand for. `tensor` is the flatbuffer's table."""
    quant = tensor.quantization
    if not (quant and len(numbers(quant.scale))):
        return stored
    along = [-1 if axis == quant.quantizedDimension else 1 for axis in range(stored.ndim)] or [-1]
    zero_points = np.reshape(numbers(quant.zeroPoint) or [0], along)
    return ((stored - zero_points) * np.reshape(quant.scale, along)).astype(np.float32)


def _drop_unused_codes(editor: Flatbuffer) -> None:
    """The calibrator refuses a file that so much as lists DEQUANTIZE."""
    used = sorted({operator.opcodeIndex for operator in editor.graph.operators})
    editor.model.operatorCodes = [editor.model.operatorCodes[index] for index in used]
    for operator in editor.graph.operators:
        operator.opcodeIndex = used.index(operator.opcodeIndex)


def _widened(tensor: Any, data: np.ndarray) -> np.ndarray:
    is_quantised = tensor.quantization and len(numbers(tensor.quantization.scale))
    if type_of(tensor) != "float16" and not is_quantised:
        return data
    stored = np.frombuffer(data, type_of(tensor)).reshape(numbers(tensor.shape))
    tensor.type = TensorType.FLOAT32
    return np.frombuffer(dequantised(tensor, stored).astype(np.float32).tobytes(), np.uint8)
