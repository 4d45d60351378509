"""`Code` for Armv6-M, which computes in eight registers and has no 64-bit product."""

import re
from collections.abc import Sequence
from itertools import accumulate

from helia_aot.air.enums import DType
from helia_aot.targets.thumb.code import BYTE, Code, Register, Value
from helia_aot.targets.thumb.listing import OPPOSITES

_SPARES = ("r12", "lr", "r8", "r9", "r10", "r11")
_MOST_STACK_STEP = 508
OFFSETS = 32  # A load or a store reaches this many elements.
_CONDITIONAL_REACH, _PLAIN_REACH = 250, 2040  # Of branches, in bytes.
_BRANCH = re.compile(r"b(\w\w)? (\.L\w+)$")
_MULTIPLIER_BITS = 31
_MOST_SPLIT_BITS = 23  # A larger value needs five products, and `high_multiply` is then faster.


class Armv6mCode(Code):
    REGISTERS = tuple(f"r{number}" for number in range(8))
    HAS_SIMD = False
    _spares: tuple[str, ...] = _SPARES

    def take_spares(self, number: int) -> list[str]:
        """High registers that the caller names itself. A branch beyond 2 KB overwrites lr."""
        order = sorted(self._spares, key=lambda name: name == "lr")
        self._spares = tuple(name for name in self._spares if name not in order[:number])
        return order[:number]

    def _finished_lines(self) -> list[str]:
        lines, used, stack_bytes = self._allocated(self._spares)
        if sum(map(_most_bytes, lines)) > _PLAIN_REACH:  # The longest branches overwrite lr.
            lines, used, stack_bytes = self._allocated([r for r in self._spares if r != "lr"])
        assert all(map(_lists_registers_in_order, lines))
        high = [f"r{number}" for number in range(8, 12) if f"r{number}" in used]
        through = [f"r{4 + index}" for index in range(len(high))]
        low = "".join(f"{r}, " for r in self.REGISTERS[4:] if r in used or r in through)
        enter, leave = [f"push {{{low}lr}}"], [f"pop {{{low}pc}}"]
        for saved, carrier in zip(high, through, strict=True):
            enter.append(f"mov {carrier}, {saved}")
            leave.append(f"mov {saved}, {carrier}")
        if high:
            enter.append(f"push {{{', '.join(through)}}}")
            leave.append(f"pop {{{', '.join(through)}}}")
        for done in range(0, stack_bytes, _MOST_STACK_STEP):
            enter.append(f"sub sp, #{min(stack_bytes - done, _MOST_STACK_STEP)}")
            leave.append(f"add sp, #{min(stack_bytes - done, _MOST_STACK_STEP)}")
        return [*enter, *_with_branches_in_reach(lines), *leave[::-1]]

    def _constant(self, target: Register, bits: int) -> str:
        """Builds a number a byte at a time, since a literal pool may be out of reach."""
        steps = min(_built(bits), [*_built(bits ^ 0xFFFFFFFF), "mvns {0}, {0}"], key=len)
        return "; ".join(steps).format(f"={target}")

    def operate(self, name: str, a: Register, b: Value, into: Register | None = None) -> Register:
        result = into or self.new()
        if isinstance(b, int) and name in ("lsl", "lsr", "asr") and b:
            self.emit(f"{name}s ={result}, {a}, #{b}")
            return result
        if isinstance(b, int) and name in ("add", "sub"):
            name, b = "add" if (b >= 0) == (name == "add") else "sub", abs(b)
        operand = self._comparand(b) if name in ("add", "sub") else self.held(b)
        if name in ("add", "sub") and result is not a and b not in range(8, 256):
            self.emit(f"{name}s ={result}, {a}, {operand}")
            return result
        if result is not a:
            result.set(a)
        if name == "add" and b not in BYTE:
            self.emit(f"add +{result}, {operand}")  # This form reaches the spare registers.
        else:
            self.emit(f"{name}s +{result}, {operand}")
        return result

    def _address(self, dtype: DType, base: Register, offset: Value) -> str:
        if offset in range(0, OFFSETS * dtype.size, dtype.size):
            return f"[{base}, #{offset}]"
        return f"[{base}, {self.held(offset)}]"

    def load(self, dtype: DType, base: Register, offset: Value = 0) -> Register:
        width, address = self.width(dtype), self._address(dtype, base, offset)
        if dtype not in (DType.INT8, DType.INT16):
            return self.compute(f"ldr{width}", address)
        if "#" not in address:  # A signed load takes its offset only from a register.
            return self.compute(f"ldrs{width}", address)
        return self.compute(f"sxt{width}", self.compute(f"ldr{width}", address))

    def store(self, dtype: DType, value: Register, base: Register, offset: Value = 0) -> None:
        self.emit(f"str{self.width(dtype)} {value}, {self._address(dtype, base, offset)}")

    def load_next(self, dtype: DType, base: Register, count: int, step: int = 0) -> list[Register]:
        if (count, dtype.size, step or 4) != (1, 4, 4):
            return super().load_next(dtype, base, count, step)
        value = self.new()
        self.emit(f"ldm +{base}!, {{={value}}}")
        return [value]

    def store_next(
        self, dtype: DType, values: Sequence[Register], base: Register, step: int = 0
    ) -> None:
        if (dtype.size, step or 4) != (4, 4):
            super().store_next(dtype, values, base, step)
            return
        for value in values:
            self.emit(f"stm +{base}!, {{{value}}}")

    def multiply_add(
        self, a: Register, b: Register, addend: Register, into: Register | None = None
    ) -> Register:
        product = a * b
        if into is addend:
            return self.operate("add", addend, product, into)
        product += addend
        if into:
            into.set(product)
        return into or product

    def set_if(self, target: Register, condition: str, value: Value) -> None:
        with self.when(target, condition, value):
            target.set(value if value in BYTE else self.held(value))

    def saturate(self, value: Register, dtype: DType, shift: int = 0) -> Register:
        value, sign = value >> shift if shift else value, "u" if dtype is DType.UINT8 else "s"
        narrow = self.compute(f"{sign}xt{self.width(dtype)}", value)
        with self.when(narrow, "ne", value):
            below = value >> 31
            if dtype is DType.UINT8:
                narrow.set(self.compute("uxtb", self.compute("mvns", below)))
            else:
                narrow.set(self.copy(dtype.limits[1]) ^ below)
        return narrow

    def leading_zeros(self, value: Register) -> Register:
        rest, zeros = self.copy(value), self.copy(-1)
        with self.loop("bit") as again:
            zeros += 1
            self.emit(f"adds +{rest}, {rest}")
            self.jump(again, "lo")
        return zeros

    def high_multiply(self, a: Register, b: Register) -> Register:
        a_low, b_low = self.compute("uxth", a), self.compute("uxth", b)
        a_high, b_high = a >> 16, b >> 16
        middle = (a_low * b_low).unsigned_shift(16) + b_low * a_high
        other_middle = a_low * b_high + self.compute("uxth", middle)
        return self.rounding_shift(other_middle, 15, (a_high * b_high + (middle >> 16)) << 1)

    def upper_product(self, word: Register, half: Register) -> Register:
        return ((self.compute("uxth", word) * half) >> 16) + (word >> 16) * half

    def split_multiplier(self, multiplier: Register, bits: int) -> list[Register]:
        """Cuts it into pieces, lowest first, so short that no product with a value overflows."""
        if bits > _MOST_SPLIT_BITS:
            return [multiplier]
        piece = _MULTIPLIER_BITS - bits
        *starts, last = range(0, _MULTIPLIER_BITS, piece)
        lower = [(multiplier << 32 - piece - start).unsigned_shift(32 - piece) for start in starts]
        return [*lower, multiplier >> last]

    def split_multiply(self, value: Register, parts: list[Register], bits: int) -> Register:
        if bits > _MOST_SPLIT_BITS:
            product = self.high_multiply(value, parts[0])
            return product + (product >> 31)
        piece, total = _MULTIPLIER_BITS - bits, parts[0] * value
        for part in parts[1:]:
            total = (total >> piece) + part * value
        return self.rounding_shift(total, _MULTIPLIER_BITS - piece * (len(parts) - 1), value >> 31)


