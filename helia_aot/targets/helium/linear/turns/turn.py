"""From a turn's products, and what goes between them, to the code of its loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.turns.order import Product, Sum
from helia_aot.targets.helium.linear.turns.pointers import Access, Line, addressed
from helia_aot.targets.helium.linear.turns.registers import vector_registers
from helia_aot.targets.helium.reach import BYTE_REACH, INSTRUCTION_BYTES, VECTOR_BYTES, WORD_REACH
from helia_aot.targets.helium.scheduling.long_loops import LongLoop, long_loop

INPUT, WEIGHTS = "r1", "r5"
SUMS = ("r0", "r2", "r4", "r6", "r8", "r10")  # A dot product goes to an even register.
MOST_PRODUCTS = 480  # In a turn, which then has about as much code as `le` reaches back over.


@dataclass(frozen=True)
class Turn:
    instructions: tuple[str, ...]  # In an order that is right, but slow.
    starts: tuple[tuple[str, int], ...]  # What to add to each pointer before the loop.

    @classmethod
    def of(cls, lines: Sequence[Line], steps: Mapping[str, int]) -> "Turn":
        instructions, starts = addressed(lines, {INPUT: 0, **steps})
        return cls(tuple(instructions), tuple(starts.items()))

    def cycles(self, turns: int) -> int:
        """An estimate for the whole loop, without the work of scheduling it."""
        multiplies = sum(one.startswith(("vmladav", "vqdmulh")) for one in self.instructions)
        each = max(2 * multiplies, len(self.instructions)) + costs.TURN_SEAM
        return costs.TURNS_START + turns * each

    @cached_property
    def loop(self) -> LongLoop:
        return long_loop(self.instructions)

    @property
    def flash(self) -> int:
        return INSTRUCTION_BYTES * len(self.instructions) + costs.TURN_SEAM_CODE


def product_lines(
    products: Sequence[Product],
    sums: Mapping[Sum, str],
    is_aligned: bool,
    spare_vectors: int = 0,
    channels: int = 1,
    from_zero: bool = True,
) -> list[list[Line]]:
    """Each product after its loads, which leave the last few vector registers alone.

    The weights are [vector][channel][16]. Sums that are not `from_zero` must be set first.
    """
    load, reach = ("vldrw.u32", WORD_REACH) if is_aligned else ("vldrb.u8", BYTE_REACH)
    operands = [
        ((INPUT, one.source), (WEIGHTS, VECTOR_BYTES * (one.vector * channels + one.channel)))
        for one in products
    ]
    registers = vector_registers(operands, [f"q{n}" for n in range(8 - spare_vectors)])
    started, found = set(), []
    for product, (source, weights), (x, w) in zip(products, operands, registers, strict=True):
        lines: list[Line] = []
        if w.is_new:
            lines.append(Access(f"vldrw.u32 {w.register}", *weights, WORD_REACH))
        if x.is_new:
            lines.append(Access(f"{load} {x.register}", *source, reach))
        adds = "a" if product.sum in started or not from_zero else ""
        started.add(product.sum)
        lines.append(f"vmladav{adds}.s8 {sums[product.sum]}, {x.register}, {w.register}")
        found.append(lines)
    return found
