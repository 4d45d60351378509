"""The lines of a routine, its labels and its loops, before its registers are chosen."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import ClassVar

from helia_aot.targets.thumb.allocation import Line, allocate

OPPOSITES = {"eq": "ne", "lt": "ge", "gt": "le", "lo": "hs", "hi": "ls", "mi": "pl", "vs": "vc"}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}


class Listing(ABC):
    REGISTERS: ClassVar[tuple[str, ...]]

    def __init__(self, name: str) -> None:
        self._name = name
        self._numbers = count()
        self._lines: list[Line] = []
        self._arguments: dict[str, str] = {}
        self._loops: tuple[int, ...] = ()  # Those that are open, from the outermost.
        self._outer_loop_start = 0

    def emit(self, text: str) -> None:
        """One line, as `allocation` describes it. Instructions joined by "; " stay together."""
        self._lines.append(Line(text, self._loops))

    def remark(self, comment: str) -> None:
        """Goes beside the last line, which must be no label, branch or move."""
        self.emit(f"{self._lines.pop().text}  /* {comment} */")

    def _emit_before_loops(self, text: str) -> None:
        self._lines.insert(self._outer_loop_start, Line(text))

    def label(self, purpose: str) -> str:
        return f".L{self._name}_{purpose}{next(self._numbers)}"

    def place(self, label: str) -> None:
        self.emit(f"{label}:")

    def jump(self, label: str, condition: str = "") -> None:
        self.emit(f"b{condition} {label}")

    @contextmanager
    def loop(self, purpose: str = "step") -> Iterator[str]:
        """Gives the label of its start, to which the body jumps back."""
        outer, start = self._loops, self.label(f"{purpose}_loop")
        if not outer:
            self._outer_loop_start = len(self._lines)
        self._loops += (next(self._numbers),)
        self.place(start)
        yield start
        self._loops = outer

    def finish(self) -> str:
        """The body of an AAPCS function."""
        instructions = (part for line in self._finished_lines() for part in line.split("; "))
        return "".join(f"{'' if text.endswith(':') else '    '}{text}\n" for text in instructions)

    @abstractmethod
    def _finished_lines(self) -> list[str]:
        """The lines with their real registers, and the code that enters and leaves the routine."""

    def _allocated(self, spares: Sequence[str] = ()) -> tuple[list[str], set[str], int]:
        """The lines, the registers that they name, and the bytes of stack that they use."""
        lines, stack_bytes = allocate(self._lines, self._arguments, self.REGISTERS, spares)
        return lines, {*re.findall(r"\b(?:[rs]\d+|lr)\b", "\n".join(lines))}, stack_bytes
