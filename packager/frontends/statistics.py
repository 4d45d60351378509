"""The arithmetic of hand-made features, in NumPy. Traced, the same code becomes the board's C.

Time is the last axis of every array. Use only what `tracing.Traced` supports.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from packager.card.features_section import MAGNITUDES, Band, Feature, Statistic, Taper
from packager.frontends import filters

_TINY = 1e-30  # The least divisor, so that a signal that never changes gives 0 and not NaN.
_EDGE_HZ = 1e-9  # A bin this close to a band's edge lies on it.


def _mean(x: np.ndarray) -> np.ndarray:
    return np.mean(x, axis=-1, keepdims=True)


def _sum(x: np.ndarray) -> np.ndarray:
    return np.sum(x, axis=-1, keepdims=True)


def _least(x: np.ndarray) -> np.ndarray:
    return np.min(x, axis=-1, keepdims=True)


def _most(x: np.ndarray) -> np.ndarray:
    return np.max(x, axis=-1, keepdims=True)


def _centred(x: np.ndarray) -> np.ndarray:
    """Taking the first sample away first keeps gravity from swamping float32's digits."""
    x = x - x[..., :1]
    return x - _mean(x)


def _variance(x: np.ndarray) -> np.ndarray:
    return _mean(np.square(_centred(x)))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.maximum(bottom, _TINY)


def _skewness(x: np.ndarray) -> np.ndarray:
    third_moment = _mean(np.square(_centred(x)) * _centred(x))
    return _ratio(third_moment, _variance(x) * np.sqrt(_variance(x)))


def _kurtosis(x: np.ndarray, factor: float, less: float) -> np.ndarray:
    fourth_moment, bottom = _mean(np.square(np.square(_centred(x)))), np.square(_variance(x))
    return _ratio(fourth_moment * factor - bottom * less, bottom)


def _sample_kurtosis(x: np.ndarray, n: int) -> np.ndarray:
    correction = (n - 1) / ((n - 2) * (n - 3))
    return _kurtosis(x, (n + 1) * correction, 3 * (n - 1) * correction)


def _count(holds: np.ndarray) -> np.ndarray:
    return _sum(holds.astype(float))


def _crossings(x: np.ndarray) -> np.ndarray:
    return _count(x[..., :-1] * x[..., 1:] < 0)


def _changes(x: np.ndarray) -> np.ndarray:
    return _count(x[..., :-1] != x[..., 1:])


# From the samples and their number.
OF_SAMPLES: dict[Statistic, Callable[[np.ndarray, int], np.ndarray]] = {
    Statistic.MEAN: lambda x, n: _mean(x),
    Statistic.STD: lambda x, n: np.sqrt(_variance(x)),
    Statistic.VARIANCE: lambda x, n: _variance(x),
    Statistic.MIN: lambda x, n: _least(x),
    Statistic.MAX: lambda x, n: _most(x),
    Statistic.RANGE: lambda x, n: _most(x) - _least(x),
    Statistic.RMS: lambda x, n: np.sqrt(_mean(np.square(x))),
    Statistic.ENERGY: lambda x, n: _sum(np.square(x)),
    Statistic.MEAN_SQUARE: lambda x, n: _mean(np.square(x)),
    Statistic.MEAN_ABS: lambda x, n: _mean(np.abs(x)),
    Statistic.MEDIAN: lambda x, n: np.median(x, axis=-1, keepdims=True),
    Statistic.SKEWNESS: lambda x, n: _skewness(x),
    Statistic.KURTOSIS: lambda x, n: _kurtosis(x, 1, 3),
    Statistic.PEARSON_KURTOSIS: lambda x, n: _kurtosis(x, 1, 0),
    Statistic.SAMPLE_STD: lambda x, n: np.sqrt(_variance(x) * (n / (n - 1))),
    Statistic.SAMPLE_VARIANCE: lambda x, n: _variance(x) * (n / (n - 1)),
    Statistic.SAMPLE_SKEWNESS: lambda x, n: _skewness(x) * ((n * (n - 1)) ** 0.5 / (n - 2)),
    Statistic.SAMPLE_KURTOSIS: _sample_kurtosis,
    Statistic.ZERO_CROSSINGS: lambda x, n: _crossings(x),
    Statistic.SIGN_CHANGES: lambda x, n: _changes(np.sign(x)),
    Statistic.SIGNBIT_CHANGES: lambda x, n: _changes((x < 0).astype(float)),
    Statistic.MEAN_CROSSINGS: lambda x, n: _crossings(_centred(x)),
}
FEWEST_SAMPLES = 4  # In a slice. The sample kurtosis divides by three fewer.


