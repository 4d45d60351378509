"""Moves each pointer through a turn, so that every offset is within an instruction's reach."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

_MOST_ADDED = 4092  # By one instruction, in whole words.


class Access(NamedTuple):
    instruction: str  # Up to its address.
    pointer: str
    offset: int  # From where the turn's data starts.
    reach: int


Line = str | Access


def addressed(lines: Sequence[Line], steps: Mapping[str, int]) -> tuple[list[str], dict[str, int]]:
    """The instructions, and each pointer's offset before the first turn.

    `steps` has the distance from each pointer's data to the next turn's.
    """
    texts = [[line] if isinstance(line, str) else [] for line in lines]
    accesses = {place: line for place, line in enumerate(lines) if isinstance(line, Access)}
    starts = {}
    for pointer, step in steps.items():
        own = {place: one for place, one in accesses.items() if one.pointer == pointer}
        walk = _walk([*own.values()])
        starts[pointer] = walk[-1] - step
        for place, (before, after) in zip(own, pairwise([starts[pointer], *walk]), strict=True):
            texts[place] = _instructions(own[place], before, after)
    return [text for some in texts for text in some], starts


def _walk(accesses: Sequence[Access]) -> list[int]:
    """Where the pointer is after each access. Write-back moves it for free, but only to there."""
    walk = [accesses[0].offset]
    for last, access in pairwise(accesses):
        if abs(access.offset - walk[-1]) <= access.reach:
            walk.append(walk[-1])
        elif abs(access.offset - last.offset) <= access.reach:
            walk[-1:] = [last.offset] * 2
        else:
            walk.append(access.offset)
    return walk


def _instructions(access: Access, before: int, after: int) -> list[str]:
    instruction, pointer, offset, reach = access
    distance = offset - before
    if abs(distance) <= reach:
        return [f"{instruction}, [{pointer}, #{distance}]{'!' * (after != before)}"]
    whole, rest = divmod(abs(distance), _MOST_ADDED)
    parts, move = filter(None, [_MOST_ADDED] * whole + [rest]), "add" if distance > 0 else "sub"
    return [*(f"{move} {pointer}, {pointer}, #{n}" for n in parts), f"{instruction}, [{pointer}]"]
