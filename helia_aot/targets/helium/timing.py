"""A model of when the Cortex-M55 issues each instruction, with no wait states.

Pipes, pairing and latencies follow LLVM's scheduling model of the core, in simplified form. The
costs of gathers, divides, branches and loop starts are estimates. None was measured on silicon.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from helia_aot.targets.timing import COND, Clock, Instruction, registers, words_in

PAIRABLE = re.compile(rf"nop|it|mov|[su]xt[bh]|b{COND}\.|(add|sub)\S* .*#")
NO_RESULT = re.compile(rf"v?st|v?push|v?cmp|cmn|tst|teq|vpt|vctp|vmsr|cbn?z|tb[bh]|bl?x?{COND}\b")
TWO_RESULTS = re.compile(r"ldrd|[su]m(ul|la|aa)l(?!w)|(ls[lr]|asr)l |vaddlv|vr?ml[as]ldav|vr?mlalv")
ACCUMULATES = re.compile(r"v(fn?m[as]|q?r?d?ml[as](?!dav|v)|q?movu?n|q?r?shru?n|s[lr]i)|[su]mlal")

# (pattern on "mnemonic operands", pipe, cycles the pipe is held, result latency).
# The first match wins.
VECTOR = [
    (r"v(ld|st)", "memory", 2, 1),
    (r"v(r?ml[as]l?(dav|v)|addl?v)", "multiply", 2, 3),
    (r"v(abav|(max|min)a?v)", "integer", 2, 4),
    (r"v(cmp|pt)|vmov\S* (?!q)", "multiply", 2, 1),
    (r"v(add|sub|abs|abd|neg|m..nm)\w*\.f", "multiply", 2, 1),
    (r"v(q?r?d?m(ul|la|ls)|fm|cm[ul]|cvt|rint)|\S*\.f\d", "multiply", 2, 2),
    (r"v(q?movu?n|q?r?shru?n)", "integer", 2, 3),
    (r"v(qr?shl|rsh[lr]|adc|sbc)", "integer", 2, 2),
    (r"", "integer", 2, 1),
]
SCALAR = [
    (r"(le|letp) ", "core", 0, 0),
    (r"[dw]ls", "core", 3, 1),  # Includes the one loop end that is really executed.
    (r"v(pst|ctp|pnot)", "core", 1, 1),
    (r"v?(ld|pop)", "memory", 1, 2),
    (r"v?(st|push)", "memory", 1, 1),
    (r"v(div|sqrt)\w*\.f64", "multiply", 29, 30),
    (r"v(div|sqrt)", "multiply", 15, 16),
    (r"v(n?mul|fn?m[as]|n?ml[as])\w*\.f64", "multiply", 21, 22),
    (r"v(add|sub)\w*\.f64", "multiply", 14, 15),
    (r"vn?ml[as]", "multiply", 3, 4),
    (r"v(mov|cmp|mrs|msr)", "multiply", 1, 1),
    (r"v", "multiply", 1, 2),
    (r"[su]div", "core", 8, 8),
    (r"mul|ml[as]|[su]m[ulam]|[su]?q|[su](sat|add|sub|bfx|xta)|(ls[lr]|asr)l ", "core", 1, 2),
    (r"(?!mov).*, (ls[lr]|asr|ror) ", "core", 1, 2),
    (r"", "core", 1, 1),
]


@dataclass(frozen=True)
class Cost:
    pipe: str
    hold: int  # Cycles until the pipe takes another instruction.
    stall: int  # Cycles until any other instruction may issue.
    latency: int
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    pairable: bool
    refill: int  # Extra cycles if it turns out to be a taken branch.


@cache
def cost_of(text: str) -> Cost:
    mnemonic, _, operands = text.partition(" ")
    names = registers(operands)
    vector = any(name[0] == "q" for name in names)
    pipe, hold, latency = next(
        r[1:] for r in (VECTOR if vector else SCALAR) if re.match(r[0], text)
    )
    if vector and re.search(r"\[(\w+, )?q", operands):  # Gather or scatter: a lane per cycle.
        hold = latency = max(4, 128 // int(re.findall(r"\d+", mnemonic)[-1]))
    results = 0 if NO_RESULT.match(text) else 2 if TWO_RESULTS.match(text) else 1
    reads, writes = names[results:], names[:results]
    if "{" in operands:
        base, listed = map(registers, operands.split("{"))
        reads, writes = (base, listed) if results else (names, [])
        if not vector:  # Load or store multiple: 64 bits per cycle.
            hold = (words_in(listed) + 1) // 2
            latency = hold + 1
    elif ACCUMULATES.match(text) or (
        pipe == "core"
        and operands.count(",") == 1
        and not re.match(r"mov(?!t)|mvn|[su]xt|clz|rev|neg", text)
    ):
        reads = names
    stall = hold - 1 if vector else hold
    direct = re.fullmatch(rf"bl?{COND}(\.[nw])?", mnemonic)
    refill = 0 if re.match(r"(le|letp|[dw]ls\S*) ", text) else 1 if direct and not direct[1] else 2
    return Cost(
        pipe, hold, stall, latency, tuple(reads), tuple(writes), bool(PAIRABLE.match(text)), refill
    )


class Pipeline:
    """In-order issue, with three shared pipes and a register scoreboard."""

    def __init__(self) -> None:
        self.now = 0
        self._free: dict[str, int] = defaultdict(int)  # When each pipe and register is ready.
        self._partner: Cost | None = None  # The last instruction, if it can still be paired.

    def ready(self, cost: Cost) -> int:
        """The first cycle at which its operands and its pipe allow an instruction to start."""
        free = self._free
        return max(
            [0 if cost.pipe == "core" else free[cost.pipe], *map(free.__getitem__, cost.reads)]
        )

    def issue(self, cost: Cost, narrow: bool = False, taken: bool = False) -> None:
        """`narrow` is a 16-bit encoding, and `taken` a branch that is taken."""
        ready, partner = self.ready(cost), self._partner
        paired = narrow and partner and ready < self.now and (cost.pairable or partner.pairable)
        start = self.now - 1 if paired else max(self.now, ready)
        self._free[cost.pipe] = start + cost.hold
        for name in cost.writes:
            self._free[name] = start + cost.latency
        self.now = start + cost.stall + (cost.refill if taken else 0)
        self._partner = cost if narrow and not paired and not taken and cost.stall == 1 else None


class CortexM55(Clock):
    CORE = "Cortex-M55"
    CALL_CYCLES = 2

    def __init__(self) -> None:
        super().__init__()
        self._pipeline = Pipeline()

    def issue(self, instruction: Instruction, jumps_to: Instruction | None = None) -> None:
        self._pipeline.issue(cost_of(instruction.text), instruction.size == 2, bool(jumps_to))
        self.now = self._pipeline.now


CLOCK = CortexM55
