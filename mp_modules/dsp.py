"""The kit's `dsp` module, with the kit's formulas."""

import math as _math
import struct as _struct
from array import array as _array

import kit_arguments as _check
from dsp_filters import EMA, HPF, LPF, SMA, Kalman1D, Median  # noqa: F401
from dsp_motion import Madgwick, Pedometer  # noqa: F401

_FFT_LENGTHS = (8, 16, 32, 64, 128, 256, 512)


def tilt(ax, ay, az):
    """(roll, pitch) in degrees."""
    roll, pitch = _math.atan2(ay, az), _math.atan2(-ax, _math.sqrt(ay * ay + az * az))
    return _math.degrees(roll), _math.degrees(pitch)


def compass(mx, my, mz):
    return _math.degrees(_math.atan2(my, mx)) % 360


def altitude(pressure, sea_level=1013.25):
    """The standard atmosphere's barometric formula."""
    if pressure <= 0 or sea_level <= 0:
        return 0.0
    return 44330 * (1 - (pressure / sea_level) ** 0.190295)


def dew_point(celsius, humidity):
    """The Magnus formula."""
    humidity = humidity if humidity > 0 else 0.1
    gamma = 17.27 * celsius / (237.7 + celsius) + _math.log(humidity / 100)
    return 237.7 * gamma / (17.27 - gamma)


def heat_index(celsius, humidity):
    """Steadman's approximation, and from 80 F the Rothfusz regression. Both are in Fahrenheit."""
    f, r = celsius * 9 / 5 + 32, humidity
    feels = 0.5 * (f + 61 + 1.2 * (f - 68) + 0.094 * r)
    if feels >= 80:
        feels = -42.379 + 2.04901523 * f + 10.14333127 * r - 0.22475541 * f * r
        feels += -0.00683783 * f * f - 0.05481717 * r * r + 0.00122874 * f * f * r
        feels += 0.00085282 * f * r * r - 0.00000199 * f * f * r * r
    return (feels - 32) * 5 / 9


def comfort_zone(celsius, humidity):
    if not 18 <= celsius <= 27:
        return "cold" if celsius < 18 else "hot"
    if not 30 <= humidity <= 70:
        return "dry" if humidity < 30 else "humid"
    return "comfortable" if 20 <= celsius <= 25 and humidity <= 60 else "acceptable"


def s16(buffer, step=1):
    offsets = range(0, _check.byte_length(buffer) - 1, 2 * max(_check.integer(step), 1))
    return [_struct.unpack_from("<h", buffer, offset)[0] for offset in offsets]


def fft_mag(samples, n=None, window=True, demean=True):
    """The amplitudes of the first n / 2 bins, from a list, a tuple or a buffer of int16."""
    is_buffer = not isinstance(samples, (list, tuple))
    count = _check.byte_length(samples) // 2 if is_buffer else len(samples)
    fitting = [length for length in _FFT_LENGTHS if length <= count]
    n = fitting[-1] if n is None and fitting else n
    if n not in fitting:
        raise ValueError("n must be a power of two in 8..512, with that many samples")
    real = _array("d", _struct.unpack_from("<%dh" % n, samples) if is_buffer else samples[:n])
    imaginary = _array("d", bytes(8 * n))
    mean = sum(real) / n if demean else 0
    for i in range(n):
        # A periodic Hann window halves a sine's amplitude, so it is doubled here.
        real[i] = (real[i] - mean) * (1 - _math.cos(2 * _math.pi * i / n) if window else 1)
    _fft(real, imaginary)
    return [abs(complex(real[k], imaginary[k])) * (2 if k else 1) / n for k in range(n // 2)]


def _fft(real, imaginary):
    """In place, as the heap is small: samples go in bit-reversed order, then merge in pairs."""
    n, reverse = len(real), 0
    for i in range(1, n):
        bit = n // 2
        while reverse & bit:
            reverse, bit = reverse ^ bit, bit // 2
        reverse |= bit
        if i < reverse:
            real[i], real[reverse] = real[reverse], real[i]
    half = 1
    while half < n:
        for k in range(half):
            twiddle = complex(_math.cos(_math.pi * k / half), -_math.sin(_math.pi * k / half))
            for even in range(k, n, 2 * half):
                odd = even + half
                turned = twiddle * complex(real[odd], imaginary[odd])
                real[odd], imaginary[odd] = real[even] - turned.real, imaginary[even] - turned.imag
                real[even] += turned.real
                imaginary[even] += turned.imag
        half *= 2
