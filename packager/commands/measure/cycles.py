"""Turns counts of executed blocks into instructions and modelled cycles."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from functools import cache
from operator import add
from pathlib import Path

from helia_aot.targets.cpus import Cpu
from helia_aot.targets.timing import Clock, Instruction
from packager.base import processes
from packager.base.errors import PackError
from packager.native import toolchain

BEGIN, END, LAYER, MARKS = "marker_begin", "marker_end", "marker_layer", "marker_marks"

_LABEL = re.compile(r"([0-9a-f]+) <(.+)>:")
_INSTRUCTION = re.compile(r" *([0-9a-f]+):\t([0-9a-f ]+)\t([^@;<]*)(<?)")
_WORD = 1 << 32


@dataclass(frozen=True)
class Spent:
    instructions: int = 0
    cycles: int = 0
    nanoseconds: int = 0  # Only the host is timed, and it has neither of the counts.

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(*map(add, astuple(self), astuple(other)))


# The instructions that call each marker, which are no part of the work. A layer's index takes one.
_CALL_INSTRUCTIONS = {END: 1, LAYER: 2}


class Listing:
    """An image's instructions, by address."""

    def __init__(self, image: Path, cpu: Cpu) -> None:
        self.addresses: dict[str, int] = {}
        self._clock = cpu.core.clock
        self._code: dict[int, Instruction] = {}
        self._functions: dict[int, str] = {}
        status, text = processes.run([*toolchain.disassembler(cpu), image])
        if status:
            raise PackError(f"objdump cannot read code for {cpu}.", toolchain.gcc_hint(cpu))
        function = ""
        for line in text.splitlines():
            if label := _LABEL.fullmatch(line):
                function = label[2]
                self.addresses[function] = int(label[1], 16)
            elif row := _INSTRUCTION.match(line):
                words = " ".join(row[3].split())
                if row[4]:  # A branch's target, which could be taken for a register such as d8.
                    words = re.sub(r"\b[0-9a-f]+$", "", words)
                address, size = int(row[1], 16), len(row[2].replace(" ", "")) // 2
                self._code[address] = Instruction(words, address, size)
                self._functions[address] = function

    def spent_by_label(self, lines: Iterable[str]) -> dict[int, Spent]:
        """`lines` are those that templates/count_blocks.c writes."""
        instructions, cycles, spent_once = Counter[int](), Counter[int](), cache(self._spent)
        for line in lines:
            label, before, block, following, times = map(int, line.split())
            once = spent_once(before, block, following)
            instructions[label] += once.instructions * times
            cycles[label] += once.cycles * times
        return {label: Spent(instructions[label], cycles[label]) for label in instructions}

    def _spent(self, before: int, block: int, following: int) -> Spent:
        """What `block` adds when it runs after `before`, and leaves for the address `following`."""
        length, address = divmod(block, _WORD)
        if self._functions[address] in (BEGIN, LAYER, MARKS):
            return Spent()
        clock = self._clock()
        self._issue(clock, before, address)
        start = clock.now
        self._issue(clock, block, following)
        call = _CALL_INSTRUCTIONS.get(self._functions[following], 0)
        call_cycles = call and call - 1 + clock.CALL_CYCLES
        return Spent(max(0, length - call), max(0, clock.now - start - call_cycles))

    def _issue(self, clock: Clock, block: int, following: int) -> None:
        length, address = divmod(block, _WORD)
        for left in reversed(range(length)):
            instruction = self._code[address]
            address += instruction.size
            is_taken = left == 0 and address != following
            clock.issue(instruction, self._code[following] if is_taken else None)
