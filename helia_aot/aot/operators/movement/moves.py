"""Strided copies: reads them off NumPy views, merges their axes, and chooses their kernels."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.base import Overlap
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.arithmetic import ceil_div

COPY = KernelHelper("copy_bytes").taking(
    input="const uint8_t *", output="uint8_t *", bytes="uint32_t"
)
_ROWS = Descriptor(
    "copy_rows",
    input="const uint8_t *: For a fill: four bytes to repeat.",
    output="uint8_t *",
    bytes="uint32_t: In each row; at least 1, as is `rows`.",
    rows="uint32_t",
    input_step="int32_t",
    output_step="int32_t",
)
_BLOCKS = KernelHelper("copy_blocks").taking(
    rows=_ROWS.field("The first block."),
    kernel="void (*)(const {prefix}_copy_rows_t *)",
    blocks="uint32_t",
    axes="const int32_t *: Length, input step and output step of each, from the innermost.",
    starts="const int32_t *: Indices that are known only at run time.",
    shift_count="uint32_t",
    shifts="const int32_t *: For each: its place in `starts`, its greatest value, and two steps.",
)
VECTOR_BYTES = 16
_MAX_UNROLLED_VECTORS = 4
LANE_SUFFIXES = {1: "b", 2: "h", 4: "w"}  # Of the loads and stores that move one element a lane.


class Axis(NamedTuple):
    length: int
    input_step: int  # In bytes, as are all steps and offsets here.
    output_step: int


@dataclass(frozen=True)
class Move:
    """Copies `run` bytes at each point of `axes`, which go from the outermost inwards."""

    source: Address | np.ndarray  # Or one element, to fill with.
    target: Address
    run: int
    axes: tuple[Axis, ...] = ()

    @classmethod
    def merged(
        cls, source: Address | np.ndarray, target: Address, run: int, axes: list[Axis]
    ) -> Self:
        """The same move with as few axes as will do."""
        filling = isinstance(source, np.ndarray)
        kept: list[Axis] = []
        for axis in reversed([axis for axis in axes if axis.length > 1]):
            inner = kept[0] if kept else Axis(run, 0 if filling else 1, 1)
            if axis[1:] != (inner.length * inner.input_step, inner.length * inner.output_step):
                kept.insert(0, axis)
            elif kept:
                kept[0] = inner._replace(length=inner.length * axis.length)
            else:
                run *= axis.length
        return cls(source, target, run, tuple(kept))._longest_axis_inside()

    def _longest_axis_inside(self) -> Self:
        """Kernels loop over one axis. A move that could work in place keeps its order."""
        if self._reads_in_order and self.axes and self.axes[-1].length >= 8:
            return self
        return replace(self, axes=tuple(sorted(self.axes, key=lambda axis: axis.length)))

    @property
    def _reads_in_order(self) -> bool:
        extent = self.run
        for length, input_step, _ in reversed(self.axes):
            if input_step < extent:
                return False
            extent += (length - 1) * input_step
        return isinstance(self.source, Address)

    @property
    def _downwards(self) -> bool:
        """Rows that spread out go last first, so that a tensor can grow where it lies."""
        if not (isinstance(self.source, Address) and self.axes and self._reads_in_order):
            return False
        return not self._in_lanes and self.axes[-1].output_step > self.axes[-1].input_step

    @property
    def _in_lanes(self) -> bool:
        return self.run == self.target.tensor.dtype.size and self.run in LANE_SUFFIXES

    @property
    def overlap(self) -> Overlap | None:
        """How the target's tensor may lie on the source's, if this move is the first to run."""
        if not (isinstance(self.source, Address) and self._reads_in_order):
            return None
        gains = [(axis.length - 1) * (axis.input_step - axis.output_step) for axis in self.axes]
        start = self.source.offset - self.target.offset
        if self._downwards:
            return Overlap(at_least=start + sum(gain for gain in gains if gain > 0))
        return Overlap(at_most=start + sum(gain for gain in gains if gain < 0))

    def _turned_round(self) -> Self:
        assert isinstance(self.source, Address)
        source, target = (
            replace(end, offset=end.offset + sum((a.length - 1) * a[side] for a in self.axes))
            for side, end in enumerate((self.source, self.target), 1)
        )
        axes = tuple(Axis(length, -read, -write) for length, read, write in self.axes)
        return replace(self, source=source, target=target, axes=axes)

    def call(self) -> KernelCall:
        if isinstance(self.source, Address) and not self.axes:
            fields = {"input": self.source, "output": self.target, "bytes": self.run}
            return KernelCall(COPY, fields)
        move = self._turned_round() if self._downwards else self
        kernel = self.kernel(self._downwards)
        return move.blocks_call(kernel) if len(self.axes) > 1 else move.rows_call(kernel)

    def rows_call(self, kernel: KernelHelper) -> KernelCall:
        rows, source = self.axes[-1] if self.axes else Axis(1, 0, 0), self.source
        if isinstance(source, np.ndarray):
            source = np.resize(source.reshape(1).view(np.uint8), 4)
        fields = {
            "input": source,
            "output": self.target,
            "bytes": self.run,
            "rows": rows.length,
            "input_step": rows.input_step,
            "output_step": rows.output_step,
        }
        return KernelCall(kernel, fields)

    def blocks_call(
        self, kernel: KernelHelper, starts: Tensor | None = None, shifts: Any = ()
    ) -> KernelCall:
        """With `starts`, the move is displaced at run time: see _BLOCKS."""
        outer = self.axes[-2::-1]
        fields = {
            "rows": self.rows_call(kernel).fields,
            "kernel": kernel,
            "blocks": math.prod(axis.length for axis in outer),
            "axes": np.array(outer, np.int32) if outer else None,
            "starts": starts,
            "shift_count": len(shifts),
            "shifts": np.array(shifts, np.int32) if shifts else None,
        }
        return KernelCall(_BLOCKS, fields)

    def kernel(self, downwards: bool = False) -> KernelHelper:
        """The routine for the innermost axis."""
        vectors = ceil_div(self.run, VECTOR_BYTES) if self.axes else math.inf
        if isinstance(self.source, np.ndarray):
            return _rows_kernel("fill_rows", "_short" * (vectors == 1), short=vectors == 1)
        if self._in_lanes and self.axes:
            gather, scatter = (step != self.run for step in self.axes[-1][1:])
            label = f"{self.run * 8}{'_gather' * gather}{'_scatter' * scatter}"
            suffix = LANE_SUFFIXES[self.run]
            return _rows_kernel("copy_lanes", label, suffix=suffix, gather=gather, scatter=scatter)
        if vectors <= _MAX_UNROLLED_VECTORS:
            offsets = tuple(range(0, self.run, VECTOR_BYTES))
            return _rows_kernel("copy_short_rows", str(vectors), offsets=offsets)
        return _rows_kernel("copy_rows", "_down" * downwards, downwards=downwards)


def _rows_kernel(template: str, label: str, **values: Any) -> KernelHelper:
    return KernelHelper(template + label, template=template, values=values, descriptor=_ROWS)
