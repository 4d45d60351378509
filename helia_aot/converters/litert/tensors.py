"""Reads a tensor, and checks all that operators take for granted about one."""

import math

import numpy as np
import tflite

from helia_aot.air.enums import DType
from helia_aot.air.graph import Quantization, Shape, Tensor
from helia_aot.air.verifier import check_shape
from helia_aot.converters.litert.op_parsers import vector
from helia_aot.converters.litert.sparse import stored_places
from helia_aot.errors import RECONVERT, Unsupported

_SCHEMA_NAMES = {t.name: t for t in DType} | {"VARIANT": DType.LIST}
_DTYPES = {v: _SCHEMA_NAMES[k] for k, v in vars(tflite.TensorType).items() if k in _SCHEMA_NAMES}
_TYPE_NAMES = {v: k.lower() for k, v in vars(tflite.TensorType).items() if isinstance(v, int)}


def declare_tensor(source: tflite.Tensor, name: str) -> Tensor:
    return Tensor(name, _DTYPES.get(source.Type(), DType.OTHER), vector(source, "Shape"))


def signature(source: tflite.Tensor) -> Shape:
    """The shape, with -1 for each open axis. Old files have no signature beside the shape."""
    shape, declared = vector(source, "Shape"), vector(source, "ShapeSignature")
    if len(declared) != len(shape):
        return shape
    return tuple(-1 if size == -1 else stored for size, stored in zip(declared, shape, strict=True))


def complete_tensor(tensor: Tensor, source: tflite.Tensor, raw: memoryview | None) -> None:
    """Adds the data and the quantisation. `raw` is None for a tensor that is computed."""
    if source.Type() == tflite.TensorType.INT4 and raw and len(raw) == (tensor.size + 1) // 2:
        tensor.dtype, raw = DType.INT8, _unpacked_nibbles(raw)[: tensor.size]
    if tensor.dtype is DType.OTHER:
        raise Unsupported(
            f"has the type {_TYPE_NAMES.get(source.Type(), source.Type())}, which is not supported",
            RECONVERT,
        )
    if raw is None:
        tensor.shape = tuple(1 if length == -1 else length for length in tensor.shape)
    check_shape(tensor)
    if raw is not None and (sparsity := source.Sparsity()):
        raw = _densified(tensor, stored_places(sparsity, tensor.shape), raw)
    if raw is not None and (raw or not tensor.size):
        if len(raw) != tensor.nbytes:
            raise Unsupported(f"is {tensor.describe()}, but has {len(raw)} bytes of data")
        is_bool = tensor.dtype is DType.BOOL
        data = (
            np.frombuffer(raw, np.uint8) != 0 if is_bool else np.frombuffer(raw, tensor.dtype.numpy)
        )
        tensor.data = np.require(data, requirements="A").reshape(tensor.shape)
    stored = source.Quantization()
    if stored and stored.ScaleLength() and tensor.dtype.numpy.kind in "iu":
        tensor.quant = _quantization(tensor, stored)


def _densified(tensor: Tensor, places: np.ndarray, raw: memoryview) -> memoryview:
    if len(raw) != len(places) * tensor.dtype.size:
        raise Unsupported(f"is sparse, with {len(places)} places for {len(raw)} bytes of data")
    values = np.zeros(tensor.size, tensor.dtype.numpy)
    values[places] = np.frombuffer(raw, values.dtype)
    return memoryview(values.tobytes())


def _unpacked_nibbles(raw: memoryview) -> memoryview:
    """int4 weights become int8, as in TFLite-Micro. The low half of a byte is first."""
    pairs = np.frombuffer(raw, np.int8)
    return memoryview((np.stack([pairs << 4, pairs], -1) >> 4).tobytes())


def _quantization(tensor: Tensor, stored: tflite.QuantizationParameters) -> Quantization | None:
    channels = max(tensor.shape, default=1) or 1
    scales = vector(stored, "Scale", channels)
    zero_points = vector(stored, "ZeroPoint", channels) or (0,)
    if wrong := [scale for scale in scales if not 0 < scale < math.inf]:
        if tensor.dtype.size >= 4 and wrong[0] == 0:
            return None  # Biases and indices are sometimes stored so, and need no scale.
        raise Unsupported(f"has the scale {wrong[0]}, which must be positive and finite")
    low, high = tensor.dtype.limits if tensor.dtype.size < 8 else DType.INT32.limits
    if wrong := [point for point in zero_points if not low <= point <= high]:
        raise Unsupported(f"has the zero point {wrong[0]}, outside {low} to {high}")
    if len(scales) == 1:
        return Quantization(scales, zero_points[:1])
    # Old converters give a bias the axis of its weights.
    axis = stored.QuantizedDimension() if len(tensor.shape) > 1 else 0
    along_axis = tensor.shape[axis] if 0 <= axis < len(tensor.shape) else None
    if len(scales) != along_axis or len(zero_points) not in (1, along_axis):
        raise Unsupported(f"is {tensor.describe()}, but has {len(scales)} scales on axis {axis}")
    return Quantization(scales, zero_points * (len(scales) // len(zero_points)), axis)
