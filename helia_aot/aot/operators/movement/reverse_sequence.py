"""REVERSE_SEQUENCE, as a GATHER whose indices come from the sequences' lengths."""

from collections.abc import Sequence

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.options import ActivationOptions, GatherOptions
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage
from helia_aot.aot.operators.linear.rewrites import indices, reshaped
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
        shape = tuple(source.shape[axis] for axis in order)
        if lengths.is_constant and (lengths.values == shape[1]).all():
            return [Node(OpType.REVERSE_V2, [source, indices("time", order[1:2])], node.outputs)]
        ordered, result = source.like("ordered", shape), node.output.like("ordered", shape)
        places = _mirrored_places(lengths, shape[1])
        return [
            *places,
            Node(OpType.TRANSPOSE, [source, indices("order", order)], [ordered]),
            Node(OpType.GATHER, [ordered, places[-1].output], [result], GatherOptions(1, 1)),
            Node(OpType.TRANSPOSE, [result, indices("order", np.argsort(order))], node.outputs),
        ]


def _mirrored_places(lengths: Tensor, steps: int) -> list[Node]:
    """For each sequence and step t: length - 1 - t within the sequence, and t after its end."""
    narrow = Tensor("lengths", DType.INT32, lengths.shape)
    column, shape = reshaped(narrow, (lengths.size, 1)), (lengths.size, steps)
    mirrored, places = narrow.like("mirrored", shape), narrow.like("places", shape)
    inside, times = Tensor("inside", DType.BOOL, shape), indices("times", range(steps))
    after = indices("after", times.values + 1)
    return [
        Node(OpType.CAST, [lengths], [narrow]),
        column,
        Node(OpType.SUB, [column.output, after], [mirrored], ActivationOptions()),
        Node(OpType.LESS, [times, column.output], [inside]),
        Node(OpType.SELECT_V2, [inside, mirrored, times], [places]),
    ]
