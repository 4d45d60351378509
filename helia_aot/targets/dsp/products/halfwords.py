"""What the kernels share: two weights in a halfword, and the way from sums to results.

A halfword that holds 256 b + a serves as it is loaded, and SXTB16 then leaves a alone. That is one
instruction less than widening both weights. But b's sum comes out 256 times too large, so a layer
whose sums could then overflow keeps plain bytes.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.targets.dsp.requantize import requantize, scaling
from helia_aot.targets.portable.products.product import Product
from helia_aot.targets.portable.scaling import MOST_GAIN, Method, Scaling, reach
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.products.writer import ProductWriter, Sums

GAIN = MOST_GAIN
DATA_REGISTERS = 12  # All but the pointers to the windows and to the weights.


class HalfwordProduct(Product):
    VALUE_BYTES = 1

    @abstractmethod
    def gains(self) -> np.ndarray:
        """Of each channel's sum, if weights share halfwords."""

    @cached_property
    def shares_halfwords(self) -> bool:
        filters = self.filters
        largest = reach(filters.requantization) if filters.requantization else filters.reach
        return bool((largest << self.gains() < 2**31).all() and (filters.rows > -128).all())

    @cached_property
    def _scaling(self) -> Scaling | None:
        requantization = self.filters.requantization
        return (
            scaling(requantization, self.gains() * self.shares_halfwords)
            if requantization
            else None
        )

    @cached_property
    def values(self) -> dict[str, Any]:
        return {"form": self._scaling and self._scaling.form, "shared": self.shares_halfwords}

    def biases(self, channels: slice) -> np.ndarray:
        return self.filters.bias[channels] + (
            self._scaling.offsets[channels] if self._scaling else 0
        )

    def constants(self, channels: slice) -> list[np.ndarray]:
        return [self._scaling.constants[channels]] if self._scaling else []


class HalfwordWriter(ProductWriter):
    @abstractmethod
    def gain(self, channel: int) -> int: ...

    @property
    def scaling_bytes(self) -> int:
        return 4 * self.width * self.values["form"].words if self.values["form"] else 0

    def start(self, pixels: int) -> Sums:
        """The pixels share registers until the first step."""
        biases = [self.weights.word(4 * channel) for channel in range(self.width)]
        return [[*biases] for _ in range(pixels)]

    def accumulate(
        self, sums: Sums, channel: int, values: list[Register], weights: Register
    ) -> None:
        for pixel, value in enumerate(values):
            addend = sums[pixel][channel]
            if pixel < len(sums) - 1 and addend is sums[-1][channel]:
                sums[pixel][channel] = self.code.compute("smlad", value, weights, addend)
            else:
                self.code.emit(f"smlad ={addend}, {value}, {weights}, {addend}")

    def results(self, sums: Sums) -> list[tuple[int, int, Register]]:
        code, form, channels = self.code, self.values["form"], range(self.width)
        if not form:
            return [
                (0, c, sums[0][c] >> self.gain(c) if self.gain(c) else sums[0][c]) for c in channels
            ]
        spare = DATA_REGISTERS - len(sums) * self.width - (form.method is not Method.LINE)
        found = []
        together = max(1, spare // form.words)
        for first in channels[::together]:
            constants = {c: self._constants(c) for c in channels[first : first + together]}
            found += [
                (pixel, c, requantize(code, form, each[c], constants[c], self.gain(c)))
                for c in constants
                for pixel, each in enumerate(sums)
            ]
        return found

    def _constants(self, channel: int) -> list[Register]:
        words = self.values["form"].words
        first = self.weights_at(self.tile.steps) + 4 * words * channel
        return [self.weights.word(first + 4 * word) for word in range(words)]
