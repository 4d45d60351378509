"""Builds the SPLICE nodes that join, keep and move runs of columns."""

from dataclasses import dataclass, replace
from typing import Self

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Node, Tensor
from helia_aot.analysis.columns import Columns
from helia_aot.aot.operators.movement.splice import SPLICE, Copy


@dataclass(frozen=True)
class Run:
    """`count` neighbouring columns of a tensor."""

    tensor: Tensor
    columns: Columns
    start: int
    count: int

    @classmethod
    def whole(cls, tensor: Tensor, columns: Columns) -> Self:
        return cls(tensor, columns, 0, columns.length)

    def part(self, start: int, stop: int) -> Self:
        assert 0 <= start <= stop <= self.count, f"{start}:{stop} of {self.count} columns"
        return replace(self, start=self.start + start, count=stop - start)


class Splicer:
    """A list of nodes, in which copies that follow one another share a node."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._copies: list[tuple[Run, Run]] = []

    def add(self, nodes: list[Node]) -> None:
        self._flush()
        self._nodes += nodes

    def finish(self) -> list[Node]:
        self._flush()
        return self._nodes

    def fill(self, target: Run, runs: list[Run]) -> None:
        assert sum(run.count for run in runs) == target.count
        done = 0
        for run in runs:
            if run.count:
                self._copies.append((run, target.part(done, done + run.count)))
            done += run.count

    def push(self, queue: Run, runs: list[Run]) -> None:
        """Appends `runs` to the state `queue`, and drops as many of its oldest columns."""
        excess = sum(run.count for run in runs)
        newest = []
        for run in queue, *runs:
            dropped = min(excess, run.count)
            newest.append(run.part(dropped, run.count))
            excess -= dropped
        self.fill(queue, newest)

    def join(self, target: Run, runs: list[Run]) -> Tensor:
        """A tensor like the target's that holds `runs`. A whole piece is not copied."""
        first = runs[0].tensor
        is_whole_piece = len(runs) == 1 and first.size == target.tensor.size
        if not is_whole_piece or first.is_state or first.is_constant:
            self.fill(target, runs)
        elif first.shape == target.tensor.shape and first.quant == target.tensor.quant:
            return first
        else:
            self._nodes.append(Node(OpType.RESHAPE, [first], [target.tensor], id="reuse"))
        return target.tensor

    def _flush(self) -> None:
        if not self._copies:
            return
        outputs = [*dict.fromkeys(target.tensor for _, target in self._copies)]
        inputs: list[Tensor | None] = [*dict.fromkeys(source.tensor for source, _ in self._copies)]
        copies = []
        for source, target in self._copies:
            width = source.columns.depth * source.tensor.dtype.size
            copies.append(
                Copy(
                    source=inputs.index(source.tensor),
                    source_offset=source.start * width,
                    target=outputs.index(target.tensor),
                    target_offset=target.start * width,
                    size=source.count * width,
                    rows=source.columns.rows,
                )
            )
        self._nodes.append(Node(SPLICE, inputs, outputs, tuple(copies), id="reuse"))
        self._copies = []
