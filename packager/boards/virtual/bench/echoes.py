"""Synthetic radar chirps in ADC counts, without noise: one point that reflects, and no clutter.

The bench plays each gesture with its defaults, and the Push stand-in is trained on variations.
"""

import numpy as np

from packager.engine.feed import RADAR

SECONDS = 3.0

_METRES_PER_BIN = 0.33  # Of the range FFT.
_WAVELENGTH_METRES = 0.005  # At 60 GHz.
_COUNTS_AT_1_M = 60
_NEAREST_METRES = 0.2  # An echo from nearer is no stronger, so that it stays in the ADC's range.


def standing(metres: float, seconds: float = SECONDS) -> np.ndarray:
    """Something that does not move. 0 m is an empty room."""
    return echo(np.full(round(seconds * RADAR.rate_hz), metres), strength=float(metres > 0))


def push(
    metres: float = 0.6, reach: float = 0.35, period: float = 0.75, seconds: float = SECONDS
) -> np.ndarray:
    """A hand darts towards the radar and back, once in each period."""
    return echo(metres - reach * np.sin(np.pi * RADAR.times(seconds) / period) ** 4)


def hand_circle(
    metres: float = 0.6, radius: float = 0.06, period: float = 0.75, seconds: float = SECONDS
) -> np.ndarray:
    """A hand circles in front of the radar, and so in and out of the middle of its beam."""
    angle = 2 * np.pi * RADAR.times(seconds) / period
    return echo(metres + radius * np.sin(angle), strength=0.7 + 0.3 * np.cos(angle))


def echo(metres: np.ndarray, strength: np.ndarray | float = 1.0) -> np.ndarray:
    """A chirp for each distance: its pitch tells the range, and its phase any small change."""
    cycles = np.outer(metres / _METRES_PER_BIN, np.arange(RADAR.width) / RADAR.width)
    cycles += (2 * metres / _WAVELENGTH_METRES)[:, None]
    counts = strength * _COUNTS_AT_1_M / np.maximum(metres, _NEAREST_METRES) ** 2
    return RADAR.limit / 2 + counts[:, None] * np.cos(2 * np.pi * cycles)
