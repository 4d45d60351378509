"""The loops that every Thumb routine for int8 products has: blocks, sites, visits and steps."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from helia_aot.air.enums import DType
from helia_aot.targets.portable.products.product import Tile
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.routine import Record, Values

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
        """For a load that reaches from 0 up to `reach` bytes ahead."""
        if not 0 <= offset - self.position <= reach:
            self.move_to(offset)
        return offset - self.position

    def word(self, offset: int) -> Register:
        return self.register.code.word(self.register, self.displacement(offset, self.word_reach))

    def restart_at(self, offset: int) -> None:
        self.move_to(offset)
        self.position = 0


class StepWriter(ABC):
    """The innermost loop, and the steps that come before it."""

    WINDOW_STEP: ClassVar[int]  # Bytes of a window in each step.
    WORD_REACH: ClassVar[int] = 4095  # The largest offset in a load.

    def __init__(self, code: Code, job: Record, values: Values) -> None:
        self.code, self.job, self.values = code, job, values
        self.tile: Tile = values["tile"]
        self.weights = Cursor(job["weights"], self.WORD_REACH)
        self.windows = Cursor(job["windows"], self.WORD_REACH)

    @classmethod
    def run(cls, code: Code, first: Record, values: Values) -> None:
        cls(code, first, values).write()

    @abstractmethod
    def write(self) -> None: ...

    @property
    @abstractmethod
    def step_bytes(self) -> int:
        """Of a block's weights."""

    @abstractmethod
    def weights_at(self, step: int) -> int: ...

    @abstractmethod
    def start(self, pixels: int) -> Sums: ...

    @abstractmethod
    def step(self, sums: Sums, windows: list[int], weights: int) -> None:
        """Adds the products of the values and the weights at these offsets."""

    def settle(self, sums: Sums) -> Sums:
        """From the form in which the steps leave them."""
        return sums

    def visit(self, pixels: tuple[int, ...]) -> Sums:
        """The sums for the windows at these offsets."""
        code, tile = self.code, self.tile
        sums = self.start(len(pixels))

        def write_steps(first: int, count: int) -> None:
            for step in range(first, first + count):
                offsets = [pixel + step * self.WINDOW_STEP for pixel in pixels]
                self.step(sums, offsets, self.weights_at(step))

        write_steps(0, tile.first_steps)
        if tile.rounds:
            cursors = self.windows, self.weights
            strides = tile.unrolled * self.WINDOW_STEP, tile.unrolled * self.step_bytes
            starts = [cursor.position for cursor in cursors]
            end = self.weights.register + tile.rounds * strides[1]
            with code.loop() as again:
                write_steps(tile.first_steps, tile.unrolled)
                for cursor, start, stride in zip(cursors, starts, strides, strict=True):
                    cursor.move_to(start + stride)
                    cursor.position = start + tile.rounds * stride
                code.jump_if(self.weights.register, "ne", end, again)
        return self.settle(sums)


class ProductWriter(StepWriter):
    """A block's words are its biases, its weights and then what requantises it."""

    PIXELS: ClassVar[int] = 1

    def __init__(self, code: Code, job: Record, values: Values) -> None:
        super().__init__(code, job, values)
        self.result_type = DType.INT32 if values["form"] is None else DType.INT8
        self.width = self.tile.width  # Of the block that is being written.

    @property
    @abstractmethod
    def scaling_bytes(self) -> int:
        """Of a block."""

    @abstractmethod
    def results(self, sums: Sums) -> Iterable[tuple[int, int, Register]]:
        """Each with its pixel and channel. It is stored as soon as it is yielded."""

    def weights_at(self, step: int) -> int:
        return 4 * self.width + step * self.step_bytes

    def write(self) -> None:
        code, tile = self.code, self.tile
        output = self.job["output"]
        if tile.site_step:
            sites = self.job["sites"]
            all_windows = sites * tile.site_step
            all_results = sites * self._site_bytes
        for self.width, count in tile.blocks:
            with code.repeat(count):
                if tile.site_step:
                    self._row_of_sites(output, output + all_results)
                    self.windows.register -= all_windows
                else:
                    self._site(output)
                    self.windows.restart_at(0)
                self.weights.restart_at(self.weights_at(tile.steps) + self.scaling_bytes)
                output += self.width * self.result_type.size

    @property
    def _site_bytes(self) -> int:
        return self.tile.results * self.tile.channels * self.result_type.size

    def _row_of_sites(self, first: Register, end: Register) -> None:
        code = self.code
        output = code.copy(first)
        with code.loop() as again:
            place = self._site(output)
            self.windows.restart_at(self.tile.site_step)
            self.weights.restart_at(0)
            place += self._site_bytes
            output.set(place)
            code.jump_if(place, "ne", end, again)

    def _site(self, output: Register) -> Register:
        """Gives a copy of `output` that is sure to be in a register."""
        code, tile = self.code, self.tile
        first, *others = tile.visits(self.PIXELS)
        sums = self.visit(first)
        if tile.pooled:
            largest = self._largest(sums)
            if others:  # Copies, since these may have to wait on the stack.
                largest = [*map(code.copy, largest)]
            for pixels in others:
                self._keep(self._largest(self.visit(pixels)), largest)
            sums = [largest]
        results = self.results(sums)
        place = code.copy(output)
        for pixel, channel, value in results:
            offset = (pixel * tile.channels + channel) * self.result_type.size
            code.store(self.result_type, value, place, offset)
        return place

    def _largest(self, sums: Sums) -> list[Register]:
        largest, *others = sums
        for pixel in others:
            for most, value in zip(largest, pixel, strict=True):
                self.code.set_if(most, "lt", value)
        return largest

    def _keep(self, values: list[Register], largest: list[Register]) -> None:
        earlier = [*map(self.code.copy, largest)]
        for kept, value in zip(largest, self._largest([values, earlier]), strict=True):
            kept.set(value)
