"""What the recurrent layers share: checks of their many operands, and arithmetic."""

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Shape, Tensor
from helia_aot.aot.operators.kernel_runtime import Address


def mismatch(*expected: tuple[Tensor, tuple[DType, ...], Shape]) -> str | None:
    """The first tensor that has none of its expected types, or not its expected shape."""
    for tensor, dtypes, shape in expected:
        if tensor.dtype not in dtypes or tensor.shape != shape or not tensor.size:
            return f"{tensor.describe()} in place of {dtypes[0]}{[*shape]} for {tensor.name!r}"
    return None


def unfit_quantization(activations: list[Tensor], weights: list[Tensor]) -> str | None:
    """The first tensor that lacks a single scale, or is a weight with a zero point."""
    for tensor in activations + weights:
        if not tensor.quant or tensor.quant.per_channel:
            return f"{len(tensor.quant.scales) if tensor.quant else 0} scales on {tensor.name!r}"
    return next((f"zero point {t.zero_point} on {t.name!r}" for t in weights if t.zero_point), None)


def centred_sums(values: np.ndarray, source: Tensor, weights: np.ndarray) -> np.ndarray:
    return (values.astype(np.int64) - source.zero_point) @ weights.T.astype(np.int64)


def row_of(tensor: Tensor, row: int) -> Address:
    return Address(tensor, row * tensor.nbytes // tensor.shape[0])
