"""The passes and tables of the float FFT, which serves models and front ends alike.

A real FFT of 2 * size samples is a complex Stockham FFT of `size` points, and then a split into
bins. Each pass reads one buffer, writes the other, and multiplies the stride by its radix. Complex
values are (real, imaginary) pairs. Each pass is a routine of its own, which a target may replace.
Twiddles lie as the target's vectors hold them: `points` complex values, or `lanes` floats, at once.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from helia_aot.aot.operators.kernel_runtime import KernelHelper

_LENGTH_UNIT = 16  # Samples. A kernel's first pass may take two radix-4 butterflies at a time.


def _routine(key: str, parameters: str) -> KernelHelper:
    return KernelHelper(key, headers=("complex",), parameters=parameters)


_BUFFERS = "float *out, const float *in"
_TWIDDLED = f"{_BUFFERS}, const float *twiddles, int32_t size"
FIRST = _routine(
    "fft_first", f"{_BUFFERS}, const float *taper, const float *twiddles, int32_t size"
)
RADIX_4 = _routine("fft_radix4", f"{_TWIDDLED}, int32_t stride")
ANY_RADIX = _routine("fft_any", f"{_TWIDDLED}, int32_t stride, int32_t radix")
LAST = {radix: _routine(f"fft_last{radix}", f"{_BUFFERS}, int32_t size") for radix in (2, 4)}
PAD = _routine("fft_pad", f"{_BUFFERS}, int32_t count, int32_t total")
_ROOT_GUESS = 0x5F375A86  # Less half the bits of x, it gives the bits of about 1 / sqrt(x).
SQUARE_ROOTS = KernelHelper(
    "fft_square_roots", parameters="float *values, int32_t count", values={"guess": _ROOT_GUESS}
)


def split_routine(part: str) -> KernelHelper:
    split = _routine(f"fft_split_{part}", _TWIDDLED)
    return replace(split, template="fft_split", values={"part": str(part)})


@dataclass(frozen=True)
class Pass:
    radix: int
    routine: KernelHelper
    twiddles: np.ndarray | None  # With none, it takes no table.
    numbers: tuple[int, ...] = ()  # Its arguments after the size.


def kernels_fft_length(fft_length: int) -> int:
    """The next that every target takes. A multiple of a length has its bins, and more between."""
    return math.lcm(fft_length, _LENGTH_UNIT)


def first_twiddles(size: int, points: int) -> np.ndarray:
    """w, w^2 and w^3, each for `points` neighbouring butterflies."""
    return _powers(np.arange(size // 4), size, points)


def later_passes(size: int, points: int = 1) -> list[Pass]:
    """Fours come first and a two last, where their routines fit. Odd factors go between them."""
    passes, stride = [], 4
    while (left := size // stride) > 1:
        radix = next((r for r in (4, *range(3, left + 1, 2)) if left % r == 0), 2)
        if radix == left and radix in LAST:
            passes.append(Pass(radix, LAST[radix], None))
        elif radix == 4:  # w, w^2 and w^3, each `points` times, for each group.
            twiddles = _powers(np.arange(0, size // 4, stride).repeat(points), size, points)
            passes.append(Pass(radix, RADIX_4, twiddles, (stride,)))
        else:  # Every root of unity, `points` times.
            roots = _roots(np.arange(size).repeat(points), size)
            passes.append(Pass(radix, ANY_RADIX, roots, (stride, radix)))
        stride *= radix
    return passes


def split_twiddles(size: int, lanes: int) -> np.ndarray:
    """The real parts of `lanes` bins, and then their imaginary parts."""
    roots = _roots(np.arange(1, size // 2 + 1), 2 * size)
    return roots.reshape(-1, lanes, 2).swapaxes(1, 2).ravel()


def _powers(turns: np.ndarray, size: int, points: int) -> np.ndarray:
    return _roots(turns.reshape(-1, 1, points) * np.arange(1, 4)[:, None], size)


def _roots(turns: np.ndarray, size: int) -> np.ndarray:
    angles = -2 * np.pi * turns / size
    # Rounding turns each libm's own idea of cos(pi / 2) into the same 0.
    pairs = np.stack([np.cos(angles), np.sin(angles)], axis=-1).round(13) + 0.0
    return pairs.astype(np.float32).ravel()
