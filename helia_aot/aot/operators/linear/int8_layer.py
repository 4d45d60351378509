"""int8 convolutions and dense layers: their rules and arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.linear.weighted import (
    Convolution,
    Dense,
    DepthwiseConvolution,
    WeightedLayer,
)
from helia_aot.errors import RECONVERT
from helia_aot.fixed_point import activation_range, quantize_multiplier, rescale, wrap32


@dataclass(frozen=True)
class Requantization:
    multipliers: np.ndarray  # For each channel, like the next three.
    shifts: np.ndarray  # Positive is to the left.
    least_sums: np.ndarray
    most_sums: np.ndarray
    zero_point: int
    low: int
    high: int
    table: bytes | None = None  # As in the epilogue.

    def apply(self, sums: np.ndarray) -> np.ndarray:
        scaled = rescale(sums, self.multipliers, self.shifts)
        return np.clip(scaled + self.zero_point, self.low, self.high)

    def repeated(self, times: int) -> "Requantization":
        """The requantization of `times` pixels that are seen as one."""
        arrays = ("multipliers", "shifts", "least_sums", "most_sums")
        tiled: dict[str, Any] = {name: np.tile(vars(self)[name], times) for name in arrays}
        return replace(self, **tiled)

    @property
    def reach(self) -> np.ndarray:
        """The largest magnitude of each channel's sum."""
        return np.maximum(-self.least_sums, self.most_sums)

    @property
    def is_monotonic(self) -> bool:
        """Whether nothing overflows, so that a larger sum never gives a smaller result."""
        return bool((np.ldexp(self.reach, np.maximum(self.shifts, 0)) < 2**31).all())

    @property
    def is_uniform(self) -> bool:
        return not (np.ptp(self.multipliers) or np.ptp(self.shifts))


class Int8Layer(WeightedLayer):
    INPUT_TYPES = {0: (DType.INT8,), 1: (DType.INT8,)}

    @rule("The input, the weights and the output are quantised", RECONVERT)
    def quantised(self) -> object:
        tensors = self.node.input(), self.weights, self.node.output
        return next((f"no scale on {t.name!r}" for t in tensors if not t.quant), None)

    @rule("The weights' zero point is 0", RECONVERT)
    def symmetric_weights(self) -> object:
        return next(
            filter(None, self.weights.quant.zero_points if self.weights.quant else ()), None
        )

    @rule("The bias is int32", RECONVERT)
    def bias_type(self) -> object:
        return self.bias.dtype if self.bias and self.bias.dtype is not DType.INT32 else None

    @rule("Input scale × weight scale ÷ output scale is under 2^30", RECONVERT)
    def scale_range(self) -> object:
        largest = self.real_multipliers().max()
        return None if largest < 2**30 else largest

    @property
    def centred_weights(self) -> np.ndarray:
        """The weights less their zero point."""
        return self.weights.values

    @cached_property
    def folded_bias(self) -> np.ndarray:
        """The bias for kernels that multiply stored values, without taking the zero point off."""
        totals = self.rows.sum(axis=1, dtype=np.int64)
        return wrap32(self.bias_values - self.node.input().zero_point * totals)

    def sum_range(self, least: Any, most: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's extreme sums, given the range of the stored value under each weight."""
        rows, zero_point = self.rows.astype(np.int32), self.node.input().zero_point
        ends = rows * (least - zero_point), rows * (most - zero_point)
        return (
            np.minimum(*ends).sum(axis=1, dtype=np.int64) + self.bias_values,
            np.maximum(*ends).sum(axis=1, dtype=np.int64) + self.bias_values,
        )

    @cached_property
    def requantization(self) -> Requantization:
        output = self.result
        return Requantization(
            *quantize_multiplier(np.broadcast_to(self.real_multipliers(), self.channels)),
            *self.sum_range(-128, 127),
            output.zero_point,
            *activation_range(self.node.options.activation, output),
            self.node.epilogue.table,
        )

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        centred = inputs[0].astype(np.int32) - self.node.input().zero_point
        sums = self.sums(centred, self.centred_weights).astype(np.int64) + self.bias_values
        return [self.requantization.apply(wrap32(sums))]


class DenseInt8(Int8Layer, Dense):
    TYPES = (OpType.FULLY_CONNECTED,)


class ConvInt8(Int8Layer, Convolution):
    TYPES = (OpType.CONV_2D,)


class DepthwiseInt8(Int8Layer, DepthwiseConvolution):
    TYPES = (OpType.DEPTHWISE_CONV_2D,)
