"""Writes a routine once for every Thumb core, with as many registers as it likes.

    code = DspCode("copy")
    source, target = code.argument(0), code.argument(1)
    with code.repeat(10, "byte"):
        code.store(INT8, code.load(INT8, source) + 1, target)
        source += 1
        target += 1
    body = code.finish()

`a + b` makes a new value, and `a += b` changes `a`. Any operation may change the flags.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Self

from helia_aot.air.enums import DType
from helia_aot.targets.thumb.listing import OPPOSITES, Listing

HALFWORD = DType.FLOAT16  # Sixteen bits that load with no sign.
BYTE = range(256)  # Every core adds, moves and compares these as immediates.
EACH_BYTE = 0x01010101  # Times a byte, it fills a word with that byte.


@dataclass(frozen=True, eq=False)
class Register:
    """A 32-bit integer. `>>` keeps the sign."""

    code: "Code"
    name: str

    def __str__(self) -> str:
        return self.name

    def __add__(self, other: "Value") -> "Register":
        return self.code.operate("add", self, other)

    def __sub__(self, other: "Value") -> "Register":
        return self.code.operate("sub", self, other)

    def __mul__(self, other: "Value") -> "Register":
        return self.code.copy(self) if other == 1 else self.code.operate("mul", self, other)

    def __and__(self, other: "Value") -> "Register":
        return self.code.operate("and", self, other)

    def __or__(self, other: "Value") -> "Register":
        return self.code.operate("orr", self, other)

    def __xor__(self, other: "Value") -> "Register":
        return self.code.operate("eor", self, other)

    def __lshift__(self, other: "Value") -> "Register":
        return self.code.operate("lsl", self, other) if other else self.code.copy(self)

    def __rshift__(self, other: "Value") -> "Register":
        return self.code.operate("asr", self, other)

    def __neg__(self) -> "Register":
        return self.code.compute("rsbs", self, "#0")

    def __iadd__(self, other: "Value") -> Self:
        if other != 0:
            self.code.operate("add", self, other, into=self)
        return self

    def __isub__(self, other: "Value") -> Self:
        self.code.operate("sub", self, other, into=self)
        return self

    def unsigned_shift(self, bits: "Value") -> "Register":
        return self.code.operate("lsr", self, bits)

    def set(self, value: "Value") -> None:
        self.code.assign(self, value)


Value = Register | int


class Code(Listing):
    HAS_SIMD: ClassVar[bool]  # The DSP extension, and unaligned words.

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._hoisted: dict[tuple[int, int], Register] = {}  # By outermost loop and number.

    # Values

    def new(self) -> Register:
        return Register(self, f"%r{next(self._numbers)}")

    def compute(self, mnemonic: str, *operands: object) -> Register:
        """The result of an instruction that only writes its first operand."""
        result = self.new()
        self.emit(f"{mnemonic} ={result}, {', '.join(map(str, operands))}")
        return result

    def argument(self, index: int) -> Register:
        """One of the routine's arguments. Ask for it before writing any instruction."""
        arrival = self.new()
        self._arguments[arrival.name] = f"r{index}"
        return self.copy(arrival)

    def copy(self, value: Value) -> Register:
        result = self.new()
        self.assign(result, value)
        return result

    def assign(self, target: Register, value: Value) -> None:
        if isinstance(value, Register):
            self.emit(f"mov ={target}, {value}")
        else:
            self.emit(self._constant(target, value & 0xFFFFFFFF))

    def held(self, value: Value) -> Register:
        """A register to read `value` from. A number is made before the loops that use it."""
        if isinstance(value, Register):
            return value
        if not self._loops:
            return self.copy(value)
        if (key := (self._loops[0], value)) not in self._hoisted:
            self._hoisted[key] = self.new()
            self._emit_before_loops(self._constant(self._hoisted[key], value & 0xFFFFFFFF))
        return self._hoisted[key]

    def _comparand(self, value: Value) -> str:
        return f"#{value}" if isinstance(value, int) and value in BYTE else str(self.held(value))

    @staticmethod
    def width(dtype: DType) -> str:
        """The end of the mnemonic that loads or stores one."""
        return {1: "b", 2: "h", 4: ""}[dtype.size]

    def word(self, base: Register, offset: int = 0) -> Register:
        return self.load(DType.INT32, base, offset)

    def load_next(self, dtype: DType, base: Register, count: int, step: int = 0) -> list[Register]:
        """Values that are `step` bytes apart, or else adjacent. It leaves `base` after them."""
        step = step or dtype.size
        values = [self.load(dtype, base, index * step) for index in range(count)]
        base += count * step
        return values

    def store_next(
        self, dtype: DType, values: Sequence[Register], base: Register, step: int = 0
    ) -> None:
        step = step or dtype.size
        for index, value in enumerate(values):
            self.store(dtype, value, base, index * step)
        base += len(values) * step

    # Control

    def jump_if(self, a: Register, condition: str, b: Value, label: str) -> None:
        self.emit(f"cmp {a}, {self._comparand(b)}")
        self.jump(label, condition)

    @contextmanager
    def when(self, a: Register, condition: str, b: Value) -> Iterator[None]:
        skip = self.label("skip")
        self.jump_if(a, OPPOSITES[condition], b, skip)
        yield
        self.place(skip)

    @contextmanager
    def repeat(self, times: Value, purpose: str = "step") -> Iterator[None]:
        """Runs the body `times` times, which must be at least 1."""
        if times == 1:
            yield
            return
        left = self.copy(times)
        with self.loop(purpose) as again:
            yield
            self.emit(f"subs +{left}, #1")
            self.jump(again, "ne")

    @contextmanager
    def consume(self, left: Register, step: int, purpose: str = "step") -> Iterator[None]:
        """Runs for as long as `step` can be taken from `left`, which keeps the remainder."""
        done = self.label("done")
        self.emit(f"subs +{left}, #{step}")
        self.jump(done, "lo")
        with self.loop(purpose) as again:
            yield
            self.emit(f"subs +{left}, #{step}")
            self.jump(again, "hs")
        self.place(done)
        left += step

    def in_rounds(self, count: int, size: int, purpose: str) -> Iterator[int]:
        """Gives `size` inside a loop over the whole rounds, and then any that are left over."""
        if count >= size:
            with self.repeat(count // size, purpose):
                yield size
        if count % size:
            yield count % size

    def in_widths(self, left: Register, widths: Sequence[int], purpose: str) -> Iterator[int]:
        """Gives each width in turn, inside a loop that consumes that many at a time."""
        for width in dict.fromkeys(widths):
            with self.consume(left, width, purpose):
                yield width

    # What each core does its own way

    @abstractmethod
    def _constant(self, target: Register, bits: int) -> str: ...

    @abstractmethod
    def operate(self, name: str, a: Register, b: Value, into: Register | None = None) -> Register:
        """`name` is a mnemonic without its `s`. It is cheapest if `a` is not needed afterwards."""

    @abstractmethod
    def load(self, dtype: DType, base: Register, offset: Value = 0) -> Register: ...

    @abstractmethod
    def store(self, dtype: DType, value: Register, base: Register, offset: Value = 0) -> None: ...

    @abstractmethod
    def multiply_add(
        self, a: Register, b: Register, addend: Register, into: Register | None = None
    ) -> Register: ...

    @abstractmethod
    def set_if(self, target: Register, condition: str, value: Value) -> None:
        """Sets `target` to `value` if it compares so with it: "lt" leaves the larger."""

    @abstractmethod
    def saturate(self, value: Register, dtype: DType, shift: int = 0) -> Register:
        """Shifts right, and clamps to the type's range."""

    @abstractmethod
    def leading_zeros(self, value: Register) -> Register:
        """Counts the leading zeros of a value that is not 0."""

    @abstractmethod
    def high_multiply(self, a: Register, b: Register) -> Register:
        """`doubling_high_multiply`, unless both are the lowest int32."""

    @abstractmethod
    def upper_product(self, word: Register, half: Register) -> Register:
        """(word * half) >> 16, where `half` fits an int16."""

    @abstractmethod
    def split_multiplier(self, multiplier: Register, bits: int) -> list[Register]:
        """Prepares one that is at least 2^30, for values whose magnitudes have so many bits."""

    @abstractmethod
    def split_multiply(self, value: Register, parts: list[Register], bits: int) -> Register:
        """`high_multiply` by such a multiplier, less 1 if the value is negative."""

    # Arithmetic that is the same on every core

    def clamp(self, value: Register, low: Value, high: Value) -> Register:
        result = self.copy(value)
        self.set_if(result, "lt", low)
        self.set_if(result, "gt", high)
        return result

    def limit(self, value: Register, dtype: DType, low: Value, high: Value) -> Register:
        """As `clamp`, for bounds within a type's range."""
        if (low, high) == dtype.limits:
            return value if dtype.size == 4 else self.saturate(value, dtype)
        return self.clamp(value, low, high)

    def rounding_shift(self, value: Register, bits: Value, addend: Value = 0) -> Register:
        """Shifts right by at least one bit, with ties going up, and adds `addend`."""
        held = self.held(addend)
        result = value >> bits  # The last bit shifted out stays in the carry flag.
        self.emit(f"adcs +{result}, {held}")
        return result
