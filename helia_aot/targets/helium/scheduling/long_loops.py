"""Overlaps the turns of a loop that is too long for its body to have a copy."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import pairwise

from helia_aot.targets.helium.reach import INSTRUCTION_BYTES, LOOP_REACH
from helia_aot.targets.helium.scheduling.block import Block
from helia_aot.targets.helium.scheduling.rotation import rotation_of
from helia_aot.targets.helium.scheduling.steps import (
    after_issuing,
    lines_of,
    rendered,
    step_of,
    turn_cycles,
)


@dataclass(frozen=True)
class LongLoop:
    """Runs as `first`, `middle`, `seam`, `middle`, ... and `last`.

    The two ends must still go through a filter, which can mix them with the code round the loop.
    """

    cycles: int  # Of one turn.
    first: str
    middle: str
    seam: str  # The end of one turn mixed with the start of the next: `last` and `first`.
    last: str

    @property
    def is_within_reach(self) -> bool:
        """Of a loop instruction. If not, it takes a branch."""
        return INSTRUCTION_BYTES * ((self.seam + self.middle).count("\n") + 1) <= LOOP_REACH


def long_loop(lines: Sequence[str]) -> LongLoop:
    """For a body too long to search, whose dot products are already in their best order."""
    # Once a turn is scheduled, it can be cut in the middle at no cost. Its ends then meet.
    lines = [lines[index] for index in _between_products(lines)]
    split = len(lines) // 2
    turned = [*range(split, len(lines)), *range(split)]
    loop = [turned[place] for place in _between_products([lines[index] for index in turned])]
    return _cut(lines, loop, range(split))


def rotated_loop(text: str) -> LongLoop:
    """For a template's body: the better of `long_loop` and the search that `pipelined` makes."""
    lines = lines_of(text)
    head, loop, _ = rotation_of(tuple(map(step_of, lines)), False)
    searched = _cut(lines, loop, head)
    return min(long_loop(lines), searched, key=lambda parts: parts.cycles)


def _cut(lines: Sequence[str], loop: list[int], head: Container[int]) -> LongLoop:
    """`loop` is an order of the lines, in which those of the `head` belong to the next turn."""
    opens = next(place for place, index in enumerate(loop) if index in head)
    closes = max((1 + place for place, index in enumerate(loop) if index not in head), default=0)
    seam = loop[opens:closes]
    first, last = (
        "".join(f"{lines[index]}\n" for index in seam if (index in head) == side)
        for side in (True, False)
    )
    middle = rendered(lines[index] for index in loop[closes:] + loop[:opens])
    cycles = turn_cycles([step_of(lines[index]) for index in loop])
    return LongLoop(cycles, first, middle, rendered(lines[index] for index in seam), last)


def _between_products(lines: Sequence[str]) -> list[int]:
    """Keeps the dot products in order, and fills the slots between them with what is due first."""
    block = Block([*map(step_of, lines)])
    dots = [index for index, line in enumerate(lines) if line.startswith("vmladav")]
    for earlier, later in pairwise(dots):
        block.followers[earlier].add(later)
    # Any other multiply takes the place of a dot product, so nothing is gained by putting it off.
    priorities: list[float] = [*block.urgencies()]
    for index in {*range(len(lines))} - {*dots}:
        if block.steps[index].costs[0].pipe == "multiply":
            priorities[index] = math.inf
    return block.schedule(priorities, after_issuing(block.steps[-1:]))
