"""The base of operators that can be written as assignments between NumPy views.

One definition then gives the arithmetic, the strides for the C, and what needs no copy at all.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.layout import Layout
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, Overlap, PlainCopy, rule
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall
from helia_aot.aot.operators.movement.moves import Axis, Move
from helia_aot.errors import Unsupported

Assignment = tuple[np.ndarray, np.ndarray]  # A view of an output, and what is assigned to it.
# Each operand and its blank, by the id of its owner.
_Arrays = dict[int, tuple[Tensor, np.ndarray]]
INDEX_TYPES = (DType.INT32, DType.INT64)


def integers(tensor: Tensor, what: str, count: int | None = None) -> list[int]:
    """The values of a constant operand such as a shape or an axis."""
    if tensor.dtype not in INDEX_TYPES or count not in (None, tensor.size):
        wanted = "integers" if count is None else f"{count} integer{'s' * (count != 1)}"
        raise Unsupported(f"its {what} must be {wanted}, but found {tensor.describe()}")
    return tensor.values.reshape(-1).tolist()


def checked_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Unsupported(f"its axis is {axis}, for a tensor of rank {rank}")
    return axis % rank


def along(array: np.ndarray, axis: int, index: slice | int) -> np.ndarray:
    """`array` indexed on one axis. It is a view even if it is a single element."""
    return array[(*[slice(None)] * axis, index, ...)]


class Mover(AotOperator):
    DATA_INPUTS: ClassVar[slice] = slice(0, 1)  # The others are axes, sizes and the like.
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # The copy_ and fill_ kernels, on every target.

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._idle: set[int] = set()  # The moves whose two ends the planner has made one.

    @property
    def sources(self) -> list[Tensor]:
        return [tensor for tensor in self.node.inputs[self.DATA_INPUTS] if tensor]

    @rule("The data and the outputs have one type")
    def same_type(self) -> object:
        types = dict.fromkeys(tensor.dtype for tensor in self.sources + self.node.outputs)
        return " and ".join(types) if len(types) > 1 else None

    def assignments(
        self, sources: list[np.ndarray], outputs: list[np.ndarray]
    ) -> Iterable[Assignment]:
        """Writes each element of the outputs once, from a view of a source or from a scalar."""
        raise NotImplementedError

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        sources = [np.asarray(x, order="C") for x in inputs[self.DATA_INPUTS] if x is not None]
        outputs = [*map(blank, self.node.outputs)]
        for target, source in self.assignments(sources, outputs):
            target[...] = source
        return outputs

    @cached_property
    def moves(self) -> list[Move]:
        """The moves in running order. The only one that may work in place is first."""
        return sorted(self._moves(self.node.outputs), key=_bytes_that_could_be_freed)[::-1]

    def moves_to(self, layout: Layout | None) -> list[Move]:
        """The moves that it would make if its one output had this layout."""
        return self._moves([replace(self.node.output, layout=layout)])

    def _moves(self, outputs: list[Tensor]) -> list[Move]:
        arrays = {id(_owner(array := laid_out(t))): (t, array) for t in self.sources + outputs}
        views = [array for _, array in arrays.values()]
        pairs = self.assignments(views[: -len(outputs)], views[-len(outputs) :])
        return [_read_move(target, source, arrays) for target, source in pairs if target.size]

    def can_write(self, layout: Layout) -> bool:
        """Not if NumPy makes a copy to reshape the output, since it then has no strides."""
        output = laid_out(replace(self.node.output, layout=layout))
        pairs = self.assignments([*map(blank, self.sources)], [output])
        return all(_owner(target) is _owner(output) for target, _ in pairs if target.size)

    def plain_copies(self) -> list[PlainCopy]:
        return [
            PlainCopy(move.source, move.target, move.size)
            for move in self.moves
            if isinstance(move.source, Address) and move.is_plain
        ]

    def overlap(self, input_index: int) -> Overlap | None:
        tensor = self.node.inputs[input_index]
        if tensor is not self._overlappable:
            return None
        return self.moves[0].overlap

    @cached_property
    def _overlappable(self) -> Tensor | None:
        if not self.moves or not self.moves[0].overlap or len(self.node.outputs) > 1:
            return None
        first, *rest = (m.source.tensor for m in self.moves if isinstance(m.source, Address))
        return None if first in rest else first

    def settle(self, coincide: Callable[[Address, Address], bool]) -> bool:
        self._idle = {
            index
            for index, move in enumerate(self.moves)
            if isinstance(move.source, Address)
            and move.is_plain
            and coincide(move.source, move.target)
        }
        vars(self).pop("template_values", None)
        return bool(self.kernel_calls() or self.init_calls())

    def kernel_calls(self) -> list[KernelCall]:
        busy = (move for index, move in enumerate(self.moves) if index not in self._idle)
        return [call for move in busy for call in move.calls(self.target)]


class Selection(Mover):
    """Each output is a view of the one source, perhaps with its axes merged."""

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        """Raises Unsupported if the operands do not fit together."""
        raise NotImplementedError

    def infer_shapes(self) -> Sequence[Shape]:
        return [view.shape for view in self.select(blank(self.sources[0]))]

    def assignments(
        self, sources: list[np.ndarray], outputs: list[np.ndarray]
    ) -> Iterable[Assignment]:
        views = self.select(sources[0])
        return [(out.reshape(view.shape), view) for out, view in zip(outputs, views, strict=True)]


def blank(tensor: Tensor) -> np.ndarray:
    return np.empty(tensor.shape, tensor.dtype.numpy)


def laid_out(tensor: Tensor) -> np.ndarray:
    """A blank whose elements lie as the tensor's do."""
    if not (layout := tensor.layout):
        return blank(tensor)
    memory = np.empty(tensor.extent, np.uint8)
    return np.ndarray(tensor.shape, tensor.dtype.numpy, memory, layout.offset, layout.strides)


