"""Quantised forms of a real function, made by sampling it in float32 as the references do."""

from collections.abc import Callable

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.fixed_point import round_half_away

RealFunction = Callable[[np.ndarray], np.ndarray]


def _round(values: np.ndarray) -> np.ndarray:
    return round_half_away(values).astype(values.dtype)


def sample(
    function: RealFunction, stored: np.ndarray, source: Tensor, output: Tensor
) -> np.ndarray:
    """Where the function is undefined, the result is the lowest value."""
    real = np.float32(source.scale) * (stored - source.zero_point).astype(np.float32)
    steps = _round(function(real) * (np.float32(1) / np.float32(output.scale)))
    return np.clip(np.nan_to_num(steps, nan=-np.inf) + output.zero_point, *output.dtype.limits)


def interpolation_table(
    function: RealFunction, source: tuple[float, int], output: tuple[float, int]
) -> np.ndarray:
    """513 int16 samples, each moved to halve the error midway to the next.

    `source` and `output` are (scale, zero point).
    """
    (first, last), (lowest, highest) = (
        np.float32(scale) * (np.array([-32768, 32767], np.float32) - np.float32(zero_point))
        for scale, zero_point in (source, output)
    )
    step, gain = (last - first) / np.float32(512), np.float32(65536) / (highest - lowest)
    points = first + np.arange(513, dtype=np.float32) * step
    with np.errstate(all="ignore"):
        at_points, midway, at_last = (
            np.clip(np.nan_to_num(function(x) * gain, nan=-np.inf), -(2.0**30), 2.0**30)
            for x in (points, points[:-1] + step / np.float32(2), np.array([last]))
        )
    samples = _round(at_points[:-1])
    error = _round((at_points[1:] + samples) / 2) - _round(midway)
    table = np.concatenate([samples - _round(error / 2), _round(at_last)])
    return np.clip(table, -32768, 32767).astype(np.int16)


def interpolate(values: np.ndarray, table: np.ndarray) -> np.ndarray:
    index, fraction = np.divmod(values.astype(np.int64) + 32768, 128)
    slope = np.diff(table)[index]  # It wraps in 16 bits, as the reference's does.
    return (table[index] + ((slope * fraction + 64) >> 7)).astype(np.int16)
