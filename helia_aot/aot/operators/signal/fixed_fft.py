"""The Signal library's integer FFTs, which scale down in every pass so that nothing overflows.

To give its results bit for bit, this takes the same steps: decimation in time, a radix-2 pass first
if one is needed, and then radix-4 passes. The float FFT's passes would round differently.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.air.enums import CustomOp, DType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.signal.base import SignalOperator
from helia_aot.errors import Unsupported

FIXED_FFT = KernelHelper("fixed_fft").taking(
    input="const void *",
    output="void *",
    places="const uint16_t *: Where each point stands before the first pass.",
    twiddles="const void *: For each radix-4 pass, w for each butterfly, then w^2, then w^3.",
    split="const void *: The twiddles between the complex FFT and the real one.",
    size="int32_t: Complex points: half the FFT's length.",
    length="int32_t: Values in a row of the input.",
    rows="int32_t",
    first_span="int32_t: 2 if a radix-2 pass comes first, or else 1.",
)
_CONJUGATE = np.array([1, -1])


class SignalFft(SignalOperator):
    """Bins are (real, imaginary) pairs along the last axis."""

    @property
    def is_inverse(self) -> bool:
        return self.node.type == CustomOp.IRFFT

    def infer_shapes(self) -> Sequence[Shape]:
        length = self.node.options
        fits = self.length == length + 2 if self.is_inverse else self.length <= length
        if length < 4 or length.bit_count() != 1 or not fits:
            raise Unsupported(
                f"{length} is no power of 2 from 4, or does not fit {self.length} values"
            )
        return [self.with_length(length if self.is_inverse else length + 2)]


class FixedFft(SignalFft):
    """In the arithmetic, points are int64 arrays shaped [row, point, real or imaginary]."""

    TYPES = (CustomOp.RFFT, CustomOp.IRFFT)
    INPUT_TYPES = {0: (DType.INT16, DType.INT32)}

    @property
    def size(self) -> int:
        return int(self.node.options) // 2

    @cached_property
    def spans(self) -> list[int]:
        """The size of the four transforms that each radix-4 pass joins."""
        bits = self.size.bit_length() - 1
        return [2**power for power in range(bits % 2, bits, 2)]

    @property
    def first_span(self) -> int:
        return [*self.spans, self.size][0]

    @cached_property
    def order(self) -> np.ndarray:
        """The point that stands at each place before the first pass."""
        digits = (self.first_span, *[4] * len(self.spans))
        return np.arange(self.size).reshape(digits).T.ravel()

    def _roots(self, turns: np.ndarray) -> np.ndarray:
        angles = (2 if self.is_inverse else -2) * np.pi * turns
        one = self.node.input().dtype.limits[1]
        return np.floor(0.5 + one * np.stack([np.cos(angles), np.sin(angles)], -1)).astype(np.int64)

    def _twiddles(self, span: int) -> np.ndarray:
        return self._roots(np.outer([1, 2, 3], np.arange(span)) / (4 * span))

    @cached_property
    def _split_twiddles(self) -> np.ndarray:
        return self._roots((np.arange(1, self.size // 2 + 1) / self.size + 0.5) / 2)

    def _wrap(self, values: np.ndarray) -> np.ndarray:
        return values.astype(self.node.input().dtype.numpy).astype(np.int64)

    def _round(self, products: np.ndarray) -> np.ndarray:
        bits = 8 * self.node.input().dtype.size - 1
        return self._wrap((products + (1 << (bits - 1))) >> bits)

    def _divide(self, points: np.ndarray, divisor: int) -> np.ndarray:
        return self._round(self._wrap(points) * (self.node.input().dtype.limits[1] // divisor))

    def _times(self, points: np.ndarray, twiddles: np.ndarray) -> np.ndarray:
        turned = points[..., ::-1] * -_CONJUGATE
        return self._round(points * twiddles[..., :1] + turned * twiddles[..., 1:])

    def _transform(self, points: np.ndarray) -> np.ndarray:
        shape, points = points.shape, points[:, self.order]
        if self.first_span == 2:
            a, b = self._divide(points, 2).reshape(-1, 2, 2).swapaxes(0, 1)
            b = self._times(b, self._roots(np.zeros(1)))
            points = np.stack([a + b, a - b], 1)
        for span in self.spans:
            quarters = self._divide(points, 4).reshape(-1, 4, span, 2)
            a = quarters[:, 0]
            b, c, d = self._times(quarters[:, 1:], self._twiddles(span)).swapaxes(0, 1)
            turned = (b - d)[..., ::-1] * (-_CONJUGATE if self.is_inverse else _CONJUGATE)
            points = np.stack([a + c + b + d, a - c + turned, a + c - b - d, a - c - turned], 1)
        return self._wrap(points).reshape(shape)

    def _split(self, points: np.ndarray) -> np.ndarray:
        """Bins from points, or the reverse. Places k and size - k of each depend on each other."""
        low = np.arange(1, self.size // 2 + 1)
        a, b = (
            self._divide(p, 2) for p in (points[:, low], points[:, self.size - low] * _CONJUGATE)
        )
        even, odd = self._wrap(a + b), self._times(self._wrap(a - b), self._split_twiddles)
        result, shift = (
            np.zeros((len(points), self.size + 1, 2), np.int64),
            int(not self.is_inverse),
        )
        for places, sums in (low, even + odd), (self.size - low, (even - odd) * _CONJUGATE):
            result[:, places] = sums.astype(np.int32) >> shift  # C adds int16 values as int32.
        return result

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        rows = inputs[0].reshape(-1, self.length).astype(np.int64)
        if self.is_inverse:
            bins = rows.reshape(len(rows), -1, 2)
            points = self._split(bins)[:, :-1]
            points[:, 0] = self._divide(bins[:, 0, :1] + bins[:, -1, :1] * _CONJUGATE, 2)
            return [self._transform(points).reshape(len(rows), -1)]
        padded = np.pad(rows, ((0, 0), (0, 2 * self.size - self.length)))
        points = self._transform(padded.reshape(len(rows), -1, 2))
        bins, (real, imaginary) = self._split(points), self._divide(points[:, 0], 2).T
        bins[:, 0, 0], bins[:, -1, 0] = real + imaginary, real - imaginary
        return [bins.reshape(len(rows), -1)]

    def kernel_calls(self) -> list[KernelCall]:
        dtype = self.node.input().dtype
        twiddles = np.concatenate([self._twiddles(span).ravel() for span in self.spans or [1]])
        is_all_fours = self.first_span == 1 and len(self.spans) > 1  # Of its passes' radices.
        form = {"is_inverse": self.is_inverse, "is_all_fours": is_all_fours}
        return self.one_call(
            FIXED_FFT.specialised(dtype, bits=8 * dtype.size, **form),
            places=np.argsort(self.order).astype(np.uint16),
            twiddles=twiddles.astype(dtype.numpy),
            split=self._split_twiddles.astype(dtype.numpy),
            size=self.size,
            length=self.length,
            rows=self.rows,
            first_span=self.first_span,
        )
