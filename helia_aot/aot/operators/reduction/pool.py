"""Pools. Padding takes no part: an average is over the taps that fall on the input."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Shape
from helia_aot.air.window_geometry import Axis, sliding_axes
from helia_aot.aot.operators.common_rules import takes_images
from helia_aot.aot.operators.reduction.windows import (
    Finish,
    Fold,
    Slide,
    WindowOperator,
    Windows,
    value_limits,
)
from helia_aot.arithmetic import ceil_div
from helia_aot.errors import Unsupported
from helia_aot.fixed_point import ACTIVATION_BOUNDS, activation_range

# With two spare bits, rounding twice gives the same as a rounded division, for sums below 2**28.
_SPARE_BITS = 2
_EXACT_SUM = 2**28


class Pool(WindowOperator):
    input_rank = takes_images

    @cached_property
    def axes(self) -> tuple[Axis, Axis]:
        return sliding_axes(self.node)

    def infer_shapes(self) -> Sequence[Shape]:
        batch, _, _, channels = self.node.input().shape
        return [(batch, *(axis.outputs for axis in self.axes), channels)]

    def find_windows(self) -> Windows:
        (batch, _, width, channels), (rows, columns) = self.node.input().shape, self.axes
        return Windows(Slide.clipped(rows, batch), Slide.clipped(columns), width, channels)

    def bounds(self) -> tuple[float, float]:
        activation, output = self.node.options.activation, self.node.output
        if output.dtype is not DType.FLOAT32:
            return activation_range(activation, output)
        (low, high), (lowest, highest) = ACTIVATION_BOUNDS[activation], value_limits(output)
        return max(low, lowest), min(high, highest)

    def unrolls(self) -> bool:
        return True

    def fold_windows(self, function: np.ufunc, values: np.ndarray) -> np.ndarray:
        for index, axis in enumerate(self.axes, start=1):
            slide = Slide.clipped(axis)
            edges = np.stack([slide.starts, slide.starts + slide.taps], axis=1).ravel()
            # reduceat needs an element at the last edge, which lies past the end.
            extended = np.concatenate([values, values.take([0], index)], index)
            values = function.reduceat(extended, edges, index).take(range(0, edges.size, 2), index)
        return values

    def tap_counts(self) -> np.ndarray:
        return np.outer(*(Slide.clipped(axis).taps for axis in self.axes))[..., None]


class MaxPool(Pool):
    TYPES = (OpType.MAX_POOL_2D,)
    INPUT_TYPES = {0: (DType.INT8, DType.UINT8, DType.INT16, DType.FLOAT32)}
    FOLD = Fold.MAX

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        return [np.clip(self.fold_windows(np.fmax, inputs[0]), *self.bounds())]


class AveragePool(Pool):
    TYPES = (OpType.AVERAGE_POOL_2D,)
    INPUT_TYPES = {0: (DType.INT8, DType.INT16)}
    FOLD = Fold.SUM

    def infer_shapes(self) -> Sequence[Shape]:
        taps = int(self.tap_counts().max())
        most = _EXACT_SUM // -self.node.input().dtype.limits[0] - 1
        if taps > most:
            raise Unsupported(
                f"its window has {taps} taps, and at most {most} can be averaged exactly",
                "Use a GlobalAveragePooling layer, or two smaller pools.",
            )
        return super().infer_shapes()

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        sums, taps = self.fold_windows(np.add, inputs[0].astype(np.int64)), self.tap_counts()
        return [np.clip(np.sign(sums) * ((np.abs(sums) + taps // 2) // taps), *self.bounds())]

    def finish(self, taps: int) -> Finish:
        shift = (taps - 1).bit_length() - 1
        multiplier = ceil_div(2 ** (31 + shift), taps)
        return Finish(multiplier, shift + _SPARE_BITS, {"left_shift": _SPARE_BITS})


class FloatAveragePool(Pool):
    TYPES = (OpType.AVERAGE_POOL_2D,)
    INPUT_TYPES = {0: (DType.FLOAT32,)}
    FOLD = Fold.SUM

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        return [np.clip(self.fold_windows(np.add, inputs[0]) / self.tap_counts(), *self.bounds())]

    def finish(self, taps: int) -> Finish:
        return Finish(1 / taps)


class L2Pool(FloatAveragePool):
    TYPES = (OpType.L2_POOL_2D,)
    FOLD = Fold.ROOT_MEAN_SQUARE

    def unrolls(self) -> bool:
        return False

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        squares = self.fold_windows(np.add, np.square(inputs[0]))
        return [np.clip(np.sqrt(squares / self.tap_counts()), *self.bounds())]
