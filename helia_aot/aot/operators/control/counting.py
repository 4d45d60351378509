"""Works out how many rounds a loop makes, where its condition only counts."""

from dataclasses import dataclass

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Node, Tensor
from helia_aot.arithmetic import ceil_div
from helia_aot.errors import Unsupported


@dataclass(frozen=True)
class Counter:
    start: int
    step: int

    def after(self, rounds: int) -> int:
        return self.start + rounds * self.step


def _scalar(tensor: Tensor) -> int | None:
    is_scalar = tensor.is_constant and tensor.size == 1 and tensor.dtype is DType.INT32
    return int(tensor.values.flat[0]) if is_scalar else None


def counters(loop: Node) -> dict[int, Counter]:
    """The variables of a WHILE, by place, that start at a constant and add one in each round."""
    body, found = loop.subgraphs[1], {}
    producers = body.producers()
    for index, (before, after) in enumerate(zip(body.inputs, body.outputs, strict=True)):
        start, node = _scalar(loop.input(index)), producers.get(after)
        if start is None or before.quant or not node or node.type != OpType.ADD:
            continue
        others = [_scalar(tensor) for tensor in node.present_inputs if tensor is not before]
        plain = node.options.activation is Activation.NONE and len(node.inputs) == 2
        if plain and len(others) == 1 and others[0] is not None:
            found[index] = Counter(start, others[0])
    return found


def counted_rounds(loop: Node) -> int | None:
    """None if the count depends on anything but counters that are compared with constants."""
    condition = loop.subgraphs[0]
    if any(node.touches_state for node in condition.nodes):
        return None
    known = {condition.inputs[index]: counter for index, counter in counters(loop).items()}
    producers, bounds = condition.producers(), []
    tests = [*condition.outputs]
    for test in tests:
        node = producers.get(test)
        if test.is_constant:
            bounds += [] if test.values.all() else [0]
        elif node and node.type == OpType.LOGICAL_AND:
            tests += (
                tensor for tensor in dict.fromkeys(node.present_inputs) if tensor not in tests
            )
        elif node and node.type == OpType.LESS and (counter := known.get(node.input(0))):
            limit = _scalar(node.input(1))
            if limit is None or node.input(0).quant:
                return None
            if counter.start >= limit or counter.step > 0:
                bounds.append(max(ceil_div(limit - counter.start, max(counter.step, 1)), 0))
        else:
            return None
    if not bounds:
        raise Unsupported("the loop never ends", "Give it a counter that reaches its limit.")
    rounds = min(bounds)
    wraps = any(abs(counter.after(rounds)) >= 2**31 for counter in known.values())
    return None if wraps else rounds
