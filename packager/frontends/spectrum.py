"""The steps from a frame to its spectral features, and their NumPy arithmetic."""

from dataclasses import dataclass

import numpy as np

from packager.frontends.deltas import Deltas

SMALLEST_FLOAT = float(np.finfo(np.float32).tiny)
NO_RANGE_DB = 1e4  # Wider than any two floats are apart.

# How far float32 may stray: in a bin, as a share of the frame's sum, and in any later value.
FFT_ROUNDING = 1e-6
VALUE_ROUNDING = 2e-5


@dataclass(frozen=True)
class Logarithm:
    """`scale * ln(max(x + offset, floor))`"""

    scale: float = 1.0
    offset: float = 0.0
    floor: float = SMALLEST_FLOAT

    def apply(self, values: np.ndarray) -> np.ndarray:
        return self.scale * np.log(np.maximum(values + self.offset, self.floor))


def logarithm(kind: str, part: str, offset: float, floor: float) -> Logarithm | None:
    decibels = 10 if part == "power" else 20
    scales = {"ln": 1.0, "log10": 1 / np.log(10), "db": decibels / np.log(10)}
    return None if kind == "none" else Logarithm(scales[kind], offset, max(floor, SMALLEST_FLOAT))


@dataclass(frozen=True)
class Loudness:
    """Decibels that depend on the loudest value of the whole window."""

    range_db: float  # Nothing is further below the loudest than this.
    relative: bool  # The loudest becomes 0 dB.

    def apply(self, window: np.ndarray) -> np.ndarray:
        peak = window.max()
        return np.maximum(window, peak - self.range_db) - (peak if self.relative else 0)


@dataclass(frozen=True)
class Spectrum:
    """In the order in which they apply."""

    taper: np.ndarray  # As long as a frame.
    fft_length: int
    part: str  # magnitude, power, real or imaginary.
    preemphasis: float = 0.0  # With it, a frame starts one sample before its taper.
    remove_mean: bool = False
    bins: int | None = None  # Keeps only the first.
    mel: np.ndarray | None = None  # [bands, bins]
    log: Logarithm | None = None
    loudness: Loudness | None = None
    dct: np.ndarray | None = None  # [coefficients, bands]
    deltas: Deltas | None = None

    @property
    def needs_window(self) -> bool:
        """Whether a column's value depends on the others in its window."""
        return bool(self.loudness or self.deltas)

    @property
    def bands(self) -> int:
        return len(self.mel) if self.mel is not None else self.bins or self.fft_length // 2 + 1

    @property
    def features(self) -> int:
        plain = len(self.dct) if self.dct is not None else self.bands
        return plain * (1 + self.deltas.orders if self.deltas else 1)

    def columns(self, frames: np.ndarray) -> np.ndarray:
        """With `needs_window`, they still need `finish`."""
        bands = self._bands(self._bins(frames))
        return bands if self.needs_window else self._cepstrum(bands)

    def finish(self, window: np.ndarray) -> np.ndarray:
        if not self.needs_window:
            return window
        features = self._cepstrum(self.loudness.apply(window) if self.loudness else window)
        return self.deltas.apply(features) if self.deltas else features

    def rounding(self, frames: np.ndarray) -> np.ndarray:
        """How far each of `columns` may be off in float32. A log magnifies a faint bin's error."""
        bins = np.abs(self._bins(frames))
        error = FFT_ROUNDING * (np.abs(frames[:, -len(self.taper) :]) @ np.abs(self.taper))[:, None]
        low, high = self._bands(np.maximum(bins - error, 0)), self._bands(bins + error)
        spread = high - low + VALUE_ROUNDING * (np.abs(high) + (self.log.scale if self.log else 0))
        return spread if self.needs_window or self.dct is None else spread @ np.abs(self.dct.T)

    def _bins(self, frames: np.ndarray) -> np.ndarray:
        if self.preemphasis:
            frames = frames[:, 1:] - self.preemphasis * frames[:, :-1]
        if self.remove_mean:
            frames = frames - frames.mean(axis=1, keepdims=True)
        bins = np.fft.rfft(frames * self.taper, self.fft_length)[:, : self.bins]
        if self.part in ("magnitude", "power"):
            return np.abs(bins)
        return bins.real if self.part == "real" else bins.imag

    def _bands(self, bins: np.ndarray) -> np.ndarray:
        values = bins**2 if self.part == "power" else bins
        values = values if self.mel is None else values @ self.mel.T
        return self.log.apply(values) if self.log else values

    def _cepstrum(self, bands: np.ndarray) -> np.ndarray:
        return bands if self.dct is None else bands @ self.dct.T
