"""Convolutions and dense layers on float32 data, with float32, float16 or int8 weights."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.linear.weighted import (
    Convolution,
    Dense,
    DepthwiseConvolution,
    WeightedLayer,
)
from helia_aot.fixed_point import ACTIVATION_BOUNDS

_FEWEST_HALVED = 1024  # Widening costs time, so a layer with fewer weights keeps float32.


def is_stored_as_halves(weights: np.ndarray) -> bool:
    if weights.dtype != np.float32 or weights.size < _FEWEST_HALVED:
        return False
    with np.errstate(over="ignore"):
        return bool((weights.astype(np.float16) == weights).all())


def weight_scales(weights: Tensor, channels: int) -> np.ndarray | None:
    """What each channel's sum is multiplied by, if the weights are int8."""
    if weights.dtype is not DType.INT8 or not weights.quant:
        return None
    return np.broadcast_to(weights.quant.scales, channels).astype(np.float32)


class FloatLayer(WeightedLayer):
    INPUT_TYPES = {0: (DType.FLOAT32,), 1: (DType.FLOAT32, DType.INT8)}

    @rule("The bias is float32")
    def bias_type(self) -> object:
        return self.bias.dtype if self.bias and self.bias.dtype is not DType.FLOAT32 else None

    @rule("int8 weights have a scale, and a zero point of 0")
    def symmetric_weights(self) -> object:
        quant = self.weights.quant
        if self.weights.dtype is not DType.INT8:
            return None
        return next(filter(None, quant.zero_points), None) if quant else "no scale"

    @cached_property
    def scales(self) -> np.ndarray | None:
        return weight_scales(self.weights, self.channels)

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        sums = self.sums(inputs[0], inputs[1]) * (1 if self.scales is None else self.scales)
        bounds = ACTIVATION_BOUNDS[self.node.options.activation]
        return [np.clip(sums + self.bias_values, *bounds)]


class DenseFloat(FloatLayer, Dense):
    TYPES = (OpType.FULLY_CONNECTED,)


class ConvFloat(FloatLayer, Convolution):
    TYPES = (OpType.CONV_2D,)


class DepthwiseFloat(ConvFloat, DepthwiseConvolution):
    TYPES = (OpType.DEPTHWISE_CONV_2D,)
