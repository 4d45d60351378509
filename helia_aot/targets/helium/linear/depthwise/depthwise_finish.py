"""The registers in which a depthwise layer requantises a group of 8 channels, pixel after pixel.

The sums need three, which leaves five for the constants of the even and the odd channels. Where
there are six, the two halves may have the same factors. If not, one bias is loaded for each pixel.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.requantize import Operand, RequantizeForm, Scaling
from helia_aot.targets.helium.reach import BYTE_REACH, HALFWORD_REACH, VECTOR_BYTES

_HELD = ("q7", "q6", "q5", "q4", "q3")


@dataclass(frozen=True)
class Pixel:
    even: str  # The register of these channels' sums.
    odd: str
    result: str
    operands: tuple[dict[str, Operand], ...]  # For each half.
    by_halfwords: bool = False  # Each half is narrowed alone, so that its store can step further.


@dataclass(frozen=True)
class PixelFinish:
    form: RequantizeForm
    shares_factors: bool

    LEAST_SLOTS: ClassVar[int] = 9

    @classmethod
    def of(cls, scaling: Scaling) -> "PixelFinish":
        factors = scaling.constants.get("factor")
        return cls(
            scaling.form, factors is not None and np.array_equal(factors[::2], factors[1::2])
        )

    @property
    def is_roomy(self) -> bool:
        """Whether the sums have a fourth register."""
        return 2 * len(self.form.constants) < len(_HELD)

    @property
    def reach(self) -> int:
        """The longest step that a store can take by itself."""
        return BYTE_REACH if self.form.looks_up or self.form.saturates else HALFWORD_REACH

    @cached_property
    def held(self) -> dict[int, str]:
        """Registers, by the offset of their constants. The even biases may have none."""
        if "left" in self.form.constants:
            return {}
        offsets = [
            *range(0, self.form.group_bytes - VECTOR_BYTES * self.shares_factors, VECTOR_BYTES)
        ]
        return dict(zip(reversed(offsets), _HELD, strict=False))

    def operands(self, spare: str) -> tuple[dict[str, Operand], ...]:
        if not self.held:
            return tuple(self.form.operands(_HELD))

        def operand(offset: int) -> Operand:
            register = self.held.get(min(offset, max(self.held)))
            return Operand(register or spare, offset, is_held=register is not None)

        places = [*enumerate(self.form.constants)]
        return tuple(
            {name: operand(VECTOR_BYTES * (2 * n + h)) for n, name in places} for h in (0, 1)
        )

    def pixels(self, count: int, step: int = 0) -> list[Pixel]:
        """For one turn of a loop, whose stores may each move their pointer by `step`.

        The result replaces the even sums, and stays until the next pixel is half done. A table or a
        clamp needs the odd sums' register until the end, so then three registers cannot take turns.
        """
        form, is_far = self.form, step > BYTE_REACH
        if self.is_roomy and count % 2 == 0:
            registers = [("q0", "q1", "q0"), ("q2", "q3", "q2")] * (count // 2)
        elif count == 1 or is_far or form.looks_up or (form.low, form.high) != (None, None):
            registers = [("q0", "q1", "q2")] * count
        else:
            evens = ["q0", "q2"] * (count // 2) + ["q1"] * (count % 2)
            odds = ({"q0", "q1", "q2"} - {evens[n], evens[n - 1]} for n in range(count))
            registers = [(even, odd, even) for even, (odd,) in zip(evens, odds, strict=True)]
        return [Pixel(even, odd, to, self.operands(odd), is_far) for even, odd, to in registers]

    def pair(self) -> list[Pixel]:
        """For two pixels whose sums are loaded together, into neighbouring registers."""
        return [Pixel(f"q{n}", f"q{n + 2}", f"q{n}", self.operands("")) for n in (0, 1)]

    @cached_property
    def slots(self) -> int:
        """For one pixel: two loads, the steps of each half, a join, a narrowing and a store."""
        form = self.form
        loads = sum(not one.is_held for half in self.operands("") for one in half.values())
        return 5 + loads + 2 * (len(form.constants) + form.fixes_ties) + costs.TABLE * form.looks_up
