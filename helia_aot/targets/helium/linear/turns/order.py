"""The order of a turn's dot products, which decides how many loads and sums they need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

Sum = tuple[int, int]  # Its pixel and channel.


class Product(NamedTuple):
    pixel: int
    channel: int
    vector: int  # Of the window, and so of the channel's weights.
    source: int  # The offset of its input.

    @property
    def sum(self) -> Sum:
        return self.pixel, self.channel


class Tap(NamedTuple):
    """A vector of a window. Those that lie whole steps between pixels apart are a *family*.

    Neighbouring pixels then read the same input, each through another of the family's vectors.
    """

    family: int
    ahead: int  # The pixel so many further on reads this input through the family's first vector.


def taps_of(offsets: Sequence[int], pixel_step: int) -> list[Tap]:
    """For each of a window's vectors, whose offsets rise."""
    taps: dict[int, Tap] = {}
    families = 0
    for offset in offsets:
        if before := taps.get(offset - pixel_step):
            taps[offset] = Tap(before.family, before.ahead + 1)
        else:
            taps[offset], families = Tap(families, 0), families + 1
    return [*taps.values()]


@dataclass(frozen=True)
class Order:
    """Goes along the pixels in *rounds*, each of which takes a few steps in every family."""

    steps: int
    by_input: bool = False  # A step is one input and all that use it, rather than one pixel.
    # Each family is a little ahead of the last, so that sums end one by one. Otherwise every
    # second round goes backwards, and starts with the weights that are still in registers.
    is_staggered: bool = False
    lead: int = 1  # Families that a round's first pixel takes before its second starts.

    def sorted(self, products: Iterable[Product], taps: Sequence[Tap]) -> list[Product]:
        families = 1 + max(tap.family for tap in taps)

        def rank(product: Product) -> tuple[int, ...]:
            family, ahead = taps[product.vector]
            step = product.pixel + ahead * self.by_input
            if self.is_staggered:
                step += (families - 1 - family) * self.steps // families
            round_ = step // self.steps
            goes_back = round_ % 2 and not self.is_staggered
            place = families - 1 - family if goes_back else family
            return round_, max(place, self.lead - 1), product.pixel + ahead, place, *product.sum

        return sorted(products, key=rank)
