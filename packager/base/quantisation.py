"""Between real values and the numbers that a tensor stores."""

import numpy as np

from helia_aot.air.graph import Tensor


def stored_values(real: np.ndarray, dtype: np.dtype, scale: float, zero_point: int) -> np.ndarray:
    """Ties go to the even step, as in a pack's C."""
    if dtype.kind in "iu":
        real = (np.round(real / scale) + zero_point).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return real.astype(dtype)


def real_values(stored: np.ndarray, tensor: Tensor) -> np.ndarray:
    return (stored.astype(float) - tensor.zero_point) * tensor.scale
