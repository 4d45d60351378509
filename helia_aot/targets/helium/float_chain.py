"""Writes the loop of a float chain, with a logistic that takes twelve uses of the multiplier.

The logistic is k / d, where d = k (1 + e^-x). The exponent is converted to fixed point, which
also clamps it. Its integer part becomes a power of two, and its fraction the mantissa of a
number m from -4 to -2, of which a polynomial gives the rest. Subtracting the bits of d from a
constant gives 1.4356 / d, to within 1.5%. Each of two Newton steps squares both the error and
that factor, which so becomes k.
"""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.aot.operators import Address, Descriptor, KernelCall, KernelHelper
from helia_aot.aot.operators.elementwise.float_chain import GATES, INPUT, NUMBER, FloatChain, Step
from helia_aot.c_text import float_bits

_LANES = 4
_FRACTION_BITS, _MANTISSA_BITS = 25, 23  # So the exponent of two stays within 64 of 0.
_SEED = np.uint32(0x7F3504F3).view(np.float32)  # Its mantissa is that of the root of 2.
# k 2^(-m / 2 - 2), by least squares, with the highest power first.
_SERIES = (-0.00012451348, -5.157519e-05, -0.010250673, 0.057272747, -0.37559173, 1.0581946)
# Their last bits make tanh reach exactly 1.
_NEWTON_STEPS, _K = (2.8713205, 4.12178), 4.2472672
_IN_REGISTERS = (-1 / np.log(2), *_SERIES[1:], _K)  # r5 to r11.
_IN_VECTORS = (_SERIES[0], _SEED, *_NEWTON_STEPS)  # At r4, and then the chain's own numbers.
_POINTERS = ("r2", "r3", "r12", "r0")  # To the inputs.
_VECTORS, _FEWEST_VECTORS = 8, 6  # With fewer, the loop waits longer than saving two would take.
_VALUE = re.compile(r"\bv\d+")
_NAME = re.compile(rf"\b(?:v\d+|{'|'.join(_POINTERS)})\b")
_INSTRUCTIONS: dict[str, str] = {
    OpType.ADD: "vadd.f32",
    OpType.SUB: "vsub.f32",
    OpType.MUL: "vmul.f32",
    OpType.MINIMUM: "vminnm.f32",
    OpType.MAXIMUM: "vmaxnm.f32",
}
_CHAIN = KernelHelper("float_chain", headers=("float_math",))


class HeliumChain(FloatChain):
    def call(self) -> KernelCall:
        steps, output = self.node.options, self.node.output
        numbers = np.repeat([*_IN_VECTORS, *_numbers(steps)], _LANES)
        fields = {
            "constants": np.array([*_IN_REGISTERS, *numbers], np.float32),
            "count": output.size,
            "output": output,
            "inputs": [Address(self.inputs[n], 4 * at) for n, at in _middles(steps).items()],
        }
        return KernelCall(_routine(steps), fields)


def _numbers(steps: tuple[Step, ...]) -> list[float]:
    return [step.value for step in steps if step.kind == NUMBER]


