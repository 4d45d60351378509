"""Turning int32 sums into int8, in the cheapest form that is exact for a layer's constants.

TFLite-Micro takes t = doubling_high_multiply(sum, M), and then rounds t / 2^s away from zero. The
plain form does the second step with a rounding multiply-add, which also adds the zero point. Its
factor is just above 2^-s, so that ties go away from zero. The fitted form needs only one multiply,
as `fitted_lines` explains, but suits only layers that clamp all that is below the zero point.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.fixed_point import INT32_MAX, wrap32
from helia_aot.targets.helium.linear.fitted_lines import fitted_lines
from helia_aot.targets.helium.reach import VECTOR_BYTES

GROUP = 8  # Channels that are requantised together.
LOOK_UP = "const int8_t *: A table that follows the requantising, if there is one."
_MOST_FACTOR_SHIFT = 11  # With more, the factor's excess would move results that are not ties.
_TABLE_MIDDLE = 128  # A table is indexed by the result plus this.


@dataclass(frozen=True)
class Operand:
    """The register that has a vector of constants."""

    register: str
    offset: int  # Of the vector, among a group's constants.
    is_held: bool  # Otherwise it must be loaded before each use.


@dataclass(frozen=True)
class RequantizeForm:
    """What the code depends on."""

    constants: tuple[str, ...]  # That each channel has: "bias", "left", "multiplier", "factor".
    fraction_bits: int | None  # None unless the form is fitted.
    fixes_ties: bool  # By a step of its own, for shifts that are too long for the factor to do so.
    saturates: bool  # Results may not fit 16 bits.
    low: int | None  # Clamps inside int8's range.
    high: int | None
    looks_up: bool  # The table then does the clamping.

    @property
    def is_fitted(self) -> bool:
        return self.fraction_bits is not None

    @property
    def is_lean(self) -> bool:
        """Whether its last multiply leaves nothing to do but to narrow the results."""
        steps = self.looks_up, self.fixes_ties, "left" in self.constants
        return not any(steps) and self.low is None and self.high is None

    @property
    def group_bytes(self) -> int:
        return 4 * GROUP * len(self.constants)

    def operands(self, registers: Sequence[str], vectors: int = 2) -> list[dict[str, Operand]]:
        """For each of a group's vectors. What cannot be held shares the last register."""
        if "left" in self.constants:  # This rare form needs that register for a step of its own.
            pitch = VECTOR_BYTES * vectors
            return [
                self.loaded_into(registers[-1], at, pitch) for at in range(0, pitch, VECTOR_BYTES)
            ]
        count = vectors * len(self.constants)
        held = count if count <= len(registers) else len(registers) - 1
        operands = [
            Operand(registers[min(n, held)], VECTOR_BYTES * n, n < held) for n in range(count)
        ]
        return [
            dict(zip(self.constants, operands[n::vectors], strict=True)) for n in range(vectors)
        ]

    def loaded_into(self, register: str, offset: int, pitch: int) -> dict[str, Operand]:
        """For one vector of sums, whose constants are `pitch` bytes apart. None is held."""
        places = enumerate(self.constants)
        return {name: Operand(register, offset + n * pitch, False) for n, name in places}


@dataclass(frozen=True)
class Scaling:
    """A layer's requantising, as its kernel takes it."""

    form: RequantizeForm
    constants: dict[str, np.ndarray]  # For each channel. "bias" is here even if the form omits it.
    fields: dict[str, Any]  # The descriptor's zero point, and any table.

    @property
    def bias(self) -> np.ndarray:
        """What each channel's sum must start from, unless the form adds it."""
        return self.constants["bias"]

    def grouped(self) -> np.ndarray:
        """int32 [group, word]. Narrowing interleaves lanes, so even channels come before odd."""
        values = np.array([self.constants[name] for name in self.form.constants])
        values = np.pad(values, ((0, 0), (0, -values.shape[1] % GROUP)), mode="edge")
        halves = values.reshape(len(values), -1, GROUP // 2, 2).transpose(1, 0, 3, 2)
        return halves.reshape(len(halves), -1)


def scaling_of(
    layer: Requantization, bias: np.ndarray, adds_bias: bool = False, may_fit: bool = True
) -> Scaling:
    """`bias` is the layer's own, folded. With `adds_bias`, the sums come without it.

    The fitted form needs all 32 bits of a bias, so a kernel with fewer turns `may_fit` off.
    """
    raised_by = _TABLE_MIDDLE if layer.table else 0
    fields: dict[str, Any] = {"zero_point": layer.zero_point + raised_by}
    if layer.table:
        results = np.arange(-128, 128).clip(layer.low, layer.high)
        fields["look_up"] = np.frombuffer(layer.table, np.int8)[results + _TABLE_MIDDLE]
    lines = fitted_lines(layer, raised_by) if may_fit else None
    fixes_ties = saturates = False
    if lines:
        constants = {"bias": bias + lines.offsets, "multiplier": lines.multipliers}
    else:
        has_ties = layer.low < layer.zero_point
        fixes_ties = has_ties and bool(layer.shifts.min() < -_MOST_FACTOR_SHIFT)
        constants = {"bias": bias, **_plain_constants(layer, has_ties, fixes_ties)}
        reach = np.maximum(-layer.least_sums, layer.most_sums) * (layer.multipliers / 2**31)
        saturates = bool(np.ldexp(reach, layer.shifts).max() > 2**15 - 2 * 2**8)
        saturates |= not layer.is_monotonic
    form = RequantizeForm(
        tuple(constants)[0 if adds_bias else 1 :],
        lines.fraction_bits if lines else None,
        fixes_ties,
        saturates,
        low=layer.low if layer.low > -128 and not layer.table else None,
        high=layer.high if layer.high < 127 and not layer.table else None,
        looks_up=layer.table is not None,
    )
    words = {name: wrap32(values).astype(np.int32) for name, values in constants.items()}
    return Scaling(form, words, fields)


def _plain_constants(layer: Requantization, has_ties: bool, fixes: bool) -> dict[str, np.ndarray]:
    """A left shift reads only its low byte, so its sign can say that ties need fixing."""
    right = np.maximum(-layer.shifts, 0)
    factors = np.minimum((1 << (31 - right)) + (has_ties and not fixes), INT32_MAX)
    constants = {"multiplier": layer.multipliers, "factor": factors}
    if layer.shifts.max() < (0 if fixes else 1):
        return constants
    return {"left": np.maximum(layer.shifts, 0) - (right > 0) * 2**31, **constants}
