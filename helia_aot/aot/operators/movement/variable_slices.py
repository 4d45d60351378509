"""Slices of a fixed size, at a place that the data gives. A start out of range is clamped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.options import GatherOptions
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, Overlap, rule
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall
from helia_aot.aot.operators.movement.mover import INDEX_TYPES, blank, integers
from helia_aot.aot.operators.movement.moves import Axis, Move
from helia_aot.errors import Unsupported

_FIXED_SIZE = "Give the slice a fixed size, and export with a fixed input shape."


class _Window(AotOperator):
    """Moves a part to or from a whole. Starts that are left out, for the last axes, are 0."""

    REQUIRED_INPUTS = 3
    STARTS: ClassVar[int] = 1
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # copy_blocks, on every target.

    @property
    def starts(self) -> Tensor:
        return self.node.input(self.STARTS)

    @rule("The starts are integers, one for each axis at the most")
    def starts_fit(self) -> object:
        fits = self.starts.dtype in INDEX_TYPES and self.starts.size <= len(self.node.input().shape)
        return None if fits else self.starts.describe()

    @rule("The data and the output have one type")
    def same_type(self) -> object:
        types = {t.dtype for t in (*self.node.present_inputs[: self.STARTS], self.node.output)}
        return " and ".join(sorted(types)) if len(types) > 1 else None

    def check_part(self, part: Shape) -> None:
        whole = self.node.input().shape
        if len(part) != len(whole) or any(map(int.__gt__, part, whole)):
            raise Unsupported(f"a part of shape {part} does not fit into {whole}")

    def window(self, whole: np.ndarray, part: Shape, starts: np.ndarray) -> np.ndarray:
        wanted = np.pad(starts.astype(np.int32).ravel(), (0, whole.ndim - starts.size))
        first = np.clip(wanted, 0, np.subtract(whole.shape, part))
        index: Any = (*map(slice, first, first + part), ...)
        return whole[index]

    def window_calls(
        self, source: Tensor, target: Tensor, whole: Tensor, part: Tensor
    ) -> list[KernelCall]:
        axes = [*map(Axis, part.shape, blank(source).strides, blank(target).strides)]
        move = Move.merged(Address(source), Address(target), part.dtype.size, axes)
        shifts = tuple(
            {
                "place": index * self.starts.dtype.size // 4,
                "last": whole.shape[index] - axis.length,
                "input_step": axis.input_step * (whole is source),
                "output_step": axis.output_step * (whole is target),
            }
            for index, axis in enumerate(axes[: self.starts.size])
            if whole.shape[index] > axis.length
        )
        return replace(move, starts=self.starts, shifts=shifts).calls(self.target)


class DynamicUpdateSlice(_Window):
    """Overwrites a window of its input. When it works in place, it moves only the update."""

    TYPES = (OpType.DYNAMIC_UPDATE_SLICE,)
    STARTS = 2
    _in_place = False

    def infer_shapes(self) -> Sequence[Shape]:
        self.check_part(self.node.input(1).shape)
        return [self.node.input().shape]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        result = np.array(inputs[0])
        self.window(result, inputs[1].shape, inputs[2])[...] = inputs[1]
        return [result]

    def overlap(self, input_index: int) -> Overlap | None:
        return None if input_index else Overlap(at_most=0)

    def settle(self, coincide: Any) -> bool:
        self._in_place = coincide(Address(self.node.input()), Address(self.node.output))
        vars(self).pop("template_values", None)
        return True

    def kernel_calls(self) -> list[KernelCall]:
        old, update, new = self.node.input(), self.node.input(1), self.node.output
        whole = Move(Address(old), Address(new), new.nbytes)
        calls = [] if self._in_place else whole.calls(self.target)
        return calls + self.window_calls(update, new, new, update)


class VariableSlice(_Window):
    TYPES = (OpType.SLICE,)
    CONSTANT_INPUTS = (2,)

    @classmethod
    def matches(cls, node: Node) -> bool:
        return has_variable_start(node)

    def infer_shapes(self) -> Sequence[Shape]:
        part = tuple(integers(self.node.input(2), "size"))
        if -1 in part:
            raise Unsupported(f"its shape {part} depends on the data", _FIXED_SIZE)
        self.check_part(part)
        return [part]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        return [self.window(inputs[0], self.node.output.shape, inputs[1])]

    def kernel_calls(self) -> list[KernelCall]:
        source, output = self.node.input(), self.node.output
        return self.window_calls(source, output, source, output)


class VariableIndex(_Window):
    """x[i] and x[:, i], as Python's indexing writes them. Lowered to GATHER."""

    TYPES = (OpType.STRIDED_SLICE,)
    REQUIRED_INPUTS = 4
    CONSTANT_INPUTS = (3,)

    @classmethod
    def matches(cls, node: Node) -> bool:
        return has_variable_start(node)

    def _axis(self) -> int:
        options, count = self.node.options, self.starts.size
        whole = options.begin_mask & options.end_mask
        others = [axis for axis in range(count) if not whole >> axis & 1]
        plain = not (options.ellipsis_mask or options.new_axis_mask)
        plain &= integers(self.node.input(3), "strides") == [1] * count
        if not (plain and len(others) == 1 and options.shrink_axis_mask == 1 << others[0]):
            raise Unsupported("its shape may depend on the data", _FIXED_SIZE)
        return others[0]

    def infer_shapes(self) -> Sequence[Shape]:
        shape, axis = self.node.input().shape, self._axis()
        return [shape[:axis] + shape[axis + 1 :]]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        index = int(inputs[1].flat[self._axis()]) % inputs[0].shape[self._axis()]
        return [np.take(inputs[0], index, self._axis())]

    def lower(self) -> list[Node]:
        steps, axis, source = Builder(), self._axis(), self.node.input()
        flat = steps.add(OpType.RESHAPE, self.starts, result=(self.starts.size,))
        index = steps.add(OpType.GATHER, flat, axis, result=())
        wrapped = steps.add(OpType.FLOOR_MOD, index, source.shape[axis])  # x[-1] is the last.
        steps.add(
            OpType.GATHER, source, wrapped, options=GatherOptions(axis), result=self.node.output
        )
        return steps.nodes


def has_variable_start(node: Node) -> bool:
    start = node.optional_input(1)
    return start is not None and not start.is_constant
