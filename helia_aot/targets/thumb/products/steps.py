"""The innermost loop of a routine for int8 products, and the pointers that it moves."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

from helia_aot.air.enums import DType
from helia_aot.targets.portable.products.tile import Tile
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.routine import Record, Values, Writer

Sums = list[list[Register]]  # [pixel][channel]


@dataclass
class Cursor:
    """A pointer that moves only when it must. Offsets count from where it started."""

    register: Register
    word_reach: int
    position: int = 0

    def move_to(self, offset: int) -> None:
        if offset != self.position:
            self.register += offset - self.position
            self.position = offset

    def displacement(self, offset: int, reach: int) -> int:
        """The offset for a load that reaches `reach` bytes ahead. The cursor moves if it must."""
        if not 0 <= offset - self.position <= reach:
            self.move_to(offset)
        return offset - self.position

    def word(self, offset: int) -> Register:
        return self.register.code.word(self.register, self.displacement(offset, self.word_reach))

    def byte(self, offset: int) -> Register:
        displacement = self.displacement(offset, self.word_reach // 4)
        return self.register.code.load(DType.INT8, self.register, displacement)

    def restart_at(self, offset: int) -> None:
        self.move_to(offset)
        self.position = 0


class StepWriter(Writer):
    WINDOW_STEP: ClassVar[int]  # Bytes of a window in each step.
    WORD_REACH: ClassVar[int] = 4095  # The largest offset in a load.

    def __init__(self, code: Code, job: Record, values: Values) -> None:
        super().__init__(code, job, values)
        self.tile: Tile = values["tile"]
        self.weights = Cursor(job["weights"], self.WORD_REACH)
        self.windows = Cursor(job["windows"], self.WORD_REACH)

    @property
    @abstractmethod
    def step_bytes(self) -> int:
        """The bytes of a block's weights that one step reads."""

    @abstractmethod
    def weights_at(self, step: int) -> int: ...

    @abstractmethod
    def start(self, pixels: int) -> Sums: ...

    @abstractmethod
    def step(self, sums: Sums, windows: list[int], weights: int) -> None:
        """Adds the products of the values and the weights at these offsets."""

    def end_round(self, sums: Sums) -> None:
        """Writes whatever must come last in each round of a loop."""

    def settle(self, sums: Sums) -> Sums:
        """Turns the sums, as the steps leave them, into one true sum for each channel."""
        return sums

    def visit(self, pixels: tuple[int, ...]) -> Sums:
        """The sums for the windows at these offsets."""
        sums, runs = self.start(len(pixels)), self.tile.runs
        with self._loop(sums, runs.size, runs.step, self.tile.steps):
            self._steps(sums, pixels, range(self.tile.first_steps))
            if rounds := self.tile.rounds:
                first, count = self.tile.first_steps, self.tile.unrolled
                with self._loop(sums, rounds, count * self.WINDOW_STEP, count):
                    self._steps(sums, pixels, range(first, first + count))
        return self.settle(sums)

    def _steps(self, sums: Sums, pixels: tuple[int, ...], steps: range) -> None:
        for step in steps:
            offsets = [pixel + step * self.WINDOW_STEP for pixel in pixels]
            self.step(sums, offsets, self.weights_at(step))

    @contextmanager
    def _loop(self, sums: Sums, rounds: int, window_bytes: int, steps: int) -> Iterator[None]:
        """The body is written for the first round."""
        if rounds == 1:
            yield
            return
        cursors, strides = (self.windows, self.weights), (window_bytes, steps * self.step_bytes)
        starts = [cursor.position for cursor in cursors]
        end = self.weights.register + rounds * strides[1]
        with self.code.loop("depth") as again:
            yield
            self.end_round(sums)
            for cursor, start, stride in zip(cursors, starts, strides, strict=True):
                cursor.move_to(start + stride)
                cursor.position = start + rounds * stride
            self.code.jump_if(self.weights.register, "ne", end, again)