def _owner(view: np.ndarray) -> np.ndarray:
    return view if view.base is None else view.base


def _locate(view: np.ndarray, arrays: _Arrays) -> Address | None:
    owner = _owner(view)
    if id(owner) not in arrays:
        return None
    return Address(arrays[id(owner)][0], view.ctypes.data - owner.ctypes.data)


def _read_move(target: np.ndarray, source: np.ndarray, arrays: _Arrays) -> Move:
    to, origin = _locate(target, arrays), _locate(source, arrays)
    assert to, "an assignment's target must be a view"
    assert origin or not source.ndim, "an assignment's source must be a view or a scalar"
    strides = np.broadcast_to(source, target.shape).strides
    element = _only_element(origin.tensor) if origin else source
    if element is not None:
        strides = (0,) * target.ndim
    axes = [*map(Axis, target.shape, strides, target.strides)]
    if element is None:
        assert origin
        move = Move.merged(origin, to, target.itemsize, axes)
        _, whole = arrays[id(_owner(source))]
        is_whole = target.shape == whole.shape and all(
            axis.length == 1 or (axis.input_step == stride and axis.output_step > 0)
            for axis, stride in zip(axes, whole.strides, strict=True)
        )
        return replace(move, window=Layout.of(target, to.offset)) if is_whole else move
    if element.itemsize > 4:  # Too wide for fill_rows.
        origin = Address(Tensor.constant("fill", element))
        return Move.merged(origin, to, target.itemsize, axes)
    return Move.merged(element, to, target.itemsize, axes)


def _only_element(tensor: Tensor) -> np.ndarray | None:
    """The value of a constant that is the same throughout, which then takes no flash."""
    if not tensor.is_constant:
        return None
    bits = tensor.values.reshape(-1).view(f"u{tensor.dtype.size}")
    return tensor.values.reshape(-1)[0, ...] if (bits == bits[0]).all() else None


def _bytes_that_could_be_freed(move: Move) -> int:
    if not move.overlap or isinstance(move.source, np.ndarray) or move.source.tensor.is_constant:
        return 0
    return move.source.tensor.nbytes
