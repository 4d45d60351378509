"""What the kernels share: a block's constants for `requantize`, and the code that reads them."""

from collections.abc import Iterable, Iterator
from typing import Any

from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.targets.armv6m.code import OFFSETS
from helia_aot.targets.armv6m.requantize import RESCALE_EXACTLY, requantize, scaling
from helia_aot.targets.portable.products.product import Product
from helia_aot.targets.portable.scaling import Scaling
from helia_aot.targets.thumb.code import Register
from helia_aot.targets.thumb.products.steps import Cursor
from helia_aot.targets.thumb.products.writer import ProductWriter

_RECORD_BYTES = 12  # Of a channel's quick words, and of its exact ones.


class EstimatedProduct(Product):
    @property
    def values(self) -> dict[str, Any]:
        return {"exactly": RESCALE_EXACTLY} if self.filters.requantization else {}

    def finish(self, requantization: Requantization) -> Scaling:
        return scaling(requantization)


class EstimatedWriter(ProductWriter):
    WORD_REACH = 4 * (OFFSETS - 1)
    scaling_bytes = 2 * _RECORD_BYTES

    def load_multiple(self, cursor: Cursor, offset: int, count: int) -> list[Register]:
        """New registers are given out in rising order, as LDM needs them."""
        cursor.move_to(offset)
        cursor.position += 4 * count
        words = [self.code.new() for _ in range(count)]
        self.code.emit(f"ldm +{cursor.register}!, {{{', '.join(f'={word}' for word in words)}}}")
        return words

    def requantized(self, sums: Iterable[Register]) -> Iterator[tuple[int, int, Register]]:
        if not self.form:
            yield from ((0, channel, value) for channel, value in enumerate(sums))
            return
        (cursor, start), records = self.scaling(), 1 if self.is_uniform else self.width

        def find_exact() -> Register:
            return cursor.register + _RECORD_BYTES * (records - 1)

        for channel, value in enumerate(sums):
            quick = self.load_multiple(cursor, start + _RECORD_BYTES * (channel % records), 3)
            routine = self.values["exactly"]
            yield 0, channel, requantize(self.code, self.form, value, quick, find_exact, routine)
