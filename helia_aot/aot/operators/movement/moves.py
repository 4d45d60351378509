"""Strided copies: reads them off NumPy views, merges their axes, and writes their calls."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.air.layout import TENSOR_ALIGNMENT, Layout
from helia_aot.aot.operators.base import Overlap
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.aot.operators.target_facts import TargetFacts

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
_AXIS = Descriptor("copy_axis", **dict.fromkeys(("length", "input_step", "output_step"), "int32_t"))
_SHIFT = Descriptor(
    "copy_shift",
    place="int32_t: Of its index in `starts`.",
    last="int32_t: The greatest index.",
    input_step="int32_t",
    output_step="int32_t",
)
_BLOCKS = KernelHelper("copy_blocks").taking(
    rows=_ROWS.field("The first block."),
    kernel="void (*)(const {prefix}_copy_rows_t *)",
    blocks="uint32_t",
    axes=_AXIS.pointer("From the innermost."),
    starts="const int32_t *: Indices that are known only at run time.",
    shift_count="uint32_t",
    shifts=_SHIFT.pointer(),
)
BLOCKS = _BLOCKS.specialised("many", is_one=False)
_ONE_BLOCK = _BLOCKS.specialised("one", is_one=True)  # As in each step of a recurrent layer.
ELEMENT_SIZES = (1, 2, 4)  # That one load and one store can move.
_FEWEST_ROWS = 8  # That repay a call. With fewer, a longer axis goes inside.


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
    starts: Tensor | None = None  # Indices that displace it at run time.
    shifts: tuple[dict[str, int], ...] = ()  # The fields of a _SHIFT for each that matters.
    window: Layout | None = None  # If it takes all of its source: how that lies in the target.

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
        if self._reads_in_order and self.axes and self.axes[-1].length >= _FEWEST_ROWS:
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
    def downwards(self) -> bool:
        """Rows that spread out go last first, so that a tensor can grow where it lies."""
        if self.starts or self.is_by_element or not (self.axes and self._reads_in_order):
            return False
        return self.axes[-1].output_step > self.axes[-1].input_step

    @property
    def is_plain(self) -> bool:
        """Whether both ends have one layout, so that they could be the same memory."""
        if not isinstance(self.source, Address):
            return False
        layout = self.source.tensor.layout
        return self.window == layout if layout else not self.axes

    @property
    def size(self) -> int:
        return self.run * math.prod(axis.length for axis in self.axes)

    @property
    def is_fill(self) -> bool:
        return isinstance(self.source, np.ndarray)

    @property
    def is_by_element(self) -> bool:
        """A kernel may take several such rows at once, so they always go upwards."""
        return self.run == self.target.tensor.dtype.size and self.run in ELEMENT_SIZES

    @property
    def alignment(self) -> int:
        """The alignment that both ends of every row, and of its copy, are sure to have."""
        offsets = (end.offset for end in (self.source, self.target) if isinstance(end, Address))
        steps = [step for axis in self.axes for step in axis[1:]]
        steps += (shift["input_step"] + shift["output_step"] for shift in self.shifts)
        return math.gcd(TENSOR_ALIGNMENT, self.run, *offsets, *steps)

    @property
    def overlap(self) -> Overlap | None:
        """How the target's tensor may lie on the source's, if this move is the first to run."""
        if not (isinstance(self.source, Address) and self._reads_in_order):
            return None
        gains = [(axis.length - 1) * (axis.input_step - axis.output_step) for axis in self.axes]
        start = self.source.offset - self.target.offset
        if self.downwards:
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

    def calls(self, target: TargetFacts) -> list[KernelCall]:
        if not (self.axes or self.starts or self.is_fill):
            fields = {"input": self.source, "output": self.target, "bytes": self.run}
            return [KernelCall(COPY, fields)]
        if self.is_fill:
            general = rows_kernel("fill_rows", short=False)
        else:
            general = rows_kernel("copy_rows", downwards=self.downwards)
        kernel = target.row_kernel(self) or general
        move = self._turned_round() if self.downwards else self
        (inner, *outer), source = move.axes[::-1] or [Axis(1, 0, 0)], move.source
        if isinstance(source, np.ndarray):
            source = np.resize(source.reshape(1).view(np.uint8), 4)
        rows = {
            "input": source,
            "output": move.target,
            "bytes": move.run,
            "rows": inner.length,
            "input_step": inner.input_step,
            "output_step": inner.output_step,
        }
        if not (outer or self.starts):
            return [KernelCall(kernel, rows)]
        if isinstance(source, Address) and not self.starts and [a.length for a in outer] == [2]:
            second = {  # Two calls are smaller and faster than the loop over blocks.
                "input": replace(source, offset=source.offset + outer[0].input_step),
                "output": replace(move.target, offset=move.target.offset + outer[0].output_step),
            }
            return [KernelCall(kernel, rows), KernelCall(kernel, rows | second)]
        blocks = {
            "rows": rows,
            "kernel": kernel,
            "blocks": math.prod(axis.length for axis in outer),
            "axes": _AXIS.table(map(Axis._asdict, outer)) if outer else None,
            "starts": self.starts,
            "shift_count": len(self.shifts),
            "shifts": _SHIFT.table(self.shifts) if self.shifts else None,
        }
        return [KernelCall(BLOCKS if outer else _ONE_BLOCK, blocks)]


def rows_kernel(template: str, **values: Any) -> KernelHelper:
    return KernelHelper(template, descriptor=_ROWS).specialised("strided", **values)
