"""What the kernels share: a block's constants for `requantize`, and the code that reads them."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.targets.armv6m.requantize import RESCALE_EXACTLY, Scaling, requantize, scaling
from helia_aot.targets.portable.products.product import Product
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.products.writer import ProductWriter

_RECORD_BYTES = 12  # Of a channel's quick words, and of its exact ones.


class EstimatedProduct(Product):
    @cached_property
    def _scaling(self) -> Scaling | None:
        requantization = self.filters.requantization
        return scaling(requantization) if requantization else None

    @cached_property
    def values(self) -> dict[str, Any]:
        found = self._scaling
        return {"form": found and found.clamp, "exactly": found and RESCALE_EXACTLY}

    def biases(self, channels: slice) -> np.ndarray:
        return self.filters.bias[channels] + (
            self._scaling.offsets[channels] if self._scaling else 0
        )

    def constants(self, channels: slice) -> list[np.ndarray]:
        found = self._scaling
        return [found.quick[channels], found.exact[channels]] if found else []


class EstimatedWriter(ProductWriter):
    WORD_REACH = 124

    @property
    def scaling_bytes(self) -> int:
        return 2 * _RECORD_BYTES * self.width if self.values["form"] else 0

    def next_words(self, offset: int, count: int) -> list[Register]:
        """Of the block. New registers are given out in rising order, as LDM needs them."""
        code, weights = self.code, self.weights
        weights.move_to(offset)
        weights.position += 4 * count
        words = [code.new() for _ in range(count)]
        code.emit(f"ldm +{weights.register}!, {{{', '.join(f'={word}' for word in words)}}}")
        return words

    def requantized(self, sums: Iterable[Register]) -> Iterator[tuple[int, int, Register]]:
        for channel, value in enumerate(sums):
            if clamp := self.values["form"]:
                offset = self.weights_at(self.tile.steps) + _RECORD_BYTES * channel
                quick, routine = self.next_words(offset, 3), self.values["exactly"]
                value = requantize(self.code, clamp, value, quick, self._find_exact, routine)
            yield 0, channel, value

    def _find_exact(self) -> Register:
        return self.weights.register + _RECORD_BYTES * (self.width - 1)
