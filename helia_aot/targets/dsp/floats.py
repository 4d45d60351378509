"""FPU instructions on several values at once.

An instruction waits a cycle for the result of the one before it, and a load that follows a load
takes a cycle less. So each step is done to every *lane* before the next. A fused multiply-add takes
three cycles on the Cortex-M4, where a multiply and an add take two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from helia_aot.air.enums import DType
from helia_aot.c_text import float_bits
from helia_aot.targets.dsp.code import DspCode
from helia_aot.targets.thumb.code import Register

Lanes = Sequence[str]
LANES = 4
_LONGEST_OFFSET = 1020


@dataclass(frozen=True)
class Floats:
    code: DspCode

    def each(self, mnemonic: str, *operands: Sequence[object], into: Lanes = ()) -> list[str]:
        """An operand with one lane serves every lane."""
        count = max(map(len, operands))
        results = [*into] or [self.code.new_float() for _ in range(count)]
        for lane, result in enumerate(results):
            sources = ", ".join(str(operand[lane % len(operand)]) for operand in operands)
            self.code.emit(f"{mnemonic}{'' if '.' in mnemonic else '.f32'} ={result}, {sources}")
        return results

    def from_bits(self, words: Sequence[Register]) -> list[str]:
        results = [self.code.new_float() for _ in words]
        for result, word in zip(results, words, strict=True):
            self.code.emit(f"vmov ={result}, {word}")
        return results

    def to_bits(self, lanes: Lanes) -> list[Register]:
        return [self.code.compute("vmov", lane) for lane in lanes]

    def from_integers(self, words: Sequence[Register]) -> list[str]:
        return self.each("vcvt.f32.s32", self.from_bits(words))

    def constant(self, value: float) -> list[str]:
        """Puts a number in a register. Call this outside the loop that uses it."""
        return self.from_bits([self.code.copy(float_bits(value))])

    def load(self, base: Register, count: int = 1, offset: int = 0) -> list[str]:
        if not 0 <= offset + 4 * (count - 1) <= _LONGEST_OFFSET:
            base, offset = base + offset, 0
        return self.each("vldr.32", [f"[{base}, #{offset + 4 * n}]" for n in range(count)])

    def store(self, lanes: Lanes, base: Register) -> None:
        for index, lane in enumerate(lanes):
            self.code.emit(f"vstr {lane}, [{base}, #{4 * index}]")

    def load_next(self, dtype: DType, base: Register, count: int) -> list[str]:
        """Integers are converted."""
        if dtype is not DType.FLOAT32:
            return self.from_integers(self.code.load_next(dtype, base, count))
        lanes = self.load(base, count)
        base += 4 * count
        return lanes

    def store_next(self, dtype: DType, values: Sequence[Any], base: Register) -> None:
        """Integers are in core registers."""
        if dtype is not DType.FLOAT32:
            self.code.store_next(dtype, values, base)
            return
        self.store(values, base)
        base += 4 * len(values)

    def set_if(self, targets: Lanes, condition: str, values: Lanes) -> Lanes:
        """As `Code.set_if`, with "mi" for less and "gt" for greater. Neither holds of a NaN."""
        for lane, target in enumerate(targets):
            value = values[lane % len(values)]
            self.code.emit(
                f"vcmp.f32 {target}, {value}; vmrs APSR_nzcv, fpscr; "
                f"it {condition}; vmov{condition}.f32 +{target}, {value}"
            )
        return targets

    def polynomial(self, coefficients: Sequence[Lanes], x: Lanes) -> list[str]:
        """Evaluates a polynomial that has no constant term. The highest power comes first."""
        result = self.each("vmul", x, coefficients[0])
        for coefficient in coefficients[1:]:
            result = self.each("vmul", self.each("vadd", result, coefficient), x)
        return result
