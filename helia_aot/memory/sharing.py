"""Gives the two ends of a plain copy the same memory where that is safe, so that it need not run.

There are three ways: the target is a view into its source (a reshape, a slice, the reading of
state); the source is made inside its target (a concatenation, a pad); or it is made inside state.
"""

from collections.abc import Mapping

from helia_aot.air.graph import Node, Tensor
from helia_aot.air.layout import TENSOR_ALIGNMENT
from helia_aot.analysis.liveness import Liveness
from helia_aot.aot.operators.base import AotOperator, PlainCopy
from helia_aot.aot.operators.kernel_runtime import Address
from helia_aot.memory.buffers import Block, make_buffers


class Sharing:
    def __init__(self, liveness: Liveness, operators: Mapping[Node, AotOperator]) -> None:
        self._liveness, self._operators = liveness, operators
        self.buffers = make_buffers(liveness, operators)
        self._homes: dict[Tensor, Address] = {}
        self.blocks = {tensor: Block(tensor, {b: 0}) for tensor, b in self.buffers.items()}
        copies = {node: operators[node].plain_copies() for node in liveness.steps}
        for node_copies in copies.values():
            self._share_activations([c for c in node_copies if not c.target.tensor.is_state])
        for node, node_copies in copies.items():
            for copy in node_copies:
                if copy.target.tensor.is_state:
                    self._make_inside_state(node, copy)

    def root(self, tensor: Tensor) -> Address:
        """Where `tensor` lies in the outermost one that holds it, which may be itself."""
        return self._homes.get(tensor) or Address(tensor)

    def _share_activations(self, copies: list[PlainCopy]) -> None:
        taken = 0  # Bytes of the target that earlier parts fill, with the junk that follows them.
        for copy in sorted(copies, key=lambda copy: copy.target.offset):
            source, target = copy.source, copy.target
            if copy.size == target.tensor.nbytes and not target.tensor.layout:
                self._make_view(copy)
            elif target.offset < taken:
                continue
            elif source.tensor.layout:  # A window has no junk, and other parts may lie in its gaps.
                if source.tensor in self.blocks:
                    place = Address(target.tensor, target.offset - source.offset)
                    self._move(self.blocks[source.tensor], place)
            elif block := self._movable(copy):
                taken = target.offset + block.size
                self._move(block, target)

    def _make_view(self, copy: PlainCopy) -> None:
        view, base = copy.target.tensor, self.root(copy.source.tensor)
        place = Address(base.tensor, base.offset + copy.source.offset)
        if place.offset % TENSOR_ALIGNMENT or view not in self.blocks:
            return
        if base.tensor.is_state:
            buffer = self.buffers[view]
            for writer in self._writers(base.tensor, buffer.first, buffer.last):
                is_last_use = self._liveness.steps[writer] == buffer.last
                if not (is_last_use and self._may_overwrite(writer, base.tensor, 0, view, place)):
                    return
        self._move(self.blocks[view], place)

    def _movable(self, copy: PlainCopy) -> Block | None:
        """The activation that `copy` takes all of, if it could lie at the target."""
        root = self.root(copy.source.tensor).tensor
        if root.is_state or root.is_constant or copy.size != root.nbytes:
            return None
        if copy.target.tensor.layout and self.blocks[root].size > copy.size:
            return None  # Its junk could fall in a gap of the window.
        return None if copy.target.offset % TENSOR_ALIGNMENT else self.blocks[root]

    def _make_inside_state(self, node: Node, copy: PlainCopy) -> None:
        """The state is then written early, so its old value must be dead from that step on."""
        liveness, state, block = self._liveness, copy.target.tensor, self._movable(copy)
        if not block or block.first <= liveness.graph_starts[node]:
            return
        if block.size > copy.size and copy.target.offset + copy.size < state.nbytes:
            return  # Its junk would fall on the rest of the state.
        first, step = block.first, liveness.steps[node]
        if self._writers(state, first, block.last) != [node]:
            return
        # Each tensor that still holds the old value, with the last step at which it is read.
        old = [(state, s) for n in liveness.readers[state] if (s := liveness.steps[n]) <= step]
        old += [
            (buffer.tensor, buffer.last)
            for buffer in self.blocks[state].members
            if buffer.tensor is not state and buffer.first <= step
        ]
        made, offset = min(block.members.items(), key=lambda member: member[0].first)
        for tensor, last in old:
            if last > first or (
                last == first
                and not all(
                    self._may_overwrite(
                        writer, made.tensor, copy.target.offset + offset, tensor, self.root(tensor)
                    )
                    for writer in liveness.writers[made.tensor]
                )
            ):
                return
        self._move(block, copy.target)

    def _writers(self, state: Tensor, first: int, last: int) -> list[Node]:
        steps = self._liveness.steps
        return [node for node in self._liveness.writers[state] if first <= steps[node] <= last]

    def _may_overwrite(
        self, node: Node, output: Tensor, offset: int, source: Tensor, place: Address
    ) -> bool:
        """Whether `node` can write `output` at `offset` in the state that `source` lies in."""
        operator, distance = self._operators[node], offset - place.offset
        overlaps = [operator.overlap(i) for i, tensor in enumerate(node.inputs) if tensor is source]
        return (
            node.outputs == [output]
            and bool(overlaps)
            and all(overlap and overlap.allows(distance) for overlap in overlaps)
        )

    def _move(self, block: Block, place: Address) -> None:
        del self.blocks[block.root]
        for buffer, offset in block.members.items():
            self._homes[buffer.tensor] = Address(place.tensor, place.offset + offset)
        if not place.tensor.is_constant:
            members = self.blocks[place.tensor].members
            members |= {buffer: place.offset + offset for buffer, offset in block.members.items()}
