"""Features as students write them with NumPy, SciPy and pandas, and movement to take them from."""

import numpy as np
import pandas as pd
from scipy import signal, stats

AXES = ["ax", "ay", "az", "gx", "gy", "gz"]


def movement(rows=400, seed=0):
    """What `motion()` might log: gravity, a few rhythms and noise, to four decimals."""
    rng, time = np.random.default_rng(seed), np.arange(rows)[:, None] / 50
    waves = sum(np.sin(2 * np.pi * rng.uniform(0.3, 9, 6) * time) for _ in range(3))
    loudness = 1 + 0.8 * np.sin(time + rng.uniform(0, 6, 6))
    values = (waves + rng.exponential(0.7, (rows, 6)) - 0.7) * loudness * [1, 1, 1, 30, 30, 30]
    values[::7, 3:] = 0  # A gyroscope often reads exactly 0, where counts of crossings differ.
    return pd.DataFrame((values + np.array([0, 0, 9.81, 0, 0, 0])).round(4), columns=AXES)


def with_magnitudes(window):
    accel, gyro = (np.linalg.norm(window[axes], axis=1) for axes in (AXES[:3], AXES[3:]))
    return window.assign(accel=accel, gyro=gyro)


def in_band(values, samples, low, high):
    frequencies = np.fft.rfftfreq(samples, 1 / 50)
    return values[(frequencies >= low) & (frequencies < high)].sum()


# Each takes a pandas Series.
STATISTICS = {
    "mean": np.mean,
    "std": lambda x: np.std(x.to_numpy()),
    "variance": lambda x: np.var(x.to_numpy()),
    "min": np.min,
    "max": np.max,
    "range": lambda x: np.ptp(x.to_numpy()),
    "rms": lambda x: np.sqrt(np.mean(x**2)),
    "energy": lambda x: np.dot(x, x),
    "mean_square": lambda x: np.dot(x, x) / len(x),
    "mean_abs": lambda x: x.abs().mean(),
    "median": pd.Series.median,
    "skewness": stats.skew,
    "kurtosis": stats.kurtosis,
    "pearson_kurtosis": lambda x: stats.kurtosis(x, fisher=False),
    "sample_std": pd.Series.std,
    "sample_variance": pd.Series.var,
    "sample_skewness": pd.Series.skew,
    "sample_kurtosis": pd.Series.kurt,
    "zero_crossings": lambda x: (x * x.shift() < 0).sum(),
    "sign_changes": lambda x: np.count_nonzero(np.diff(np.sign(x))),
    "signbit_changes": lambda x: np.count_nonzero(np.diff(np.signbit(x))),
    "mean_crossings": lambda x: np.count_nonzero(np.diff(np.sign(x - x.mean()))),
}


def course_six(window):
    az = window["az"].to_numpy()
    return [az.mean(), az.std(), *(az[at : at + 12].var() for at in range(0, 48, 12))]


def band_power(x, low, high, taper=np.ones):
    return in_band(np.abs(np.fft.rfft(x.to_numpy() * taper(len(x)))) ** 2, len(x), low, high)


def band_density(x, low, high, taper="boxcar"):
    return in_band(signal.periodogram(x.to_numpy(), 50, taper)[1], len(x), low, high)


def table_of(log, window, hop, row_of):
    starts = range(0, len(log) - window + 1, hop)
    return pd.DataFrame([row_of(with_magnitudes(log[at : at + window])) for at in starts])
