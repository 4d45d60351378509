"""TFLite-Micro's quantised arithmetic, in the forms that kernels/scaled_map.*.j2 compute."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.curves.fixed_point_functions import leading_zeros, reciprocal
from helia_aot.aot.operators.elementwise.map_loop import map_call, map_routine
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.fixed_point import Gain, rescale, wrap32

SCALED_MAP = map_routine(
    "scaled_map",
    2,
    "fixed_point",
    offsets="int32_t[2]: Minus the inputs' zero points.",
    multiplier="int32_t: To the output's scale.",
    shift="int32_t",
    zero_point="int32_t",
    inner_multiplier="int32_t: A sum's second input, or the side of PRELU below zero.",
    inner_shift="int32_t",
    low="int32_t",
    high="int32_t",
)


@dataclass(frozen=True)
class Ends:
    """What comes before and after every form."""

    offsets: tuple[int, ...]  # Added to the inputs.
    zero_point: int
    low: int
    high: int

    @classmethod
    def of(
        cls, inputs: Sequence[Tensor], output: Tensor, limits: tuple[int, int] | None = None
    ) -> Self:
        offsets = tuple(-tensor.zero_point for tensor in inputs)
        return cls(offsets, output.zero_point, *(limits or output.dtype.limits))


@dataclass(frozen=True)
class Form:
    KIND: ClassVar[str]
    HEADERS: ClassVar[tuple[str, ...]] = ()

    ends: Ends
    gain: Gain

    def scaled(self, *centred: np.ndarray) -> np.ndarray:
        """The output before its zero point, from the inputs after theirs."""
        raise NotImplementedError

    def __call__(self, *values: np.ndarray) -> np.ndarray:
        ends = self.ends
        centred = (
            v.astype(np.int64) + offset for v, offset in zip(values, ends.offsets, strict=True)
        )
        return wrap32(self.scaled(*centred) + ends.zero_point).clip(ends.low, ends.high)

    def call(self, inputs: Sequence[Tensor], output: Tensor) -> KernelCall:
        """A form's own fields are built into its routine, but for a second gain."""
        variant = dict(vars(self))
        ends, gain = variant.pop("ends"), variant.pop("gain")
        fields = {**vars(ends), **gain._asdict()}
        if inner := variant.pop("inner", None):
            fields |= {"inner_multiplier": inner.multiplier, "inner_shift": inner.shift}
            variant["inner_down"] = inner.shift < 0
        return map_call(
            replace(SCALED_MAP, headers=SCALED_MAP.headers + self.HEADERS),
            inputs,
            output,
            fields,
            label=self.KIND,
            kind=self.KIND,
            down=self.gain.shift < 0,
            symmetric=not any((*ends.offsets, ends.zero_point)),
            clamped=(ends.low, ends.high) != output.dtype.limits or output.dtype is DType.UINT8,
            **variant,
        )


@dataclass(frozen=True)
class Rescaling(Form):
    KIND = "rescaling"

    bits: int = 0  # The input is shifted up first.

    def scaled(self, *centred: np.ndarray) -> np.ndarray:
        return self.gain(centred[0] << self.bits)


@dataclass(frozen=True)
class Sum(Form):
    """The first input has the larger scale, so its own gain is exactly a half."""

    KIND = "sum"

    inner: Gain
    bits: int
    combine: str  # "add", "sub" or "rsub"
    squared: bool = False

    @property
    def signs(self) -> tuple[int, int]:
        return {"add": (1, 1), "sub": (1, -1), "rsub": (-1, 1)}[self.combine]

    def scaled(self, *centred: np.ndarray) -> np.ndarray:
        first, second = ((centred[0] << self.bits) + 1) >> 1, self.inner(centred[1] << self.bits)
        total = self.signs[0] * first + self.signs[1] * second
        return self.gain(total * total if self.squared else total)


@dataclass(frozen=True)
class Product(Form):
    KIND = "product"

    def scaled(self, *centred: np.ndarray) -> np.ndarray:
        return self.gain(centred[0] * centred[1])


@dataclass(frozen=True)
class Quotient(Form):
    KIND = "quotient"
    HEADERS = ("fixed_point_functions", "quotient")

    def scaled(self, *centred: np.ndarray) -> np.ndarray:
        dividend, divisor = centred
        x, z = np.where(divisor < 0, -dividend, dividend), np.maximum(np.abs(divisor), 1)
        zeros, headroom = leading_zeros(z), leading_zeros(np.where(x < 0, ~x, x) * 2 + 1)
        ratio = rescale(x, reciprocal(z << (zeros - 1)), headroom)
        right = 31 - zeros + headroom - self.gain.shift
        result = np.where(right > 31, 0, rescale(ratio, self.gain.multiplier, -right.clip(0, 31)))
        return np.where(divisor == 0, np.sign(dividend) << 17, result)  # Beyond any output.


@dataclass(frozen=True)
class TwoSlopes(Form):
    """Below zero, the input is multiplied by the second input and takes the inner gain."""

    KIND = "two_slopes"

    inner: Gain
    negated: bool = False

    def scaled(self, *centred: np.ndarray) -> np.ndarray:
        x, alpha = centred
        return np.where(x >= 0, self.gain(x), self.inner(x * alpha) * (-1 if self.negated else 1))
