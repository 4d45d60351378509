"""`Code` for Thumb-2 with the DSP extension."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from helia_aot.air.enums import DType
from helia_aot.targets.thumb.code import BYTE, Code, Register, Value

_LONGEST_OFFSET = 4095  # Of a load or a store, and the largest immediate of any addition.
_LONGEST_STEP = 255  # Of a load or a store that moves its pointer, or that reaches backwards.
_REGISTER_ARGUMENTS = 4
_FRAME = "FRAME_BYTES"  # Stands for all that the routine puts on the stack, until that is known.


class DspCode(Code):
    REGISTERS = (*(f"r{number}" for number in range(8)), "r12", "lr", "r8", "r9", "r10", "r11")
    HAS_SIMD = True

    def argument(self, index: int) -> Register:
        if index < _REGISTER_ARGUMENTS:
            return super().argument(index)
        return self.compute("ldr", f"[sp, #{_FRAME} + {4 * (index - _REGISTER_ARGUMENTS)}]")

    def new_float(self) -> str:
        return f"%s{next(self._numbers)}"

    @contextmanager
    def when_clear(self, value: Register, mask: int) -> Iterator[None]:
        skip = self.label("skip")
        self.emit(f"tst {value}, {self.held(mask)}")
        self.jump(skip, "ne")
        yield
        self.place(skip)

    def _finished_lines(self) -> list[str]:
        lines, used, stack_bytes = self._allocated()
        saved = "".join(f"r{number}, " for number in range(4, 12) if f"r{number}" in used)
        floats = [number for number in range(16, 32) if f"s{number}" in used]
        enter, leave = [f"push {{{saved}lr}}"], [f"pop {{{saved}pc}}"]
        if floats:
            enter.append(f"vpush {{s16-s{floats[-1] | 1}}}")
            leave.append(f"vpop {{s16-s{floats[-1] | 1}}}")
        if stack_bytes:
            enter.append(f"sub sp, #{stack_bytes}")
            leave.append(f"add sp, #{stack_bytes}")
        words = saved.count(",") + 1 + ((floats[-1] | 1) - 15 if floats else 0)
        lines = [text.replace(_FRAME, str(4 * words + stack_bytes)) for text in lines]
        # A branch to a wide instruction that straddles two words takes a cycle more.
        aligned = (f".p2align 2; {text}" if _starts_loop(text) else text for text in lines)
        return [*enter, *aligned, *leave[::-1]]

    def _constant(self, target: Register, bits: int) -> str:
        if bits in BYTE:
            return f"movs ={target}, #{bits}"
        if bits ^ 0xFFFFFFFF in BYTE:
            return f"mvn ={target}, #{bits ^ 0xFFFFFFFF}"
        high = f"; movt ={target}, #{bits >> 16:#x}" if bits >> 16 else ""
        return f"movw ={target}, #{bits & 0xFFFF:#x}{high}"

    def operate(self, name: str, a: Register, b: Value, into: Register | None = None) -> Register:
        result = into or self.new()
        if isinstance(b, int) and name in ("add", "sub") and abs(b) <= _LONGEST_OFFSET:
            name = "add" if (b >= 0) == (name == "add") else "sub"
            text = f"{name}{'s' if abs(b) in BYTE else 'w'} ={result}, {a}, #{abs(b)}"
            self.emit(text if b else f"mov ={result}, {a}")
        elif name == "mul":
            self.emit(f"mul ={result}, {a}, {self.held(b)}")
        else:
            self.emit(f"{name}s ={result}, {a}, {self._comparand(b)}")
        return result

    def _address(self, base: Register, offset: Value) -> str:
        if isinstance(offset, int) and -_LONGEST_STEP <= offset <= _LONGEST_OFFSET:
            return f"[{base}, #{offset}]"
        return f"[{base}, {self.held(offset)}]"

    def _load(self, dtype: DType) -> str:
        return f"ldr{'s' if dtype in (DType.INT8, DType.INT16) else ''}{self.width(dtype)}"

    def load(self, dtype: DType, base: Register, offset: Value = 0) -> Register:
        return self.compute(self._load(dtype), self._address(base, offset))

    def store(self, dtype: DType, value: Register, base: Register, offset: Value = 0) -> None:
        self.emit(f"str{self.width(dtype)} {value}, {self._address(base, offset)}")

    def load_next(self, dtype: DType, base: Register, count: int, step: int = 0) -> list[Register]:
        """The last load moves the pointer, if it can."""
        step = step or dtype.size
        if not 0 < count * step <= _LONGEST_STEP:
            return super().load_next(dtype, base, count, step)
        later = [self.load(dtype, base, index * step) for index in range(1, count)]
        first = self.new()
        self.emit(f"{self._load(dtype)} ={first}, [+{base}], #{count * step}")
        return [first, *later]

    def store_next(
        self, dtype: DType, values: Sequence[Register], base: Register, step: int = 0
    ) -> None:
        step = step or dtype.size
        if step > _LONGEST_STEP:
            super().store_next(dtype, values, base, step)
            return
        for value in values:
            self.emit(f"str{self.width(dtype)} {value}, [+{base}], #{step}")

    def multiply_add(
        self, a: Register, b: Register, addend: Register, into: Register | None = None
    ) -> Register:
        result = into or self.new()
        self.emit(f"mla ={result}, {a}, {b}, {addend}")
        return result

    def set_if(self, target: Register, condition: str, value: Value) -> None:
        other = self._comparand(value)
        self.emit(f"cmp {target}, {other}; it {condition}; mov{condition} +{target}, {other}")

    def saturate(self, value: Register, dtype: DType, shift: int = 0) -> Register:
        operands = f"#{8 * dtype.size}", value, *([f"asr #{shift}"] if shift else [])
        return self.compute("usat" if dtype is DType.UINT8 else "ssat", *operands)

    def leading_zeros(self, value: Register) -> Register:
        return self.compute("clz", value)

    def high_multiply(self, a: Register, b: Register) -> Register:
        low, high = self.new(), self.new()
        self.emit(f"smull ={low}, ={high}, {a}, {b}")
        self.emit(f"adds +{high}, {high}")
        self.emit(f"lsrs +{low}, #31")  # The rounding bit goes to the carry flag.
        self.emit(f"adcs +{high}, {low}")
        return high

    def upper_product(self, word: Register, half: Register) -> Register:
        return self.compute("smulwb", word, half)

    def split_multiplier(self, multiplier: Register, bits: int) -> list[Register]:
        """Doubled, it reads as 2^32 too little. So the value itself is added to the product."""
        return [multiplier << 1]

    def split_multiply(self, value: Register, parts: list[Register], bits: int) -> Register:
        addend = self.compute("add", value, value, "asr #31")
        return self.compute("smmlar", value, parts[0], addend)


def _starts_loop(text: str) -> bool:
    return text.endswith(":") and text.rpartition("_")[2].startswith("loop")
