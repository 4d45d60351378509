"""The Signal operators that follow each band's noise, take it off and set the gain by it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from helia_aot.air.enums import CustomOp, DType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.curves.fixed_point_functions import bit_length
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.signal.base import WORD_MASK, FrameOperator

_UINT32 = (DType.UINT32,)
GAIN_TABLE_SIZE = 125  # Three entries for the noises 0 to 2, and four for each further octave.
SNR_BITS, _OUTPUT_BITS = 12, 6  # The fraction bits of a signal-to-noise ratio, and of the result.
OCTAVE_BITS = 10  # The fraction bits of a noise's place in its octave.

SUBTRACT = KernelHelper("signal_subtract").taking(
    input="const uint32_t *",
    output="uint32_t *",
    noise_output="uint32_t *",
    noise="uint32_t *",
    channels="int32_t",
    smoothing="uint32_t[2]",
    keeping="uint32_t[2]",
    least_left="uint32_t",
    factor_bits="int32_t",
    noise_bits="int32_t",
    clamps="int32_t",
)
PCAN = KernelHelper(
    "signal_pcan",
    headers=("bit_length",),
    values={"snr_bits": SNR_BITS, "output_bits": _OUTPUT_BITS, "octave_bits": OCTAVE_BITS},
).taking(
    input="const uint32_t *",
    output="uint32_t *",
    noise="const uint32_t *",
    gains="const int16_t *",
    channels="int32_t",
    shift="int32_t",
)


class SpectralSubtraction(FrameOperator):
    """Its second input and its third output are the state that holds the noise."""

    TYPES = (CustomOp.SPECTRAL_SUBTRACTION,)
    INPUT_TYPES = {0: _UINT32, 1: _UINT32}
    REQUIRED_INPUTS = 2
    OUTPUT_TYPES = _UINT32 * 3

    def infer_shapes(self) -> Sequence[Shape]:
        noise = self.node.input(1)
        return [*self.check_length(1, noise.size == self.length and noise.is_state)] * 3

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        options, noise = self.node.options, inputs[1].astype(np.uint64)
        frames = inputs[0].reshape(-1, self.length).astype(np.uint64)
        scaled, noises = (frames << options.noise_bits) & WORD_MASK, np.empty_like(frames)
        smoothing, keeping = (
            np.resize(pair, self.length).astype(np.uint64)
            for pair in (options.smoothing, options.keeping)
        )
        for row, signal in enumerate(scaled):
            noise = ((signal * smoothing + noise * keeping) >> options.factor_bits) & WORD_MASK
            noises[row] = noise = np.minimum(noise, signal) if options.clamps else noise
        least = ((frames * options.least_left) >> options.factor_bits) & WORD_MASK
        left = (scaled - np.minimum(noises, scaled)) >> options.noise_bits
        return [np.maximum(left, least), noises, noise]

    def kernel_calls(self) -> list[KernelCall]:
        _, copy, noise = self.node.outputs
        fields = vars(self.node.options)
        return self.one_call(
            SUBTRACT, noise_output=copy, noise=noise, channels=self.length, **fields
        )


class Pcan(FrameOperator):
    """Per-channel amplitude normalisation. The gain is a parabola for each octave of the noise."""

    TYPES = (CustomOp.PCAN,)
    INPUT_TYPES = {0: _UINT32, 1: _UINT32, 2: (DType.INT16,)}
    REQUIRED_INPUTS = 3

    def infer_shapes(self) -> Sequence[Shape]:
        self.check_length(2, self.node.input(2).size >= GAIN_TABLE_SIZE)
        return self.check_length(1, self.node.input(1).size == self.length)

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        gains = _gains(inputs[1].reshape(inputs[0].shape).astype(np.int64), inputs[2].ravel())
        products = inputs[0].astype(np.uint64) * gains.astype(np.uint32)
        snr = ((products >> self.node.options) & WORD_MASK).astype(np.int64)
        # A ratio x becomes x^2 / 4 below 2, and x - 1 from there on.
        squared = (snr * snr) >> (2 + 2 * SNR_BITS - _OUTPUT_BITS)
        straight = (snr >> (SNR_BITS - _OUTPUT_BITS)) - 2**_OUTPUT_BITS
        return [np.where(snr < 2 * 2**SNR_BITS, squared, straight)]

    def kernel_calls(self) -> list[KernelCall]:
        _, noise, gains = self.node.present_inputs[:3]
        shift = self.node.options
        return self.one_call(PCAN, noise=noise, gains=gains, channels=self.length, shift=shift)


def _gains(noise: np.ndarray, table: np.ndarray) -> np.ndarray:
    bits, table = np.maximum(bit_length(noise), 2), table.astype(np.int64)
    level, slope, bend = (table[4 * (bits - 2) + 2 + term] for term in range(3))
    place = ((noise << OCTAVE_BITS) >> (bits - 1)) % 2**OCTAVE_BITS
    rise = ((bend * place >> 5) + slope * 32) * place  # With 5 more fraction bits than `place`.
    return np.where(noise <= 2, table[noise % 3], level + ((rise + 2**14) >> 15)).astype(np.int16)