def _middles(steps: tuple[Step, ...]) -> dict[int, int]:
    """Where each input's pointer starts, in elements. A load reaches as far back as forward."""
    starts = defaultdict(list)
    for step in steps:
        if step.kind == INPUT:
            starts[step.value].append(step.start)
    return {index: (min(found) + max(found)) // 2 for index, found in starts.items()}


@cache
def _descriptor(inputs: int) -> Descriptor:
    return Descriptor(
        f"float_chain_of_{inputs}",
        constants="const float *: For the assembly.",
        count="int32_t",
        output="float *",
        inputs=f"const float *[{inputs}]",
    )


@cache
def _routine(steps: tuple[Step, ...]) -> KernelHelper:
    middles = _middles(steps)
    steps = tuple(
        replace(step, start=step.start - middles[step.value]) if step.kind == INPUT else step
        for step in steps
    )
    vectors, vector = _allocated(_Work(steps, staggered=True).lines)
    if vectors > _VECTORS:
        vectors, vector = _allocated(_Work(steps, staggered=False).lines)
    gates = [step.kind.lower() for step in steps if step.kind in GATES]
    return replace(_CHAIN, descriptor=_descriptor(len(middles))).specialised(
        "_".join(gates),
        steps=steps,
        gates=len(gates),
        pointers=_POINTERS[: len(middles)],
        vectors=vectors,
        vector=vector,
    )


def _allocated(lines: list[str]) -> tuple[int, str]:
    """How many vector registers the lines take, and their text with those in place of values.

    A value takes the register that has been free longest, which lets more work be interleaved.
    """
    last_lines = {name: at for at, line in enumerate(lines) for name in _VALUE.findall(line)}
    vectors, homes = _FEWEST_VECTORS, dict[str, str]()
    free = [f"q{number}" for number in range(vectors)]
    for at, line in enumerate(lines):
        names = dict.fromkeys(_VALUE.findall(line))
        free += [homes[name] for name in names if last_lines[name] == at]
        for name in names.keys() - homes.keys():  # One at the most.
            if not free:
                free, vectors = [f"q{vectors}"], vectors + 1
            homes[name] = free.pop(0)
    return vectors, _VALUE.sub(lambda found: homes[found[0]], "\n".join(lines))


class _Work:
    """One vector's instructions, on values named v0 upwards.

    If `staggered`, each gate starts before the last one ends, which takes more registers.
    """

    def __init__(self, steps: tuple[Step, ...], staggered: bool) -> None:
        self._steps, self._staggered = steps, staggered
        self._uses = Counter(place for step in steps for place in step.operands)
        self._loads_left = Counter(
            steps[place].value for place in self._uses.elements() if steps[place].kind == INPUT
        )
        self._results: dict[int, str] = {}
        self._tail: int | None = None  # The line at which the last gate's final steps begin.
        self.lines: list[str] = []
        self._write("vstrw.32", self._value(len(steps) - 1), "[r1]", "#16")

    def _write(self, instruction: str, *operands: str) -> str:
        self.lines.append(f"{instruction} {', '.join(operands)}")
        return operands[0]

    def _new(self, instruction: str, *operands: str) -> str:
        return self._write(instruction, f"v{len(self.lines)}", *operands)

    def _constant(self, number: Any) -> str:
        place = [*_IN_VECTORS, *_numbers(self._steps)].index(number)
        return self._new("vldrw.u32", f"[r4, #{16 * place}]")

    def _load(self, step: Step) -> str:
        pointer = _POINTERS[step.value]
        self._loads_left[step.value] -= 1
        is_last = not self._loads_left[step.value]
        if is_last and not step.start:
            return self._new("vldrw.u32", f"[{pointer}]", "#16")
        value = self._new("vldrw.u32", f"[{pointer}, #{4 * step.start}]")
        if is_last:
            self._write("add", pointer, pointer, "#16")
        return value

    def _height(self, place: int) -> int:
        return 1 + max(map(self._height, self._steps[place].operands), default=0)

    def _values(self, *places: int) -> list[str]:
        """The deepest is worked out first, so that fewer wait in registers."""
        deepest_first = sorted(enumerate(places), key=lambda pair: -self._height(pair[1]))
        found = {index: self._value(place) for index, place in deepest_first}
        return [found[index] for index in sorted(found)]

    def _value(self, place: int) -> str:
        step = self._steps[place]
        if not step.operands:  # It is loaded for each use.
            return self._load(step) if step.kind == INPUT else self._constant(step.value)
        if place not in self._results:
            is_gate = step.kind in GATES
            self._results[place] = self._gate(step) if is_gate else self._arithmetic(step)
        return self._results[place]

    def _arithmetic(self, step: Step) -> str:
        if step.kind == OpType.ADD and all(self._uses[place] == 1 for place in step.operands):
            for term, product in step.operands, step.operands[::-1]:
                if self._steps[product].kind == OpType.MUL:
                    return self._write(
                        "vfma.f32", *self._values(term, *self._steps[product].operands)
                    )
        return self._new(_INSTRUCTIONS[step.kind], *self._values(*step.operands))

    def _gate(self, step: Step) -> str:
        """tanh(x) is 2 (logistic(2 x) - 1/2)."""
        new, write, is_tanh = self._new, self._write, step.kind == OpType.TANH
        exponent = new("vmul.f32", *self._values(*step.operands), "r5")
        exponent = new("vcvt.s32.f32", exponent, f"#{_FRACTION_BITS + is_tanh}")
        if self._staggered and self._tail:
            self.lines[self._tail :] = _last_line_early(self.lines[self._tail :])
        fraction = new("vshl.i32", exponent, f"#{32 - _FRACTION_BITS}")
        m = new("vmov.i32", f"#{float_bits(-2):#x}")
        write("vsri.32", m, fraction, f"#{32 - _MANTISSA_BITS}")
        power = new("vshr.s32", exponent, f"#{_FRACTION_BITS - _MANTISSA_BITS}")
        power = new("vsub.i32", power, m)
        d = self._constant(_SERIES[0])
        for coefficient in "r6", "r7", "r8", "r9", "r10":
            write("vfmas.f32", d, m, coefficient)
        write("vfmas.f32", d, power, "r11")
        guess = new("vsub.i32", self._constant(_SEED), d)
        factor = write("vfms.f32", self._constant(_NEWTON_STEPS[0]), d, guess)
        self._tail = len(self.lines)
        guess = new("vmul.f32", guess, factor)
        factor = write("vfms.f32", self._constant(_NEWTON_STEPS[1]), d, guess)
        if not is_tanh:
            return new("vmul.f32", guess, factor)
        half = write("vfma.f32", new("vmov.i32", f"#{float_bits(-0.5):#x}"), guess, factor)
        return new("vadd.f32", half, half)


def _last_line_early(lines: list[str]) -> list[str]:
    """The last line and all that it depends on, and then the others."""
    needed, early, late = set(_NAME.findall(lines[-1])), list[str](), list[str]()
    for line in reversed(lines):
        names = set(_NAME.findall(line))
        (early if names & needed else late).insert(0, line)
        needed |= names if names & needed else set()
    return early + late
