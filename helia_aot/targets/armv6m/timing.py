"""Cortex-M0+ timings from Arm's manual (DDI 0484), with the RP2040's single-cycle multiplier."""

import re
from functools import cache

from helia_aot.targets.timing import Clock, Instruction, registers

# (pattern on "mnemonic operands", cycles, further cycles if it is a taken branch).
# The first match wins. A register list adds a cycle for each register.
TIMINGS = [
    (r"pop", 1, 2),
    (r"ldr|str", 2, 0),
    (r"bl |mrs|msr|[di]sb|dmb", 3, 0),
    (r"", 1, 1),
]


@cache
def cost_of(text: str) -> tuple[int, int]:
    cycles, refill = next(row[1:] for row in TIMINGS if re.match(row[0], text))
    return cycles + len(registers(text.partition("{")[2])), refill


class CortexM0Plus(Clock):
    CORE = "Cortex-M0+"
    CALL_CYCLES = 3

    def issue(self, instruction: Instruction, jumps_to: Instruction | None = None) -> None:
        cycles, refill = cost_of(instruction.text)
        self.now += cycles + (refill if jumps_to else 0)


CLOCK = CortexM0Plus
