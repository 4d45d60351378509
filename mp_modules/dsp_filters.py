"""The six filters of the kit's `dsp` module."""

import math

from kit_arguments import clamp, integer, number


class _Filter:
    """The first sample passes unchanged. A subclass gives each later output in `_next`."""

    def reset(self):
        self._output = None

    def value(self):
        return self._output or 0.0

    def update(self, sample):
        sample = number(sample)
        self._output = self._first(sample) if self._output is None else self._next(sample)
        return self._output

    def _first(self, sample):
        return sample


def _time_constant(cutoff):
    return 1 / (2 * math.pi * number(cutoff))


class EMA(_Filter):
    def __init__(self, *, alpha=0.1):
        self._alpha = number(alpha)
        self.reset()

    def _next(self, sample):
        return self._alpha * sample + (1 - self._alpha) * self._output


class LPF(EMA):
    def __init__(self, *, cutoff=5, fs=100):
        period = 1 / number(fs)
        super().__init__(alpha=period / (_time_constant(cutoff) + period))


class HPF(_Filter):
    def __init__(self, *, cutoff=0.5, fs=100):
        self._alpha = _time_constant(cutoff) / (_time_constant(cutoff) + 1 / number(fs))
        self.reset()

    def _first(self, sample):
        self._previous = sample
        return 0.0

    def _next(self, sample):
        step, self._previous = sample - self._previous, sample
        return self._alpha * (self._output + step)


class _Windowed(_Filter):
    def _first(self, sample):
        self._held = [sample]
        return sample

    def _hold(self, sample):
        self._held = self._held[1 - self._window :] + [sample]
        return self._held


class SMA(_Windowed):
    def __init__(self, *, window=10):
        self._window = clamp(integer(window), 2, 64)
        self.reset()

    def _next(self, sample):
        held = self._hold(sample)
        return sum(held) / len(held)


class Median(_Windowed):
    def __init__(self, *, window=5):
        self._window = clamp(integer(window), 3, 15) | 1  # An even window is raised to odd.
        self.reset()

    def _next(self, sample):
        held = self._hold(sample)
        return sorted(held)[len(held) // 2]


class Kalman1D(_Filter):
    def __init__(self, *, q=0.01, r=0.1):
        self._process_noise, self._sensor_noise = number(q), number(r)
        self.reset()

    def _first(self, sample):
        self._variance = 1.0
        return sample

    def _next(self, sample):
        self._variance += self._process_noise
        gain = self._variance / (self._variance + self._sensor_noise)
        self._variance *= 1 - gain
        return self._output + gain * (sample - self._output)
