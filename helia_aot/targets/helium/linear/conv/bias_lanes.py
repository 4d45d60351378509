"""Carries a shallow convolution's biases in the lanes that its window leaves idle.

The kernel fills those lanes of its input with constants, and the weights there make up each bias.
A sum then needs no load to start it, which is one instruction in nine at a depth of one vector.
"""

import numpy as np

_LARGE = -128
PATTERN = np.array([_LARGE, _LARGE, _LARGE, 1], np.int8)  # The constants, in each word.


def _constants(lanes: int) -> np.ndarray:
    return np.resize(PATTERN, 16)[16 - lanes :]


def fits(largest_bias: int, lanes: int) -> bool:
    """`largest_bias` is a magnitude, and the lanes are the last of a vector."""
    return largest_bias < -_LARGE * 127 * int((_constants(lanes) == _LARGE).sum())


def as_weights(biases: np.ndarray, lanes: int) -> np.ndarray:
    """[channel, lane]. The last lane takes the remainder, and the large ones share the rest."""
    large = np.flatnonzero(_constants(lanes) == _LARGE)
    weights = np.zeros((len(biases), lanes), np.int8)
    multiples, weights[:, -1] = np.divmod(biases, -_LARGE)
    weights[:, large] = -((multiples[:, None] + np.arange(len(large))) // len(large))
    return weights
