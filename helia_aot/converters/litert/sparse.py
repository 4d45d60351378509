"""Expands the sparse weights of a pruned model, since the kernels are faster on dense ones."""

import math

import numpy as np
import tflite

from helia_aot.air.graph import Shape
from helia_aot.converters.litert.op_parsers import vector
from helia_aot.errors import Unsupported

_VECTOR_TABLES = {
    getattr(tflite.SparseIndexVector, name): getattr(tflite, name)
    for name in ("Int32Vector", "Uint16Vector", "Uint8Vector")
}


def stored_places(sparsity: tflite.SparsityParameters, shape: Shape) -> np.ndarray:
    """The flat index of each stored value.

    An axis may be cut into blocks, whose inside counts as a further axis. The file goes through
    all of those in `order`, and for each either lists the places that are present or takes all.
    """
    order, blocked = vector(sparsity, "TraversalOrder"), vector(sparsity, "BlockMap")
    count = len(shape) + len(blocked)
    _check(sorted(order) == [*range(count)] and sparsity.DimMetadataLength() == count)
    levels = {axis: sparsity.DimMetadata(level) for level, axis in enumerate(order)}
    lengths, steps = [*shape], [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for inner, axis in enumerate(blocked, start=len(shape)):
        block = levels[inner].DenseSize()
        _check(0 <= axis < len(shape) and block > 0 and lengths[axis] % block == 0)
        lengths.append(block)
        steps.append(steps[axis])
        lengths[axis] //= block
        steps[axis] *= block
    places = np.zeros(1, np.int64)
    for axis, level in levels.items():
        if level.Format() == tflite.DimensionType.DENSE:
            places = (places[:, None] + steps[axis] * np.arange(lengths[axis])).ravel()
            continue
        counts, indices = np.diff(_numbers(level, "ArraySegments")), _numbers(level, "ArrayIndices")
        _check(len(counts) == len(places) and counts.sum() == len(indices))
        _check(((counts >= 0) & (counts <= lengths[axis])).all())
        _check(((indices >= 0) & (indices < lengths[axis])).all())
        places = places.repeat(counts) + steps[axis] * indices
    return places


def _check(holds: object) -> None:
    if not holds:
        raise Unsupported("is sparse, and its index does not fit its shape")


def _numbers(level: tflite.DimensionMetadata, field: str) -> np.ndarray:
    stored, table = getattr(level, field)(), _VECTOR_TABLES[getattr(level, f"{field}Type")()]()
    table.Init(stored.Bytes, stored.Pos)
    return np.asarray(table.ValuesAsNumpy() if table.ValuesLength() else (), np.int64)
