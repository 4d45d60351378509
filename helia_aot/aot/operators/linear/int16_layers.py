"""Convolutions and dense layers on int16 data, with int8 weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.linear.int8_layer import Int8Layer
from helia_aot.aot.operators.linear.weighted import (
    Convolution,
    Dense,
    DepthwiseConvolution,
    WeightedLayer,
)
from helia_aot.errors import RECONVERT
from helia_aot.fixed_point import INT32_MAX, activation_range, quantize_multiplier, rescale, wrap32


def unfit_bias(bias: Tensor | None) -> object:
    """What is wrong with the bias of an int16 layer, if anything."""
    if not bias:
        return None
    if bias.dtype not in (DType.INT32, DType.INT64):
        return bias.dtype
    largest = np.abs(bias.values.astype(np.float64)).max(initial=0)
    return int(largest) if largest >= 2**46 else None


@dataclass(frozen=True)
class Rescaling:
    """Turns sums of products into results. TFLite-Micro rounds a 32-bit sum twice, and a 64-bit sum
    once, with a multiplier cut to 15 bits.
    """

    multipliers: np.ndarray  # Real, for each channel, like the next two.
    bias: np.ndarray
    largest_sums: np.ndarray  # In magnitude, without the bias.
    rounds_twice: bool
    activation: Activation
    output: Tensor

    @cached_property
    def fixed_point(self) -> tuple[np.ndarray, np.ndarray]:
        multipliers, shifts = quantize_multiplier(self.multipliers)
        if self.rounds_twice:
            return multipliers, shifts
        cut = np.minimum((multipliers + 2**15) >> 16, 2**15 - 1)
        return cut, np.where(cut, shifts, -31) - 15

    def apply(self, sums: np.ndarray) -> np.ndarray:
        (multipliers, shifts), sums = self.fixed_point, sums.astype(np.int64) + self.bias
        if self.rounds_twice:
            scaled = rescale(wrap32(sums), multipliers, shifts)
        else:
            scaled = wrap32((((sums * multipliers) >> (-shifts - 1)) + 1) >> 1)
        bounds = activation_range(self.activation, self.output)
        return np.clip(scaled + self.output.zero_point, *bounds)

    @property
    def has_wide_sums(self) -> bool:
        return not self.rounds_twice and int(self.largest_sums.max()) > INT32_MAX


class Int16Layer(WeightedLayer):
    INPUT_TYPES = {0: (DType.INT16,), 1: (DType.INT8,)}

    quantised = Int8Layer.quantised
    symmetric_weights = Int8Layer.symmetric_weights

    @rule("The input's and the output's zero points are 0", RECONVERT)
    def symmetric_data(self) -> object:
        return self.node.input().zero_point or self.node.output.zero_point or None

    @rule("The bias is int32 or int64, and under 2^46", RECONVERT)
    def bias_range(self) -> object:
        return unfit_bias(self.bias)

    @rule("Input scale × weight scale ÷ output scale is under 127", RECONVERT)
    def scale_range(self) -> object:
        largest = self.real_multipliers().max()
        return None if largest < 127 else largest

    @cached_property
    def rescaling(self) -> Rescaling:
        bias, options = self.bias, self.node.options
        return Rescaling(
            np.broadcast_to(self.real_multipliers(), self.channels),
            self.bias_values,
            2**15 * np.abs(self.rows.astype(np.int64)).sum(axis=1),
            bias.dtype is DType.INT32 if bias else options.int32_sums,
            options.activation,
            self.node.output,
        )

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        return [self.rescaling.apply(self.sums(inputs[0], inputs[1]))]


class DenseInt16(Int16Layer, Dense):
    TYPES = (OpType.FULLY_CONNECTED,)


class ConvInt16(Int16Layer, Convolution):
    TYPES = (OpType.CONV_2D,)


class DepthwiseInt16(ConvInt16, DepthwiseConvolution):
    TYPES = (OpType.DEPTHWISE_CONV_2D,)
