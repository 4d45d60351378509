"""The Signal operators on either side of the integer FFT."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from helia_aot.air.enums import CustomOp, DType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.base import Overlap
from helia_aot.aot.operators.curves.fixed_point_functions import bit_length
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.signal.base import FrameOperator, SignalOperator
from helia_aot.errors import Unsupported

_INT16 = (DType.INT16,)
_LOWEST, _VALUE_BITS = DType.INT16.limits[0], 15

WINDOW = KernelHelper("signal_window", headers=("fixed_point",)).taking(
    input="const int16_t *",
    output="int16_t *",
    weights="const int16_t *",
    length="int32_t",
    rows="int32_t",
    shift="int32_t",
)
AUTO_SCALE = KernelHelper("signal_auto_scale", headers=("bit_length",)).taking(
    input="const int16_t *", output="int16_t *", shift="int32_t *", length="int32_t"
)
ENERGY = KernelHelper("signal_energy").taking(
    input="const int16_t *", output="uint32_t *", bins="int32_t", start="int32_t", stop="int32_t"
)


class Window(SignalOperator):
    TYPES = (CustomOp.WINDOW,)
    INPUT_TYPES = {0: _INT16, 1: _INT16}
    REQUIRED_INPUTS = 2

    def infer_shapes(self) -> Sequence[Shape]:
        source, weights = self.node.input(), self.node.input(1)
        if len(weights.shape) != 1 or not weights.size or source.size % weights.size:
            raise Unsupported(f"its weights {weights.describe()} do not fit {source.describe()}")
        return [source.shape]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        products = inputs[0].reshape(-1, inputs[1].size).astype(np.int32) * inputs[1]
        return [(products >> self.node.options).clip(*DType.INT16.limits).reshape(inputs[0].shape)]

    def overlap(self, input_index: int) -> Overlap | None:
        return None if input_index else Overlap(at_most=0)

    def kernel_calls(self) -> list[KernelCall]:
        weights, shift = self.node.input(1), self.node.options
        rows = self.node.input().size // weights.size
        return self.one_call(WINDOW, weights=weights, length=weights.size, rows=rows, shift=shift)


class AutoScale(FrameOperator):
    """Shifts a frame as far left as its peak allows, and says how far."""

    TYPES = (CustomOp.FFT_AUTO_SCALE,)
    INPUT_TYPES = {0: _INT16}
    OUTPUT_TYPES = (DType.INT16, DType.INT32)

    def infer_shapes(self) -> Sequence[Shape]:
        return [(self.length,), ()]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        frames = inputs[0].reshape(-1, self.length).astype(np.int32)
        peaks = np.abs(frames).max(1)
        for row in np.flatnonzero(peaks == -_LOWEST):
            peaks[row] = reduce(_next_peak, frames[row].tolist(), 0)
        shifts = np.where(peaks > 0, _VALUE_BITS - bit_length(peaks), 0)
        return [frames << shifts[:, None], shifts]

    def overlap(self, input_index: int) -> Overlap | None:
        return Overlap(at_most=0)

    def kernel_calls(self) -> list[KernelCall]:
        return self.one_call(AUTO_SCALE, shift=self.node.outputs[1], length=self.length)


def _next_peak(peak: int, value: int) -> int:
    """TFLite-Micro keeps the peak in an int16, where that of -32768 wraps and forgets the rest."""
    if value > peak or value == _LOWEST:
        return value
    return max(peak, -value)


class Energy(FrameOperator):
    """The power of a range of bins. TFLite-Micro leaves the others unwritten; here they are 0."""

    TYPES = (CustomOp.ENERGY,)
    INPUT_TYPES = {0: _INT16}
    OUTPUT_TYPES = (DType.UINT32,)

    def infer_shapes(self) -> Sequence[Shape]:
        if self.length % 2 or self.node.options.stop > self.length // 2:
            raise Unsupported(f"{self.length} values do not hold {self.node.options.stop} bins")
        return [(self.length // 2,)]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        squares, used, bins = inputs[0].astype(np.int64) ** 2, self.node.options, self.length // 2
        inside = (np.arange(bins) >= used.start) & (np.arange(bins) < used.stop)
        return [(squares[..., ::2] + squares[..., 1::2]) * inside]

    def kernel_calls(self) -> list[KernelCall]:
        used = self.node.options
        return self.one_call(ENERGY, bins=self.length // 2, start=used.start, stop=used.stop)
