"""Synthetic IMU frames, in g and deg/s on the board's own axes, without noise.

The bench plays each with its defaults, and the Motion stand-in is trained on many variations.
"""

from collections.abc import Sequence

import numpy as np

from packager.engine.feed import IMU

FLAT = np.array([0.0, 0, 1, 0, 0, 0])
LOOP_SECONDS = 4  # A whole number of turns of each default.


def still(seconds: float = LOOP_SECONDS) -> np.ndarray:
    return np.tile(FLAT, (round(seconds * IMU.rate_hz), 1))


def swaying(
    hz: float, sine: Sequence[float], cosine: Sequence[float], seconds: float
) -> np.ndarray:
    """`sine` and `cosine` give the six axes' amplitudes of each."""
    angle = 2 * np.pi * hz * IMU.times(seconds)
    return FLAT + np.outer(np.sin(angle), sine) + np.outer(np.cos(angle), cosine)


def shake(hz: float = 4.0, g: float = 1.0, seconds: float = LOOP_SECONDS) -> np.ndarray:
    """Back and forth along one line, with the wrist turning as it goes."""
    return swaying(hz, [g, 0.3 * g, 0.6 * g, 70, 0, 60], [0, 0, 0, 0, 180, 0], seconds)


def circle(
    hz: float = 1.25, g: float = 0.3, deg_s: float = 40, seconds: float = LOOP_SECONDS
) -> np.ndarray:
    """Level circles in the air."""
    return swaying(hz, [g, 0, 0, 0, deg_s, 0], [0, g, 0, deg_s, 0, 0], seconds)


def fall() -> np.ndarray:
    """A wearer drops, hits the floor after a second, lies there, and slowly gets up."""
    times = IMU.times(8)

    def bump(at: float, width: float) -> np.ndarray:
        return np.exp(-0.5 * ((times - at) / width) ** 2)

    def ramp(at: float, width: float) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh((times - at) / width)

    load = 1 - 0.8 * bump(0.82, 0.11) + 3.4 * bump(1.0, 0.03) + 0.3 * bump(1.18, 0.04)
    roll = 85 * (ramp(0.84, 0.18) - ramp(5.5, 0.8))
    frames = np.zeros((len(times), len(FLAT)))
    frames[:, 1], frames[:, 2] = load * np.sin(np.radians(roll)), load * np.cos(np.radians(roll))
    frames[:, 3] = np.gradient(roll, times)
    return frames


def tilted(frames: np.ndarray, roll: float, pitch: float) -> np.ndarray:
    """What a board senses of the same motion when `dsp.tilt` would give these degrees at rest."""
    (sin_r, sin_p), (cos_r, cos_p) = (turn(np.radians([roll, pitch])) for turn in (np.sin, np.cos))
    rolled = np.array([[1, 0, 0], [0, cos_r, sin_r], [0, -sin_r, cos_r]])
    pitched = np.array([[cos_p, 0, -sin_p], [0, 1, 0], [sin_p, 0, cos_p]])
    return (frames.reshape(-1, 3) @ (rolled @ pitched).T).reshape(frames.shape)
