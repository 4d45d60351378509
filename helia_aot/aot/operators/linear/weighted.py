"""What the layers with weights and a bias have in common, whatever their data type."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.window_geometry import Axis, patches, sliding_axes
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.common_rules import KeepsType
from helia_aot.errors import Unsupported


class WeightedLayer(KeepsType):
    """Subclasses give the geometry; a class for each data type adds the arithmetic around it."""

    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS: ClassVar[tuple[int, ...]] = (1, 2)
    CHANNEL_AXIS: ClassVar[int] = 0  # Of the weights.
    CTX_BUF_USAGE: ClassVar[CtxBufUsage | None] = CtxBufUsage.NO_CTX  # Until a target's class says.

    @property
    def weights(self) -> Tensor:
        return self.node.input(1)

    @property
    def bias(self) -> Tensor | None:
        return self.node.optional_input(2)

    @property
    def channels(self) -> int:
        return self.weights.shape[self.CHANNEL_AXIS]

    @cached_property
    def bias_values(self) -> np.ndarray:
        """One for each channel: float32 in a float layer, and otherwise int64."""
        stored = self.bias.values.reshape(-1) if self.bias else np.zeros(self.channels)
        return stored.astype(np.float32 if self.node.input().dtype is DType.FLOAT32 else np.int64)

    @cached_property
    def rows(self) -> np.ndarray:
        """[channel, all of its weights]."""
        return np.moveaxis(self.weights.values, self.CHANNEL_AXIS, 0).reshape(self.channels, -1)

    @property
    def result(self) -> Tensor:
        """The output, as it is before any fused table."""
        output = self.node.output
        return replace(output, quant=self.node.epilogue.result_quant or output.quant)

    def takes_table(self) -> bool:
        """Whether the kernel can look each int8 result up in its epilogue's table."""
        return False

    def real_multipliers(self) -> np.ndarray:
        """From sums to the output's steps, in a quantised layer."""
        scales = np.array(self.weights.quant.scales if self.weights.quant else [1.0])
        return self.node.input().scale * scales / self.result.scale

    def output_shape(self) -> Shape:
        raise NotImplementedError

    def sums(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The products summed, in float64, with channels last. Padding counts as 0."""
        raise NotImplementedError

    def infer_shapes(self) -> Sequence[Shape]:
        shape = self.output_shape()
        if not (self.weights.size and self.node.input().size):
            raise Unsupported(f"its input or its weights ({self.weights.describe()}) are empty")
        if self.bias and self.bias.size != self.channels:
            raise Unsupported(f"it has {self.bias.size} biases for {self.channels} channels")
        quant = self.weights.quant
        if quant and len(quant.scales) not in (1, self.channels):
            raise Unsupported(f"it has {len(quant.scales)} scales for {self.channels} channels")
        return [shape]

    def macs(self) -> int:
        results = self.node.output.size * math.prod(self.node.epilogue.pool)
        return results * self.weights.size // self.channels


class Dense(WeightedLayer):
    """Weights are [channel, depth]; the input is any number of rows of that depth."""

    @rule("The weights have rank 2")
    def weights_rank(self) -> object:
        return self.weights.describe() if len(self.weights.shape) != 2 else None

    def output_shape(self) -> Shape:
        source, depth = self.node.input(), self.weights.shape[1]
        keep_dims = self.node.options.keep_dims
        if not depth or source.size % depth or (keep_dims and source.shape[-1:] != (depth,)):
            raise Unsupported(f"its input {source.describe()} has no rows of depth {depth}")
        rows = source.shape[:-1] if keep_dims else (source.size // depth,)
        return (*rows, self.channels)

    def sums(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return values.reshape(-1, weights.shape[1]).astype(np.float64) @ weights.T


class Convolution(WeightedLayer):
    """Weights are [channel, tap y, tap x, input channel within the group]."""

    @rule("The input and the weights have rank 4")
    def ranks(self) -> object:
        wrong = (t.describe() for t in (self.node.input(), self.weights) if len(t.shape) != 4)
        return next(wrong, None)

    def takes_max_pool(self, rows: Axis, columns: Axis) -> bool:
        """Whether the kernel can pool its result in these windows, which tile it."""
        return False

    def takes_padding(self) -> bool:
        """Whether the kernel pads its input for less than a PAD before it would take."""
        return False

    def ram_to_pad(self) -> int | None:
        """The further bytes with which the kernel could pad its input, though more slowly."""
        return None

    def fused_after(self, producer: AotOperator) -> Node | None:
        """One node that does the work of the layer before this and then its own, if that pays."""
        return None

    @cached_property
    def axes(self) -> tuple[Axis, Axis]:
        return sliding_axes(self.node)

    @property
    def is_padded(self) -> bool:
        return any(any(axis.pads) for axis in self.axes)

    @property
    def group_depth(self) -> int:
        return self.weights.shape[3]

    @property
    def groups(self) -> int:
        return self.node.input().shape[3] // self.group_depth

    def output_shape(self) -> Shape:
        batch, _, _, depth = self.node.input().shape
        if (
            not depth
            or not self.weights.size
            or depth % self.group_depth
            or self.channels % self.groups
        ):
            raise Unsupported(
                f"its weights {self.weights.describe()} do not fit an input of {depth} channels"
            )
        return (batch, *(axis.outputs for axis in self.axes), self.channels)

    def filters(self, weights: np.ndarray) -> np.ndarray:
        """The weights as [channel, tap y, tap x, input channel within the group]."""
        return weights

    def sums(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        windows = patches(values.astype(np.float64), *self.axes, fill=0)
        taps = math.prod(windows.shape[3:5])
        grouped = windows.reshape(-1, taps, self.groups, self.group_depth)
        filters = self.filters(weights).reshape(self.groups, -1, taps, self.group_depth)
        sums = np.einsum("ptgd,gctd->pgc", grouped, filters.astype(np.float64), optimize=True)
        return sums.reshape(*windows.shape[:3], self.channels)


class DepthwiseConvolution(Convolution):
    """Weights are [1, tap y, tap x, channel]: a group for each input channel."""

    CHANNEL_AXIS = 3

    @rule("The weights' first dimension is 1")
    def one_filter_bank(self) -> object:
        return self.weights.describe() if self.weights.shape[:1] != (1,) else None

    @property
    def group_depth(self) -> int:
        return 1

    def filters(self, weights: np.ndarray) -> np.ndarray:
        return weights.transpose(3, 1, 2, 0)
