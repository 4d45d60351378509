"""The finished memory plan: which array each tensor lies in, and where."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from helia_aot.air.graph import Model, Node, Tensor
from helia_aot.analysis.liveness import Liveness
from helia_aot.aot.operators import Address, AotOperator
from helia_aot.errors import CompileError, Obstacle
from helia_aot.limits import MAX_RAM_BYTES
from helia_aot.memory.buffers import Block
from helia_aot.memory.planner import Offsets, height, plan_offsets, side_by_side
from helia_aot.memory.sharing import Sharing
from helia_aot.rules import Bank, Selection, TensorKind
from helia_aot.targets.target import Target


@dataclass(frozen=True)
class Region:
    """One writable C array."""

    kind: TensorKind
    bank: Bank | None
    offsets: Offsets
    alignment: int
    read_slack: int

    @property
    def name(self) -> str:
        name = "state" if self.kind is TensorKind.STATE else "arena"
        return f"{name}_{self.bank.name}" if self.bank else name

    @property
    def size(self) -> int:
        return height(self.offsets, self.alignment) + self.read_slack

    @cached_property
    def _table(self) -> np.ndarray:
        """Each buffer's start and stop, and its first and last step, from the lowest up."""
        rows = sorted((at, at + b.size, b.first, b.last) for b, at in self.offsets.items())
        return np.array(rows, int).reshape(-1, 4).T.copy()

    def spans_in_use(self, step: int) -> list[range]:
        """Buffers may lie inside one another, so those that touch are joined."""
        starts, stops, firsts, lasts = self._table
        alive = (firsts <= step) & (step <= lasts)
        starts, stops = starts[alive], np.maximum.accumulate(stops[alive])
        gaps = starts[1:] > stops[:-1]
        return [*map(range, [*starts[:1], *starts[1:][gaps]], [*stops[:-1][gaps], *stops[-1:]])]

    def bytes_in_use(self, step: int) -> int:
        return sum(map(len, self.spans_in_use(step)))


class MemoryPlan:
    def __init__(
        self,
        model: Model,
        operators: Mapping[Node, AotOperator],
        selection: Selection,
        target: Target,
    ) -> None:
        self.liveness = Liveness(model.entries.values())
        self._sharing = Sharing(self.liveness, operators)
        self.read_slack = max([target.read_slack, *(op.read_slack for op in operators.values())])
        homes, alignment = self._homes(operators, selection), target.alignment
        place = {TensorKind.ACTIVATION: plan_offsets, TensorKind.STATE: side_by_side}
        self.regions = [
            Region(
                kind, bank, place[kind](homes[kind, bank], alignment), alignment, self.read_slack
            )
            for kind, bank in sorted(homes, key=lambda home: (home[0], home[1] is not None))
        ]
        self.sizes = {region.name: region.size for region in self.regions}
        self._operators, self._free = operators, set[Node]()

    def settle(self) -> None:
        """Makes this the final plan, and tells the operators."""
        if (size := sum(self.sizes.values())) > MAX_RAM_BYTES:
            problem = f"it needs {size} bytes of RAM, above the limit of {MAX_RAM_BYTES}"
            raise CompileError(Obstacle("the model", problem, "Use a smaller model."))
        self._free = {node for node, op in self._operators.items() if not op.settle(self._coincide)}

    def locate(self, tensor: Tensor) -> tuple[Region | Tensor, int]:
        """The region or the constant that holds `tensor`, and its offset there."""
        root = self._sharing.root(tensor)
        if root.tensor.is_constant:
            return root.tensor, root.offset
        buffer = self._sharing.buffers[tensor]
        region = next(region for region in self.regions if buffer in region.offsets)
        return region, region.offsets[buffer]

    def is_free(self, node: Node) -> bool:
        """Whether the node's results already lie in place, so that it needs no code."""
        return node in self._free

    def _homes(
        self, operators: Mapping[Node, AotOperator], selection: Selection
    ) -> dict[tuple[TensorKind, Bank | None], list[Block]]:
        """Tensors that lie inside one another go to one bank."""
        owners = defaultdict(list, self.liveness.writers)
        for node, operator in operators.items():
            owners |= {scratch: [node] for scratch in operator.named_tensors.values()}
        homes = defaultdict(list)
        for block in self._sharing.blocks.values():
            kind = TensorKind.STATE if block.root.outlives_run else TensorKind.ACTIVATION
            nodes = [node for buffer in block.members for node in owners[buffer.tensor]]
            homes[kind, selection.bank(kind, nodes)].append(block)
        return homes

    def _coincide(self, one: Address, other: Address) -> bool:
        (holder, offset), (other_holder, other_offset) = map(
            self.locate, (one.tensor, other.tensor)
        )
        return holder is other_holder and offset + one.offset == other_offset + other.offset
