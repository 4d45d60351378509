"""Gives real registers to the virtual ones of a routine.

In a line of assembly, `%r7` reads virtual register 7, `=%r7` writes it, and `+%r7` does both.
`%s7` is a float register. A value lives from its first mention to its last, and through the whole
of any loop that it enters. So one that is carried round a loop must be set before the loop.

Where too many values are alive, those that are used least move out: to a spare register, if the
core has some that only `mov`, `add` and `cmp` can reach, and otherwise to the stack. The lines that
fetch and return them leave the flags alone.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

_MENTION = re.compile(r"([=+]?)(%[rs]\d+)")
_MOVE = re.compile(r"mov =(%r\d+), (%r\d+)$")
_REACHES_SPARES = re.compile(r"(add \+|cmp )%r\d+, (%r\d+)(;[^%]*)?$")
_FLOAT_REGISTERS = tuple(f"s{number}" for number in range(32))
_ROUNDS_OF_A_LOOP = 8  # A guess, which weighs a use inside a loop against one outside.


@dataclass(frozen=True)
class Line:
    text: str
    loops: tuple[int, ...] = ()  # Those that it lies in, from the outermost.


@dataclass
class _Life:
    """Line n reads at time 2n, and writes at time 2n + 1."""

    start: int
    end: int
    mentions: list[int]
    weight: int = 0

    def meets(self, other: "_Life") -> bool:
        return self.start <= other.end and other.start <= self.end


def allocate(
    lines: Sequence[Line],
    arguments: Mapping[str, str],
    registers: Sequence[str],
    spares: Sequence[str],
) -> tuple[list[str], int]:
    """The lines with real registers, and the bytes of stack that they need.

    `arguments` says in which real register some virtual ones arrive.
    """
    lives = _lives(lines, arguments)
    homes: dict[str, str] = {}
    crowded_out = _crowded_out(lives, len(registers), arguments)
    for value in sorted(crowded_out, key=lambda value: -lives[value].weight):
        taken = {home for other, home in homes.items() if lives[other].meets(lives[value])}
        slots = (f"[sp, #{offset}]" for offset in count(0, 4))
        free = [spare for spare in spares if spare not in taken]
        homes[value] = free[0] if free else next(slot for slot in slots if slot not in taken)
    fresh = (f"%r{number}" for number in count(10**6))
    lines = [Line(text, line.loops) for line in lines for text in _fetch(line.text, homes, fresh)]
    real = _colour(lines, arguments, registers)
    texts = (_MENTION.sub(lambda mention: real[mention[2]], line.text) for line in lines)
    needed = [text for text in texts if not re.fullmatch(r"mov (\w+), \1", text)]
    return needed, 4 * len({*homes.values()} - {*spares})


def _lives(lines: Sequence[Line], arguments: Mapping[str, str]) -> dict[str, _Life]:
    """When each value is live, in the order in which the lives start."""
    lives = {value: _Life(0, 0, []) for value in arguments}
    loop_starts: dict[int, int] = {}
    loop_ends = {loop: 2 * index + 1 for index, line in enumerate(lines) for loop in line.loops}
    for index, line in enumerate(lines):
        for loop in line.loops:
            loop_starts.setdefault(loop, 2 * index)
        for mark, value in _MENTION.findall(line.text):
            times = [2 * index] * (mark != "=") + [2 * index + 1] * (mark != "")
            life = lives.setdefault(value, _Life(times[0], times[0], []))
            entered = (loop_ends[loop] for loop in line.loops if loop_starts[loop] > life.start)
            life.end = max(life.end, times[-1], *entered)
            life.mentions += times
            life.weight += len(times) * _ROUNDS_OF_A_LOOP ** len(line.loops)
    return dict(sorted(lives.items(), key=lambda item: item[1].start))


def _crowded_out(lives: dict[str, _Life], room: int, arguments: Mapping[str, str]) -> list[str]:
    """The values that must move out. Each then needs a register only where it is mentioned."""
    values = [value for value in lives if value.startswith("%r")]
    held = np.zeros((len(values), max(life.end for life in lives.values()) + 1), bool)
    freed = held.copy()
    for row, value in enumerate(values):
        life = lives[value]
        held[row, life.start : life.end + 1] = True
        if value not in arguments:
            freed[row] = held[row]
            freed[row, life.mentions] = False
    weights = np.array([lives[value].weight for value in values])
    excess, chosen = held.sum(axis=0) - room, []
    while (crowded := excess > 0).any():
        relief = freed[:, crowded].sum(axis=1)
        assert relief.any(), "one line needs more registers than the core has"
        row = int(np.argmax(relief / np.maximum(weights, 1)))
        excess -= freed[row]
        freed[row] = False
        chosen.append(values[row])
    return chosen


def _transfer(target: str, source: str) -> str:
    """A move, of which at most one end is on the stack."""
    if target.startswith("["):
        return f"str {source}, {target}"
    return f"{'ldr' if source.startswith('[') else 'mov'} {target}, {source}"


def _fetch(text: str, homes: Mapping[str, str], fresh: Iterator[str]) -> list[str]:
    """The line, with stand-ins for those of its values that have moved out."""
    if (move := _MOVE.match(text)) and (move[1] in homes) != (move[2] in homes):
        return [_transfer(homes.get(move[1], f"={move[1]}"), homes.get(move[2], move[2]))]
    if (direct := _REACHES_SPARES.match(text)) and not homes.get(direct[2], "[").startswith("["):
        text = text[: direct.start(2)] + homes[direct[2]] + text[direct.end(2) :]
    marks = defaultdict(set)
    for mark, value in _MENTION.findall(text):
        if value in homes:
            marks[value].add(mark)
    stand_ins = {value: next(fresh) for value in marks}
    return [
        *(_transfer(f"={stand_ins[v]}", homes[v]) for v in marks if marks[v] != {"="}),
        _MENTION.sub(lambda mention: mention[1] + stand_ins.get(mention[2], mention[2]), text),
        *(_transfer(homes[v], stand_ins[v]) for v in marks if marks[v] != {""}),
    ]


def _colour(
    lines: Sequence[Line], arguments: Mapping[str, str], registers: Sequence[str]
) -> dict[str, str]:
    """A copy takes its source's register if that is free, so that the move can go."""
    sources = {move[1]: move[2] for line in lines[::-1] if (move := _MOVE.match(line.text))}
    real, busy_until = dict(arguments), dict.fromkeys((*registers, *_FLOAT_REGISTERS), -1)
    for value, life in _lives(lines, arguments).items():
        if value not in real:
            bank = registers if value.startswith("%r") else _FLOAT_REGISTERS
            choices = real.get(sources.get(value, ""), bank[0]), *bank
            real[value] = next(choice for choice in choices if busy_until[choice] < life.start)
        busy_until[real[value]] = life.end
    return real
