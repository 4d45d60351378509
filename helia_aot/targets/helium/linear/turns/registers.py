"""Gives a turn's vectors and sums their registers."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from helia_aot.arithmetic import ceil_div

Key = TypeVar("Key", bound=Hashable)


class Held(NamedTuple):
    register: str
    is_new: bool  # It must first be loaded.


def vector_registers(
    operands: Sequence[Sequence[Hashable]], registers: Sequence[str]
) -> list[list[Held]]:
    """For the operands of each product.

    A load evicts what is needed last (Belady's rule). But only one load fits before each product,
    so a second must go in an earlier slot, and prefers a register that is already idle by then.
    """
    never = len(operands)
    later_uses: dict[Hashable, list[int]] = {}
    for index in reversed(range(never)):
        for vector in operands[index]:
            later_uses.setdefault(vector, [never]).append(index)
    places: dict[Hashable, str] = {}
    contents: dict[str, Hashable] = {}
    last_use, next_use = dict.fromkeys(registers, -never), dict.fromkeys(registers, never)
    free_slots, found = [*range(-len(registers), 0)], []
    for index, vectors in enumerate(operands):
        free_slots.append(index)
        held = []
        for vector in vectors:
            if is_new := vector not in places:
                slot = free_slots.pop() if free_slots else index
                ranks = (
                    (last_use[one] < slot, next_use[one], -last_use[one], one)
                    for one in registers
                    if contents.get(one) not in vectors
                )
                *_, victim = max(ranks)
                places.pop(contents.get(victim), None)
                places[vector], contents[victim] = victim, vector
            register = places[vector]
            later_uses[vector].pop()
            last_use[register], next_use[register] = index, later_uses[vector][-1]
            held.append(Held(register, is_new))
        found.append(held)
    return found


def sum_registers(lives: Mapping[Key, range], registers: Sequence[str]) -> dict[Key, str] | None:
    """For sums in the order in which they start, or None if too many are in use at once.

    The registers are dealt in rounds of nearly one length, so the next turn finds its own free too.
    """
    rounds = np.array_split(range(len(lives)), ceil_div(len(lives), len(registers)))
    dealt = dict(zip(lives, chain(*(registers[: len(one)] for one in rounds)), strict=True))
    ends: dict[str, int] = {}
    for key, life in lives.items():
        if life.start < ends.get(dealt[key], life.start):
            return None
        ends[dealt[key]] = life.stop
    return dealt
