"""The loops that widen units of int8 input into a strip, with two values in each word."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from helia_aot.aot.operators import KernelHelper
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.portable.products.descriptors import GATHER_PARAMETERS
from helia_aot.targets.portable.products.geometry import Unit
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.products.steps import Cursor
from helia_aot.targets.thumb.routine import Record, Values, Writer

GATHER_PAIRS = KernelHelper("gather_pairs", parameters=GATHER_PARAMETERS)
_MOST_WRITTEN_WORDS = 16  # Beyond this, a unit's words are copied by loops.
_UNROLLED = 8  # Words or pairs in each round of such a loop.


class GatherWriter(Writer):
    WORD_REACH: ClassVar[int]  # The largest offset in a load.

    def __init__(self, code: Code, first: Record, values: Values) -> None:
        super().__init__(code, first, values)
        self.unit: Unit = values["unit"]
        self.source = Cursor(first.pointer, self.WORD_REACH)
        self.strip, self.units = code.argument(1), code.argument(2)

    @abstractmethod
    def append_words(self, source: Cursor, offsets: Sequence[int]) -> None:
        """Appends each word's even bytes and then its odd ones to the strip."""

    @abstractmethod
    def append_bytes(self, source: Cursor, offsets: Sequence[int], room: int) -> None:
        """Appends these bytes to the strip, and moves on by `room` values."""

    def write(self) -> None:
        unit, source = self.unit, self.source
        with self.code.repeat(self.units, "window"):
            if unit.by_pairs or len(unit.words) > _MOST_WRITTEN_WORDS:
                self._runs()
            else:
                self.append_words(source, unit.words)
            if not unit.by_pairs:
                self.append_bytes(source, unit.loose_bytes, unit.values - 4 * len(unit.words))
            source.restart_at(unit.step)

    def _runs(self) -> None:
        if not (runs := self.unit.even_runs):
            for start in self.unit.starts:
                self._run(self.source.register + start)
            return
        run = self.code.copy(self.source.register)
        with self.code.repeat(runs.size, "run"):
            self._run(self.code.copy(run))
            run += runs.step

    def _run(self, start: Register) -> None:
        unit, source = self.unit, Cursor(start, self.WORD_REACH)
        size, count = (2, ceil_div(unit.length, 2)) if unit.by_pairs else (4, unit.run_words)
        for part in self.code.in_rounds(count, _UNROLLED, "word"):
            if unit.by_pairs:
                self.append_bytes(source, range(size * part), size * part)
            else:
                self.append_words(source, range(0, size * part, size))
            if part == _UNROLLED:
                source.restart_at(size * part)
