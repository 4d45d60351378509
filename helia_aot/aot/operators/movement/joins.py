"""Operators that put tensors side by side. Where it can, the planner has them written there."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.aot.operators.common_rules import has_no_activation
from helia_aot.aot.operators.elementwise.base import Lookup
from helia_aot.aot.operators.elementwise.byte_table import BYTES, every_byte
from helia_aot.aot.operators.movement.mover import Assignment, Mover, along, checked_axis
from helia_aot.errors import Unsupported
from helia_aot.fixed_point import round_half_away


class Concatenation(Mover):
    TYPES = (OpType.CONCATENATION,)
    DATA_INPUTS = slice(None)
    LOWERED_ON_LOAD = True

    no_activation = has_no_activation

    def lower(self) -> list[Node] | None:
        """Bytes that have another scale than the output's first go through a table."""
        output = self.node.output
        if output.dtype not in BYTES or not output.quant:
            return None
        tables = {
            t: Node(Lookup.TYPES[0], [t], [output.like("part", t.shape)], _rescaling(t, output))
            for t in self.sources
            if t.quant and (t.scale, t.zero_point) != (output.scale, output.zero_point)
        }
        inputs = [tables[t].output if t in tables else t for t in self.sources]
        return [*tables.values(), replace(self.node, inputs=[*inputs])] if tables else None

    def fold(self) -> Sequence[np.ndarray] | None:
        return None if self.lower() else super().fold()

    def infer_shapes(self) -> Sequence[Shape]:
        shapes = [tensor.shape for tensor in self.sources]
        axis = checked_axis(self.node.options.axis, len(shapes[0]))
        if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
            raise Unsupported(f"it cannot join the shapes {shapes} along axis {axis}")
        return [(*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])]

    def assignments(
        self, sources: list[np.ndarray], outputs: list[np.ndarray]
    ) -> Iterable[Assignment]:
        axis, start = self.node.options.axis % outputs[0].ndim, 0
        for source in sources:
            yield along(outputs[0], axis, slice(start, start + source.shape[axis])), source
            start += source.shape[axis]


def _rescaling(source: Tensor, output: Tensor) -> np.ndarray:
    """LiteRT's float32 arithmetic for uint8. It has none for int8, which is shifted to uint8."""
    lowest, highest = output.dtype.limits
    scale = np.float32(source.scale) * (1 / np.float32(output.scale))
    unsigned = every_byte(source.dtype).astype(np.float32) - lowest
    zero = source.zero_point - lowest
    with np.errstate(all="ignore"):
        steps = round_half_away(np.nan_to_num(unsigned * scale - zero * scale))
    return (steps + output.zero_point).clip(lowest, highest).astype(output.dtype.numpy)


class Pack(Mover):
    TYPES = (OpType.PACK,)
    DATA_INPUTS = slice(None)

    def infer_shapes(self) -> Sequence[Shape]:
        shape, *others = dict.fromkeys(tensor.shape for tensor in self.sources)
        if others:
            raise Unsupported(f"it cannot stack the shapes {shape} and {others[0]}")
        axis = checked_axis(self.node.options.axis, len(shape) + 1)
        return [(*shape[:axis], len(self.sources), *shape[axis:])]

    def assignments(
        self, sources: list[np.ndarray], outputs: list[np.ndarray]
    ) -> Iterable[Assignment]:
        axis = self.node.options.axis % outputs[0].ndim
        return [(along(outputs[0], axis, index), source) for index, source in enumerate(sources)]
