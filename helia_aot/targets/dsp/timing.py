"""Cortex-M4 timings from Arm's manual (DDI 0439). Divides and branches are estimates."""

import re
from dataclasses import dataclass
from functools import cache

from helia_aot.targets.timing import COND, Clock, Instruction, registers, words_in

NO_RESULT = re.compile(rf"v?cmp|cmn|tst|teq|vmsr|cbn?z|bl?x?{COND}\b")
TWO_RESULTS = re.compile(r"[su]m(ull|lal|lsld|aal)|vmov\S* [^sd]\w+, [^sd]\w+, [sd]")
DIRECT_BRANCH = re.compile(rf"(bl?{COND}|cbn?z)(\.[nw])?")
LONGEST_REFILL = 3  # Cycles to refill the pipeline after a taken branch.

# (pattern on "mnemonic operands", kind, cycles). The first match wins.
# A register list adds a cycle for each word.
TIMINGS = [
    (r"v?(ldm|stm|push|pop)", "block", 1),
    (r"(ld|st)rd|v(ld|st)r\S* d", "block", 3),
    (r"tb[bh]", "block", 3),
    (r"ldr\S* pc", "block", 2),
    (r"v?ldr", "load", 2),
    (r"str[^[]*\[\w+(, #|\])", "store", 1),  # With an immediate offset.
    (r"v?str", "store", 2),
    (r"v(div|sqrt)", "float", 14),
    (r"v(fn?m[as]|n?ml[as])", "float", 3),
    (r"v(add|sub|n?mul|cvt)", "float", 1),
    (r"vmov\S* \w+, \w+, ", "other", 2),
    (r"[su]div", "other", 7),
    (r"it", "it", 1),
    (r"", "other", 1),
]


@dataclass(frozen=True)
class Cost:
    kind: str
    cycles: int
    address: frozenset[str] = frozenset()  # The registers that form the memory address.
    reads: frozenset[str] = frozenset()  # Without a multiply-add's addend, which is needed later.
    writes: frozenset[str] = frozenset()
    refill: int = 0  # Further cycles if it is a taken branch.


NOTHING = Cost("none", 0)


@cache
def cost_of(text: str) -> Cost:
    mnemonic, _, operands = text.partition(" ")
    kind, cycles = next(row[1:] for row in TIMINGS if re.match(row[0], text))
    names, address = registers(operands), registers(operands.partition("[")[2])
    if "{" in operands:
        address, listed = map(registers, operands.split("{"))
        address, cycles = address or ["sp"], cycles + words_in(listed)
    has_no_result = kind in ("block", "store") or NO_RESULT.match(text)
    results = 0 if has_no_result else 2 if TWO_RESULTS.match(text) else 1
    reads, writes = frozenset(names[results:]), frozenset(names[:results])
    refill = 1 if DIRECT_BRANCH.fullmatch(mnemonic) else LONGEST_REFILL if kind == "block" else 2
    return Cost(kind, cycles, frozenset(address), reads, writes, refill)


class CortexM4(Clock):
    """An instruction's cost depends only on the one before it, and on where a branch leads."""

    CORE = "Cortex-M4"
    CALL_CYCLES = 2

    def __init__(self) -> None:
        super().__init__()
        self._last, self._last_is_narrow = NOTHING, False

    def issue(self, instruction: Instruction, jumps_to: Instruction | None = None) -> None:
        cost = cost_of(instruction.text)
        self.now += self._cycles(cost)
        self._last, self._last_is_narrow = cost, instruction.size == 2
        if jumps_to:
            straddles_words = jumps_to.size == 4 and jumps_to.address % 4 == 2
            self.now += min(LONGEST_REFILL, cost.refill + straddles_words)
            self._last, self._last_is_narrow = NOTHING, False

    def _cycles(self, cost: Cost) -> int:
        last = self._last
        waits_for_address = bool(cost.address & last.writes)
        if cost.kind == "it" and self._last_is_narrow:
            return 0
        if last.kind == "load" and cost.kind in ("load", "store") and not waits_for_address:
            return 1
        waits_for_float = last.kind == "float" and bool(cost.reads & last.writes)
        return cost.cycles + ((last.kind == "other" and waits_for_address) or waits_for_float)


CLOCK = CortexM4
