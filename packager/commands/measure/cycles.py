"""Turns counts of executed blocks into instructions and modelled Cortex-M55 cycles."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from helia_aot.targets.helium.timing import Pipeline, cost_of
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

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(self.instructions + other.instructions, self.cycles + other.cycles)


# The calls to the markers are no part of the work: a `bl`, after a `mov` of the layer's index.
_CALLS = {END: Spent(1, 2), LAYER: Spent(2, 3)}


@dataclass(frozen=True)
class _Instruction:
    text: str
    size: int
    function: str


class Listing:
    """An image's instructions, by address."""

    def __init__(self, image: Path) -> None:
        self.addresses: dict[str, int] = {}
        self._code: dict[int, _Instruction] = {}
        objdump = toolchain.find_binutil("objdump")
        status, text = processes.run([objdump, "-d", "-marmv8.1-m.main", image])
        if status:
            raise PackError(f"{objdump} cannot read Helium code.", toolchain.ARM_GCC_HINT)
        function = ""
        for line in text.splitlines():
            if label := _LABEL.fullmatch(line):
                function = label[2]
                self.addresses[function] = int(label[1], 16)
            elif row := _INSTRUCTION.match(line):
                words = " ".join(row[3].split())
                if row[4]:  # A branch's target, which could be taken for a register such as d8.
                    words = re.sub(r"\b[0-9a-f]+$", "", words)
                size = len(row[2].replace(" ", "")) // 2
                self._code[int(row[1], 16)] = _Instruction(words, size, function)

    def spent_by_label(self, lines: Iterable[str]) -> dict[int, Spent]:
        """`lines` are those that templates/count_blocks.c writes."""
        counts: Counter[str] = Counter()
        for line in lines:
            key, _, count = line.rpartition(" ")
            counts[key] += int(count)
        spent: defaultdict[int, Spent] = defaultdict(Spent)
        for key, times in counts.items():
            label, before, block, following = map(int, key.split())
            once = self._spent(before, block, following)
            spent[label] += Spent(once.instructions * times, once.cycles * times)
        return spent

    def _spent(self, before: int, block: int, following: int) -> Spent:
        length, address = divmod(block, _WORD)
        if self._code[address].function in (BEGIN, LAYER, MARKS):
            return Spent()
        pipeline = Pipeline()
        self._issue(pipeline, before, address)
        start = pipeline.now
        self._issue(pipeline, block, following)
        call = _CALLS.get(self._code[following].function, Spent())
        return Spent(max(0, length - call.instructions), max(0, pipeline.now - start - call.cycles))

    def _issue(self, pipeline: Pipeline, block: int, following: int) -> None:
        length, address = divmod(block, _WORD)
        for left in reversed(range(length)):
            instruction = self._code[address]
            address += instruction.size
            taken = left == 0 and address != following
            pipeline.issue(cost_of(instruction.text), instruction.size == 2, taken)