def correlation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return _ratio(_mean(_centred(x) * _centred(y)), np.sqrt(_variance(x)) * np.sqrt(_variance(y)))


def spectrum(x: np.ndarray, like: Feature, rate_hz: float) -> np.ndarray:
    """For each bin of the FFT, what the statistic of `like` sums over a band."""
    n = x.shape[-1]
    x = _centred(x) if like.remove_mean else x
    taper = np.ones(n)
    if like.taper is not Taper.NONE:
        shape = like.taper.removeprefix("periodic_")
        taper = filters.taper(shape, n, periodic=shape != like.taper)
        x = x * taper
    magnitudes = np.abs(np.fft.rfft(x))
    if like.statistic is Statistic.BAND_MAGNITUDE:
        return magnitudes
    if like.statistic is Statistic.BAND_POWER:
        return np.square(magnitudes)
    # A one-sided density counts a bin twice, unless it is its own mirror image.
    bins = np.arange(n // 2 + 1)
    sides = np.where((bins == 0) | (2 * bins == n), 1, 2)
    return np.square(magnitudes) * (sides / (rate_hz * np.sum(taper**2)))


def bins_in(band: Band, samples: int, rate_hz: float) -> np.ndarray:
    frequencies = np.fft.rfftfreq(samples, 1 / rate_hz) + _EDGE_HZ
    return (band[0] <= frequencies) & (frequencies < band[1])


def signals_of(samples: np.ndarray, axes: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """From [windows, axes, time] to [windows, names, time]. A name is an axis or a magnitude."""
    rows, known = [samples], [*axes]
    for name in (name for name in MAGNITUDES if name in names):
        parts = np.take(samples, [axes.index(axis) for axis in MAGNITUDES[name]], axis=1)
        rows.append(np.sqrt(np.sum(np.square(parts), axis=1, keepdims=True)))
        known.append(name)
    return np.take(np.concatenate(rows, axis=1), [*map(known.index, names)], axis=1)


def sliced(signals: np.ndarray, slices: int) -> np.ndarray:
    """Splits time into [slices, time]. Samples that are left over at the end are in no slice."""
    length = signals.shape[-1] // slices
    return np.reshape(signals[..., : slices * length], (*signals.shape[:-1], slices, length))


def compute(
    features: Sequence[Feature], samples: np.ndarray, axes: Sequence[str], rate_hz: float
) -> np.ndarray:
    """From [windows, axes, time] to [windows, features], one statistic of many signals at once."""
    batches = defaultdict(list)
    for feature in features:
        batches[replace(feature, signals=(), slice=0, band=None, scale=1.0)].append(feature)
    results: list[np.ndarray] = []
    places = {}
    for like, batch in batches.items():
        signals = sorted({feature.signals for feature in batch})
        bands = [*dict.fromkeys(feature.band for feature in batch)]
        operands = [
            sliced(signals_of(samples, axes, names), like.slices)
            for names in zip(*signals, strict=True)
        ]
        values = _statistic(like, operands, bands, rate_hz)
        first, layout = sum(result.shape[1] for result in results), values.shape[1:]
        for feature in batch:
            index = signals.index(feature.signals), feature.slice, bands.index(feature.band)
            places[feature] = first + np.ravel_multi_index(index, layout)
        results.append(np.reshape(values, (len(samples), np.prod(layout))))
    ordered = np.take(np.concatenate(results, axis=1), [places[f] for f in features], axis=1)
    scales = np.array([feature.scale for feature in features])
    return ordered if np.all(scales == 1) else ordered * scales


def _statistic(
    like: Feature, operands: list[np.ndarray], bands: list[Band | None], rate_hz: float
) -> np.ndarray:
    """[windows, signals, slices, bands]."""
    x, n = operands[0], operands[0].shape[-1]
    if like.statistic is Statistic.CORRELATION:
        return correlation(*operands)
    if like.statistic.takes_band:
        members = np.array([bins_in(band, n, rate_hz) for band in bands if band], float)
        return spectrum(x, like, rate_hz) @ members.T
    return OF_SAMPLES[like.statistic](x, n)
