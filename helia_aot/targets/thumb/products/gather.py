"""The loops that copy units of int8 input into a strip."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from helia_aot.aot.operators import KernelHelper
from helia_aot.targets.portable.products.descriptors import GATHER_PARAMETERS
from helia_aot.targets.portable.products.geometry import Unit
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.routine import Record, Values

GATHER_PAIRS = KernelHelper("gather_pairs", parameters=GATHER_PARAMETERS)
_MOST_WRITTEN_WORDS = 16  # Beyond this, a unit's words are copied by loops.


class GatherWriter(ABC):
    WORDS_AT_ONCE: ClassVar[int]

    def __init__(self, code: Code, first: Record, values: Values) -> None:
        self.code = code
        self.unit: Unit = values["unit"]
        self.source, self.strip, self.units = first.pointer, code.argument(1), code.argument(2)

    @classmethod
    def run(cls, code: Code, first: Record, values: Values) -> None:
        cls(code, first, values).write()

    @abstractmethod
    def append_words(self, base: Register, offsets: Sequence[int]) -> None:
        """Appends the words at these offsets to the strip, in the order of the unit's sources."""

    @abstractmethod
    def append_bytes(self, offsets: Sequence[int], room: int) -> None:
        """Appends these bytes of the unit, and moves on by `room` values."""

    def write(self) -> None:
        unit = self.unit
        with self.code.repeat(self.units):
            if len(unit.words) <= _MOST_WRITTEN_WORDS:
                self._words(self.source, unit.words)
            else:
                self._runs()
            self.append_bytes(unit.loose_bytes, unit.values - 4 * len(unit.words))
            self.source += unit.step

    def _words(self, base: Register, offsets: Sequence[int]) -> None:
        for first in range(0, len(offsets), self.WORDS_AT_ONCE):
            self.append_words(base, offsets[first : first + self.WORDS_AT_ONCE])

    def _runs(self) -> None:
        starts = self.unit.starts
        pitches = {*np.diff(starts).tolist()}
        if len(pitches) != 1:
            for start in starts:
                self._run(self.source + start)
            return
        run = self.code.copy(self.source)
        with self.code.repeat(len(starts)):
            self._run(self.code.copy(run))
            run += pitches.pop()

    def _run(self, base: Register) -> None:
        size = _MOST_WRITTEN_WORDS // 2
        rounds, rest = divmod(self.unit.run_words, size)
        if rounds:
            with self.code.repeat(rounds):
                self._words(base, range(0, 4 * size, 4))
                base += 4 * size
        self._words(base, range(0, 4 * rest, 4))
