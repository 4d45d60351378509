"""The Signal operators that keep earlier samples. Each is a few copies to and from state.

Where TFLite-Micro says that an output is not valid yet, it leaves it unwritten. Here it is made as
if zeros had come before the stream.
"""

import math
from collections.abc import Sequence

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import FRAME, CustomOp, DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.aot.operators.signal.base import FrameOperator, SignalOperator
from helia_aot.arithmetic import align_up
from helia_aot.errors import Unsupported

_MOST_FRAMES = 256  # That one overlap-add takes, since each has nodes of its own.


def _state(name: str, dtype: DType, *shape: int) -> Tensor:
    return Tensor(name, dtype, shape, is_state=True)


class _Buffered(SignalOperator):
    INPUT_TYPES = {0: (DType.INT16,)}
    LOWERED_ON_LOAD = True

    def after_history(self, steps: Builder, count: int) -> Tensor:
        """[rows, the `count` values before the input's, and then those]."""
        fresh = steps.reshape(self.node.input(), (self.rows, self.length))
        if not count:
            return fresh
        history = _state("history", fresh.dtype, self.rows, count)
        joined = steps.add(OpType.CONCATENATION, history, fresh)
        steps.store(steps.columns(joined, self.length), history)
        return joined


class Delay(_Buffered):
    TYPES = (CustomOp.DELAY,)

    def lower(self) -> list[Node]:
        steps = Builder()
        joined = self.after_history(steps, self.node.options)
        steps.store(steps.columns(joined, 0, self.length), self.node.output)
        return steps.nodes


class Framer(_Buffered):
    TYPES = (CustomOp.FRAMER,)
    OUTPUT_TYPES = (DType.INT16, DType.BOOL)

    def infer_shapes(self) -> Sequence[Shape]:
        count, left_over = divmod(self.length, self.node.options.step)
        if left_over:
            raise Unsupported(f"its {self.length} samples are no whole number of steps")
        return [(*self.with_length(count), self.node.options.length), ()]

    def lower(self) -> list[Node]:
        options, (frames, is_valid), steps = self.node.options, self.node.outputs, Builder()
        span = options.length if options.prefill else align_up(options.length, options.step)
        joined = self.after_history(steps, span - options.step)
        steps.store(steps.add(FRAME, joined, options=options), frames)
        needed, seen = 0 if options.prefill else span - options.step, _state("seen", DType.INT32, 1)
        steps.store(steps.add(OpType.GREATER_EQUAL, seen, needed, result=DType.BOOL), is_valid)
        steps.store(
            steps.add(OpType.MINIMUM, steps.add(OpType.ADD, seen, self.length), needed), seen
        )
        return steps.nodes


class Stacker(FrameOperator):
    """Gives the last few frames side by side. The first frame also stands for those before it."""

    TYPES = (CustomOp.STACKER,)
    INPUT_TYPES = {0: (DType.INT16,)}
    OUTPUT_TYPES = (DType.INT16, DType.BOOL)
    LOWERED_ON_LOAD = True

    @property
    def count(self) -> int:
        return int(self.node.options.left + 1 + self.node.options.right)

    def infer_shapes(self) -> Sequence[Shape]:
        self.check_length(0, self.length == self.node.options.channels)
        return [(self.count * self.length,), ()]

    def lower(self) -> list[Node]:
        options, (output, is_valid), steps = self.node.options, self.node.outputs, Builder()
        started, stack = (
            _state("started", DType.BOOL, 1),
            _state("stack", DType.INT16, 1, output.size),
        )
        fresh = steps.reshape(self.node.input(), (1, self.length))
        moved = steps.add(OpType.CONCATENATION, steps.columns(stack, self.length), fresh)
        repeated = steps.add(OpType.TILE, fresh, np.array([1, self.count], np.int32))
        frames = steps.add(OpType.SELECT_V2, started, moved, repeated, result=DType.INT16)
        steps.store(frames, stack)
        steps.store(frames, output)
        steps.store(Tensor.constant("true", np.ones(1, bool)), started)
        wait = _state("wait", DType.INT32, 1)  # Frames until the next valid output.
        wait.data = np.array([options.right], np.int32)
        steps.store(steps.add(OpType.EQUAL, wait, 0, result=DType.BOOL), is_valid)
        longer = steps.add(OpType.ADD, wait, options.step - 1)
        shorter = steps.add(OpType.SUB, wait, 1)
        steps.store(
            steps.add(OpType.SELECT_V2, is_valid, longer, shorter, result=DType.INT32), wait
        )
        return steps.nodes


class OverlapAdd(SignalOperator):
    TYPES = (CustomOp.OVERLAP_ADD,)
    INPUT_TYPES = {0: (DType.INT16, DType.FLOAT32)}
    LOWERED_ON_LOAD = True

    def infer_shapes(self) -> Sequence[Shape]:
        shape, step = self.node.input().shape, self.node.options
        if len(shape) < 2 or shape[-2] > _MOST_FRAMES or step > self.length:
            raise Unsupported(f"{shape} is not up to {_MOST_FRAMES} frames with a step of {step}")
        return [(*shape[:-2], shape[-2] * step)]

    def lower(self) -> list[Node]:
        source, step, steps = self.node.input(), self.node.options, Builder()
        rows, count = math.prod(source.shape[:-2]), source.shape[-2]
        is_float = source.dtype is DType.FLOAT32
        total = sums = _state("sums", source.dtype if is_float else DType.INT32, rows, self.length)
        frames, finished = steps.cast(steps.reshape(source, (rows, -1)), sums.dtype), []
        for frame in range(count):
            total = steps.add(
                OpType.ADD, total, steps.columns(frames, frame * self.length, self.length)
            )
            if not is_float:
                low, high = source.dtype.limits
                total = steps.add(OpType.MINIMUM, steps.add(OpType.MAXIMUM, total, low), high)
            finished.append(steps.columns(total, 0, step))
            longer = steps.add(OpType.PAD, total, np.array([[0, 0], [0, step]], np.int32))
            total = steps.columns(longer, step)
        steps.store(total, sums)
        joined = steps.add(OpType.CONCATENATION, *finished)
        steps.store(steps.cast(joined, source.dtype), self.node.output)
        return steps.nodes
