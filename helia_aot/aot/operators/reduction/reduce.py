"""Reductions over any set of axes."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.aot.operators.base import AotOperator, rule
from helia_aot.aot.operators.common_rules import Rescales
from helia_aot.aot.operators.movement.mover import INDEX_TYPES
from helia_aot.aot.operators.reduction.windows import Finish, Fold, Slide, WindowOperator, Windows
from helia_aot.errors import RECONVERT, Unsupported
from helia_aot.fixed_point import quantize_multiplier, rescale, wrap32

QUANTIZED = (DType.INT8, DType.INT16)


class OverAxes(AotOperator):
    """Input 1 names the axes. Kernels see them as the middle axis of [outer, length, inner]."""

    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (1,)

    @rule("The axes are integers within the input's rank")
    def axes_exist(self) -> object:
        given, rank = self.node.input(1), max(len(self.node.input().shape), 1)
        if given.dtype not in INDEX_TYPES:
            return given.describe()
        axes = given.values.ravel().tolist()
        return f"{axes} at rank {rank}" if any(not -rank <= axis < rank for axis in axes) else None

    @cached_property
    def axes(self) -> tuple[int, ...]:
        rank, given = len(self.node.input().shape), self.node.input(1).values.ravel().tolist()
        return tuple(sorted({axis % rank for axis in given})) if rank else ()

    @property
    def length(self) -> int:
        return math.prod(self.node.input().shape[axis] for axis in self.axes)

    @property
    def inner(self) -> int:
        shape = self.node.input().shape
        last = max((axis for axis in self.axes if shape[axis] > 1), default=-1)
        return math.prod(shape[last + 1 :])

    @property
    def outer(self) -> int:
        return self.node.input().size // (self.length * self.inner)

    def reduced_shape(self, keep_dims: bool) -> Shape:
        source = self.node.input()
        lengths = enumerate(source.shape)
        if keep_dims:
            shape = tuple(1 if axis in self.axes else length for axis, length in lengths)
        else:
            shape = tuple(length for axis, length in lengths if axis not in self.axes)
        # Arithmetic on shapes takes the product of no numbers, and is folded away.
        folds = self.node.type == OpType.REDUCE_PROD and source.dtype in INDEX_TYPES
        if not source.size and not (folds and source.is_constant and math.prod(shape) == 1):
            raise Unsupported(f"its input {source.describe()} is empty")
        return shape

    def lower(self) -> list[Node] | None:
        """Axes that lie apart are first brought together."""
        node, source = self.node, self.node.input()
        long = [axis for axis in self.axes if source.shape[axis] > 1]
        if not long or math.prod(source.shape[long[0] : long[-1] + 1]) == self.length:
            return None
        kept = [axis for axis in range(len(source.shape)) if axis not in self.axes]
        order = np.array([*self.axes, *kept], np.int32)
        moved = source.like("together", tuple(source.shape[axis] for axis in order))
        axes = Tensor.constant("axes", np.arange(len(self.axes), dtype=np.int32))
        return [
            Node(OpType.TRANSPOSE, [source, Tensor.constant("order", order)], [moved]),
            Node(node.type, [moved, axes], node.outputs, node.options),
        ]


class Reduction(OverAxes, WindowOperator):
    def infer_shapes(self) -> Sequence[Shape]:
        return [self.reduced_shape(self.node.options.keep_dims)]

    def find_windows(self) -> Windows:
        return Windows(Slide.regular(1, 1), Slide.regular(self.outer, self.length), 0, self.inner)


class ReduceMax(Reduction):
    TYPES = (OpType.REDUCE_MAX,)
    INPUT_TYPES = {0: (*QUANTIZED, DType.UINT8, *INDEX_TYPES, DType.FLOAT32)}
    FOLD = Fold.MAX

    @rule("The output has the input's scale and zero point", RECONVERT)
    def same_quantization(self) -> object:
        given, wanted = ((t.scale, t.zero_point) for t in (self.node.input(), self.node.output))
        return f"{wanted} after {given}" if wanted != given else None

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        return [(np.fmax if self.FOLD is Fold.MAX else np.fmin).reduce(inputs[0], self.axes)]


class ReduceMin(ReduceMax):
    TYPES = (OpType.REDUCE_MIN,)
    FOLD = Fold.MIN


class ReduceAny(ReduceMax):
    TYPES = (OpType.REDUCE_ANY,)
    INPUT_TYPES = {0: (DType.BOOL,)}


class ReduceAll(ReduceMin):
    TYPES = (OpType.REDUCE_ALL,)
    INPUT_TYPES = {0: (DType.BOOL,)}


class ReduceProduct(Reduction):
    TYPES = (OpType.REDUCE_PROD,)
    INPUT_TYPES = {0: (*INDEX_TYPES, DType.FLOAT32)}
    FOLD = Fold.PRODUCT

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        return [np.prod(inputs[0], self.axes, inputs[0].dtype)]


class Sum(Reduction):
    """The mean of integers that are not quantised is rounded towards zero."""

    TYPES = (OpType.SUM, OpType.MEAN)
    INPUT_TYPES = {0: (*INDEX_TYPES, DType.FLOAT32)}
    FOLD = Fold.SUM

    @property
    def divisor(self) -> int:
        return self.length if self.node.type == OpType.MEAN else 1

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        if self.node.output.dtype is DType.FLOAT32:
            return [np.asarray(np.sum(inputs[0], self.axes, np.float64) / self.divisor)]
        sums = np.sum(inputs[0], self.axes, np.int64)
        return [np.sign(sums) * (np.abs(sums) // self.divisor)]

    def finish(self, taps: int) -> Finish:
        is_float = self.node.output.dtype is DType.FLOAT32
        return Finish(1 / self.divisor if is_float else self.divisor)


class QuantizedSum(Sum, Rescales):
    INPUT_TYPES = {0: QUANTIZED}

    @cached_property
    def scaling(self) -> tuple[int, int]:
        """The multiplier and shift, with the division folded in as TFLite-Micro does it."""
        ratio = self.node.input().scale / self.node.output.scale
        multiplier, shift = map(int, quantize_multiplier(ratio))
        gained = min(self.divisor.bit_length() - 1, 31 + shift)
        return (multiplier << gained) // self.divisor, min(shift - gained, 31)

    @property
    def bias(self) -> int:
        return int(wrap32(-self.node.input().zero_point * self.length))

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        sums, output = np.sum(inputs[0], self.axes, np.int64) + self.bias, self.node.output
        results = wrap32(rescale(sums, *self.scaling) + output.zero_point)
        return [np.clip(results, *output.dtype.limits)]

    def finish(self, taps: int) -> Finish:
        (multiplier, shift), zero_point = self.scaling, self.node.output.zero_point
        shared = {"bias": self.bias, "left_shift": max(shift, 0), "zero_point": zero_point}
        return Finish(multiplier, max(-shift, 0), shared)
