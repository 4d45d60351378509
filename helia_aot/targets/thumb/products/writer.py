"""The outer loops of a routine for int8 products: over blocks, sites and a pool's pixels."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from helia_aot.air.enums import DType
from helia_aot.targets.portable.products.product import Constants
from helia_aot.targets.thumb.code import Code, Register
from helia_aot.targets.thumb.products.steps import Cursor, StepWriter, Sums
from helia_aot.targets.thumb.routine import Record, Values


class ProductWriter(StepWriter):
    PIXELS: ClassVar[int] = 1

    def __init__(self, code: Code, job: Record, values: Values) -> None:
        super().__init__(code, job, values)
        self.form = values["form"]
        self.result_type = DType.INT8 if self.form else DType.INT32
        self.width = self.tile.width  # Of the block that is being written.
        self.is_uniform = values["constants"] == Constants.UNIFORM
        self._is_apart = values["constants"] != Constants.BETWEEN
        if self._is_apart:
            self._biases, self._scaling = job["biases"], job["scaling"]

    @property
    @abstractmethod
    def scaling_bytes(self) -> int:
        """The size of one channel's requantising constants."""

    @abstractmethod
    def results(self, sums: Sums) -> Iterable[tuple[int, int, Register]]:
        """Each with its pixel and channel. It is stored as soon as it is yielded."""

    def weights_at(self, step: int) -> int:
        return (0 if self._is_apart else 4 * self.width) + step * self.step_bytes

    def biases(self) -> Cursor:
        return self._next(self._biases, 4 * self.width) if self._is_apart else self.weights

    def scaling(self) -> tuple[Cursor, int]:
        """A cursor to the requantising constants, and the offset of the first channel's."""
        if not self._is_apart:
            return self.weights, self.weights_at(self.tile.all_steps)
        return self._next(
            self._scaling, 0 if self.is_uniform else self.width * self.scaling_bytes
        ), 0

    def _next(self, pointer: Register, size: int) -> Cursor:
        """Constants that lie apart serve a single site, so the pointer moves on at once."""
        cursor = Cursor(self.code.copy(pointer), self.WORD_REACH)
        if size:
            pointer.set(cursor.register + size)
        return cursor

    def write(self) -> None:
        code, tile = self.code, self.tile
        output = self.op["output"]
        if tile.site_step:
            sites = self.op["sites"]
            all_windows = sites * tile.site_step
            all_results = sites * self._site_bytes
        for self.width, count in tile.blocks:
            with code.repeat(count, "block"):
                if tile.site_step:
                    self._row_of_sites(output, output + all_results)
                    self.windows.register -= all_windows
                else:
                    self._site(output)
                    self.windows.restart_at(0)
                scaling_bytes = 0 if self._is_apart else self.width * self.scaling_bytes
                self.weights.restart_at(self.weights_at(tile.all_steps) + scaling_bytes)
                output += self.width * self.result_type.size

    @property
    def _site_bytes(self) -> int:
        return self.tile.results * self.tile.channels * self.result_type.size

    def _row_of_sites(self, first: Register, end: Register) -> None:
        code = self.code
        output = code.copy(first)
        with code.loop("site") as again:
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
                self._largest([largest, self._largest(self.visit(pixels))])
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
