"""What the cores' timing models share. A tuned target's is the `CLOCK` of its `timing` module."""

import re
from dataclasses import dataclass

COND = "(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"

_ALIASES = {"sl": "r10", "fp": "r11", "ip": "r12"}
_REGISTER = re.compile(r"\b(?:[rsdq]\d+|sl|fp|ip|sp|lr|pc)\b")


@dataclass(frozen=True)
class Instruction:
    text: str  # "mnemonic operands" as objdump prints them, without a branch's address.
    address: int
    size: int  # In bytes.


class Clock:
    """Adds up the cycles of the instructions that a core executes, with no wait states."""

    CORE = ""  # The core that it models. This base models none, and charges one cycle for each.
    CALL_CYCLES = 1

    def __init__(self) -> None:
        self.now = 0

    def issue(self, instruction: Instruction, jumps_to: Instruction | None = None) -> None:
        """`jumps_to` is given for a branch that is taken."""
        self.now += 1


def registers(operands: str) -> list[str]:
    """The registers named in `operands`, with ranges such as d8-d15 expanded."""

    def expand(found: re.Match[str]) -> str:
        return ",".join(f"{found[1]}{n}" for n in range(int(found[2]), int(found[3]) + 1))

    operands = re.sub(r"([rsd])(\d+)-[rsd](\d+)", expand, operands)
    return [_ALIASES.get(name, name) for name in _REGISTER.findall(operands)]


def words_in(names: list[str]) -> int:
    return sum(2 if name[0] == "d" else 1 for name in names)
