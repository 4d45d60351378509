"""Tapers, mel banks and cosine transforms, in the forms that the training libraries give them."""

import numpy as np

_COSINE_TERMS = {
    "rectangular": (1.0,),
    "hann": (0.5, -0.5),
    "hamming": (0.54, -0.46),
    "blackman": (0.42, -0.5, 0.08),
}

# Slaney's scale is linear up to a knee, and logarithmic above it.
_KNEE_HZ, _KNEE_MEL, _MELS_PER_LOG = 1000.0, 15.0, 27 / np.log(6.4)


def taper(shape: str, length: int, periodic: bool) -> np.ndarray:
    phase = 2 * np.pi * np.arange(length) / (length if periodic else length - 1)
    return np.sum([c * np.cos(k * phase) for k, c in enumerate(_COSINE_TERMS[shape])], axis=0)


def mel_edges_hz(scale: str, low_hz: float, high_hz: float, bands: int) -> np.ndarray:
    """Band `n` rises from edge `n` to edge `n + 1`, and falls to edge `n + 2`."""
    low, high = _to_mel(scale, np.array([low_hz, high_hz]))
    mels = np.linspace(low, high, bands + 2)
    if scale == "htk":
        return 700 * np.expm1(mels)
    above = _KNEE_HZ * np.exp((mels - _KNEE_MEL) / _MELS_PER_LOG)
    return np.where(mels < _KNEE_MEL, mels * _KNEE_HZ / _KNEE_MEL, above)


def mel_bank(
    edges_hz: np.ndarray, scale: str, slopes: str, fft_length: int, rate_hz: float
) -> np.ndarray:
    """[bands, bins] of triangles with a peak of 1, whose sides are straight in `slopes`."""
    bins = np.arange(fft_length // 2 + 1)
    bins_hz = bins * rate_hz / fft_length
    if slopes == "mel":
        points, edges = _to_mel(scale, bins_hz), _to_mel(scale, edges_hz)
    elif slopes == "hz":
        points, edges = bins_hz, edges_hz
    else:
        points, edges = bins, np.floor((fft_length + 1) * edges_hz / rate_hz)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(points, three, (0, 1, 0), left=0, right=0) for three in corners])


def cosine_transform(coefficients: int, bands: int, orthonormal: bool) -> np.ndarray:
    """DCT-II. Where it is not orthonormal, only the first row differs: it is sqrt(2) larger."""
    angles = np.pi * np.outer(np.arange(coefficients), np.arange(bands) + 0.5) / bands
    matrix = np.sqrt(2 / bands) * np.cos(angles)
    matrix[0] /= np.sqrt(2) if orthonormal else 1
    return matrix


def _to_mel(scale: str, hz: np.ndarray) -> np.ndarray:
    if scale == "htk":
        return np.log1p(hz / 700)  # Its constant factor cancels wherever we use it.
    above = _KNEE_MEL + _MELS_PER_LOG * np.log(np.maximum(hz, _KNEE_HZ) / _KNEE_HZ)
    return np.where(hz < _KNEE_HZ, hz * _KNEE_MEL / _KNEE_HZ, above)
