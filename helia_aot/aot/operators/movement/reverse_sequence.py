"""REVERSE_SEQUENCE, as a GATHER whose indices come from the sequences' lengths."""

from collections.abc import Sequence

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Shape
from helia_aot.air.options import GatherOptions
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage
from helia_aot.aot.operators.linear.rewrites import indices
from helia_aot.aot.operators.movement.mover import INDEX_TYPES, checked_axis
from helia_aot.errors import Unsupported


class ReverseSequence(AotOperator):
    TYPES = (OpType.REVERSE_SEQUENCE,)
    REQUIRED_INPUTS = 2
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel of its own.
    LOWERED_ON_LOAD = True

    @property
    def axes(self) -> list[int]:
        """The batch's, and then that of time."""
        options, rank = self.node.options, len(self.node.input().shape)
        return [checked_axis(axis, rank) for axis in (options.batch_axis, options.time_axis)]

    def infer_shapes(self) -> Sequence[Shape]:
        (batch, time), (source, lengths) = self.axes, self.node.present_inputs[:2]
        fit = lengths.dtype in INDEX_TYPES and lengths.shape == (source.shape[batch],)
        if batch == time or not fit:
            raise Unsupported(
                f"the lengths {lengths.describe()} do not fit {source.describe()}, "
                f"with its batch on axis {batch} and time on axis {time}"
            )
        return [source.shape]

    def lower(self) -> list[Node]:
        node, source, lengths = self.node, self.node.input(), self.node.input(1)
        order = [*self.axes, *(axis for axis in range(len(source.shape)) if axis not in self.axes)]
        length = source.shape[order[1]]
        if lengths.is_constant and (lengths.values == length).all():
            return [Node(OpType.REVERSE_V2, [source, indices("time", order[1:2])], node.outputs)]
        steps, times = Builder(), np.arange(length, dtype=np.int32)
        # Step t of a sequence comes from its length - 1 - t, and after its end from t.
        column = steps.reshape(steps.cast(lengths, DType.INT32), (-1, 1))
        inside = steps.add(OpType.GREATER, column, times, result=DType.BOOL)
        mirrored = steps.add(OpType.SUB, column, times + 1)
        places = steps.add(OpType.SELECT_V2, inside, mirrored, times, result=DType.INT32)
        ordered, result = source.like("ordered"), node.output.like("ordered")
        steps.add(OpType.TRANSPOSE, source, indices("order", order), result=ordered)
        steps.add(OpType.GATHER, ordered, places, options=GatherOptions(1, 1), result=result)
        steps.add(OpType.TRANSPOSE, result, indices("order", np.argsort(order)), result=node.output)
        return steps.nodes