def _built(bits: int) -> list[str]:
    if bits in BYTE:
        return [f"movs {{0}}, #{bits}"]
    if bits & 0xFF:
        return [*_built(bits & ~0xFF), f"adds {{0}}, #{bits & 0xFF}"]
    zeros = (bits & -bits).bit_length() - 1
    return [*_built(bits >> zeros), f"lsls {{0}}, {{0}}, #{zeros}"]


def _lists_registers_in_order(line: str) -> bool:
    """LDM and STM fill their registers from the lowest, however the list is written."""
    registers = re.findall(r"r\d", line.partition("{")[2]) if line[:3] in ("ldm", "stm") else []
    return registers == sorted(registers)


def _most_bytes(line: str) -> int:
    return 0 if line.endswith(":") else 6 if _BRANCH.match(line) else 2 * (1 + line.count(";"))


def _with_branches_in_reach(lines: list[str]) -> list[str]:
    addresses = [*accumulate(map(_most_bytes, lines))]
    places = dict(zip(lines, addresses, strict=True))

    def reaching(line: str, address: int) -> str:
        if not (branch := _BRANCH.match(line)):
            return line
        condition, label = branch.groups()
        distance = abs(places[f"{label}:"] - address)
        if condition and distance <= _CONDITIONAL_REACH:
            return line
        jump = f"{'b' if distance <= _PLAIN_REACH else 'bl'} {label}"
        return f"b{OPPOSITES[condition]} .Lnear%=; {jump}; .Lnear%=:" if condition else jump

    return [*map(reaching, lines, addresses)]
