"""What the planner places."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from helia_aot.air.graph import Node, Tensor
from helia_aot.analysis.liveness import Liveness
from helia_aot.aot.operators import AotOperator


@dataclass(eq=False)
class Buffer:
    """A tensor's memory, and the first and the last step at which it is in use."""

    tensor: Tensor
    size: int
    first: int
    last: int
    # For a buffer that it may overlap: the least and most that (own offset - its offset) may be.
    overlaps: dict["Buffer", tuple[int | None, int | None]] = field(default_factory=dict)


@dataclass(eq=False)
class Block:
    """A tensor and those that lie inside it, at fixed offsets. Each keeps its own lifetime."""

    root: Tensor
    members: dict[Buffer, int]

    @property
    def size(self) -> int:
        return max(offset + buffer.size for buffer, offset in self.members.items())

    @property
    def first(self) -> int:
        return min(buffer.first for buffer in self.members)

    @property
    def last(self) -> int:
        return max(buffer.last for buffer in self.members)


def make_buffers(liveness: Liveness, operators: Mapping[Node, AotOperator]) -> dict[Tensor, Buffer]:
    """One for each scratch and each tensor that is no constant, in the order of first use."""
    found = [
        Buffer(scratch, scratch.nbytes, step, liveness.last_steps[node])
        for node, step in liveness.steps.items()
        for scratch in operators[node].named_tensors.values()
    ]
    for tensor, lifetime in liveness.lifetimes.items():
        slack = max((operators[n].output_slack() for n in liveness.writers[tensor]), default=0)
        found.append(Buffer(tensor, tensor.extent + slack, lifetime.first, lifetime.last))
    buffers = {buffer.tensor: buffer for buffer in sorted(found, key=lambda buffer: buffer.first)}
    for node, step in liveness.steps.items():
        if node.outputs and node.output in buffers and not node.output.is_state:
            _allow_overlaps(operators[node], step, buffers)
    return buffers


def _allow_overlaps(operator: AotOperator, step: int, buffers: dict[Tensor, Buffer]) -> None:
    """The output may overlap an input that dies here, if all uses of that input agree on how."""
    output, allowed = buffers[operator.node.output], defaultdict(set)
    for index, tensor in enumerate(operator.node.inputs):
        buffer = buffers.get(tensor) if tensor and not tensor.is_state else None
        if buffer and buffer.last == step:
            allowed[buffer].add(operator.overlap(index))
    for buffer, (overlap, *others) in allowed.items():
        if overlap and not others:
            least, most = output.overlaps[buffer] = overlap.at_least, overlap.at_most
            buffer.overlaps[output] = most and -most, least and -least
