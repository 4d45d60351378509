"""Synthetic sounds with a peak of 1. None is a recording, and each only resembles its name.

The bench plays each with its defaults, and the stand-ins are trained on many variations.
"""

from collections.abc import Sequence

import numpy as np

from packager.engine.feed import MIC

SECONDS = 3.0

_MOST_HARMONICS = 24
_EDGE_SECONDS = 0.02  # How long a sound takes to start or stop.


def cough(
    gap: float = 0.45,
    decay: float = 0.07,
    formants: Sequence[float] = (450, 1600),
    seconds: float = SECONDS,
    seed: int = 0,
) -> np.ndarray:
    """Bursts of breath `gap` seconds apart, each of which starts sharply and dies away."""
    since_burst = MIC.times(seconds) % gap
    envelope = np.minimum(since_burst / _EDGE_SECONDS, 1) * np.exp(-since_burst / decay)
    breath = np.random.default_rng(seed).normal(size=len(envelope))
    return _to_full_scale(resonate(breath, formants, width_hz=500) * envelope)


def baby_cry(
    pitch_hz: float = 450,
    wail: float = 0.9,
    formants: Sequence[float] = (1200, 3100),
    seconds: float = SECONDS,
) -> np.ndarray:
    """A high voice that rises and falls in wails of `wail` seconds, with a breath between."""
    times = MIC.times(seconds)
    progress = times % (wail + 0.2) / wail
    arch = np.sin(np.pi * np.minimum(progress, 1))
    pitch = pitch_hz * (0.85 + 0.25 * arch) * (1 + 0.02 * np.sin(2 * np.pi * 7 * times))
    return _to_full_scale(resonate(tone(pitch, 1), formants, width_hz=500) * np.sqrt(np.abs(arch)))


def alarm(
    pitch_hz: float = 3100, period: float = 0.4, duty: float = 0.6, seconds: float = SECONDS
) -> np.ndarray:
    """Beeps of one high pitch."""
    since_beep = MIC.times(seconds) % period
    envelope = np.clip(np.minimum(since_beep, duty * period - since_beep) / _EDGE_SECONDS, 0, 1)
    return _to_full_scale(tone(np.full(len(envelope), pitch_hz), 2) * envelope)


def siren(
    low_hz: float = 650,
    high_hz: float = 1500,
    period: float = 1.5,
    rolloff: float = 2,
    seconds: float = SECONDS,
) -> np.ndarray:
    """An unbroken tone that sweeps up and down."""
    sweep = 0.5 - 0.5 * np.cos(2 * np.pi * MIC.times(seconds) / period)
    return _to_full_scale(tone(low_hz + (high_hz - low_hz) * sweep, rolloff))


def tone(pitch_hz: np.ndarray, rolloff: float) -> np.ndarray:
    """Harmonic n has the amplitude 1 / n ** rolloff. `pitch_hz` is given for every sample."""
    phase = 2 * np.pi * np.cumsum(pitch_hz) / MIC.rate_hz
    count = min(int(MIC.rate_hz / 2 / pitch_hz.max()), _MOST_HARMONICS)
    return np.sum([np.sin(n * phase) / n**rolloff for n in range(1, count + 1)], axis=0)


def resonate(sound: np.ndarray, formants: Sequence[float], width_hz: float) -> np.ndarray:
    """Shapes the spectrum as a throat does, with a peak at each formant."""
    hz = np.fft.rfftfreq(len(sound), 1 / MIC.rate_hz)
    gain = sum(1 / (1 + ((hz - peak) / width_hz) ** 2) for peak in formants)
    return np.fft.irfft(np.fft.rfft(sound) * gain, len(sound))


def _to_full_scale(sound: np.ndarray) -> np.ndarray:
    return sound / np.abs(sound).max()
