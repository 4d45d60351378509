"""Rounded lines in 16-bit lanes: eight channels at a time, with their constants in registers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.aot.operators.elementwise.channel_lines import INPUTS, ChannelLines, LinesOptions
from helia_aot.aot.operators.elementwise.line_fit import FRACTION_BITS, ONE, Line
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.helium.reach import BYTE_REACH

LANES = 8
_SCALARS = ("r8", "r9", "r10", "r11", "r12")
_LINES = KernelHelper("lane_lines", headers=("fixed_point",)).taking(
    input="const int8_t *",
    output="int8_t *",
    vectors="const int16_t *: For each group of channels, the constants that differ among them.",
    rows="uint32_t",
    channels="int32_t",
    scalars=f"int32_t[{len(_SCALARS)}]",
)
_ADD_BELOW = "vpst; vaddt.i16"  # In the lanes whose input is below the split.
_TAKE_SCALARS = (_ADD_BELOW, "vadd.i16", "vmul.i16", "vqrdmulh.s16", "vcmp.s16")
_LONGEST_RAGGED = 24  # Bytes in a joined row that may run past the end of the tensors.


@dataclass(frozen=True)
class Step:
    """target = source `operation` operand. A fused multiply-add also has a scalar `addend`."""

    operation: str
    target: str
    source: str
    operand: Any  # A register; or, until registers are given out, a constant for each channel.
    addend: Any = None
    streamed: int | None = None  # The vector that is first loaded into `operand`.


class LaneLines(ChannelLines):
    @property
    def _joined_row(self) -> int:
        """The bytes of some rows that fill whole vectors, or else of some that divide the rest."""
        size, channels = self.node.output.size, self.node.output.shape[-1]
        whole = math.lcm(channels, LANES)
        return whole if whole <= min(_LONGEST_RAGGED, size) else math.gcd(size, whole)

    def output_slack(self) -> int:
        return -self.node.output.size % self._joined_row

    def call(self) -> KernelCall:
        output, channels = self.node.output, self._joined_row
        rows = ceil_div(output.size, channels)
        steps, result = _program(self.node.options)
        steps, scalars, vectors, held = _with_registers(steps, int(result[1:]) + 1)
        groups = align_up(channels, LANES)
        stored = np.array([np.resize(vector, groups) for vector in vectors], np.int16)
        stored = stored.reshape(len(vectors), groups // LANES, LANES).swapaxes(0, 1)
        helper = _LINES.specialised(
            "s8",
            steps=steps,
            result=result,
            saturates=_leaves_int8(self.node.options),
            held=held,
            vectors=len(vectors),
            scalars=_SCALARS[: len(scalars)],
            partial=channels % LANES != 0,
            stride=channels if channels <= BYTE_REACH else None,
        )
        fields = {"input": self.node.input(), "output": output, "vectors": stored}
        sizes = {"rows": rows, "channels": channels, "scalars": scalars or [0]}
        return KernelCall(helper, fields | sizes)


def _program(options: LinesOptions) -> tuple[list[Step], str]:
    """From an input in q0, and the register that holds the result."""
    sides, wanted = options.sides, options.unclamped(INPUTS)
    is_below = Step("vcmp.s16", "lt", "q0", np.array([options.split]))
    if (offsets := _offsets(sides[0], sides[-1])) is not None:
        steps, result = _changing_registers([*_side(sides[-1], "q0", offsets)])
    else:
        steps, result = [*_side(sides[0], "q1"), *_side(sides[1], "q0")], "q2"
        is_larger = (np.maximum(*map(_in_16_bits, sides)) == wanted).all()
        steps.append(Step("vmax.s16" if is_larger else "vpsel", result, "q1", "q0"))
    if any(step.operation in (_ADD_BELOW, "vpsel") for step in steps):
        steps.insert(0, is_below)
    clamps = zip(
        ("vmax.s16", "vmin.s16"), (options.low, options.high), options.binding_clamps(), strict=True
    )
    steps += [Step(name, result, result, bound) for name, bound, binds in clamps if binds]
    return steps, result


def _offsets(below: tuple[Line, ...], above: tuple[Line, ...]) -> list[np.ndarray] | None:
    """If the sides are parallel, what the lower one adds before each slope and at the end."""
    if len(below) != len(above):
        return None
    offsets, carried = [], np.zeros(1, int)
    for line, other in zip(below, above, strict=True):
        if (line.stretch != other.stretch).any() or (line.slope != other.slope).any():
            return None
        offsets.append(line.before - other.before + carried * line.stretch)
        carried = line.after - other.after
    return [*offsets, carried]


def _changing_registers(steps: list[Step]) -> tuple[list[Step], str]:
    """Going from q0 to q1 half way lets the next row start before this one has ended."""
    turns = (n for n, s in enumerate(steps) if s.addend is None and s.operation != _ADD_BELOW)
    turn = min(turns, key=lambda index: abs(index - len(steps) // 2), default=None)
    if turn is None:
        return steps, "q0"
    later = [replace(step, target="q1", source="q1") for step in steps[turn + 1 :]]
    return [*steps[:turn], replace(steps[turn], target="q1"), *later], "q1"


def _leaves_int8(options: LinesOptions) -> bool:
    """Whether a result can, on a side that has no clamp."""
    results, (has_low, has_high) = options.unclamped(INPUTS), options.binding_clamps()
    low, high = DType.INT8.limits
    return bool((results.min() < low and not has_low) or (results.max() > high and not has_high))


def _side(
    lines: tuple[Line, ...], target: str, offsets: Sequence[np.ndarray] = ()
) -> Iterator[Step]:
    """Sums wrap, so one line's `after` joins the next one's `before`."""
    below = {n: [Step(_ADD_BELOW, target, target, o)] for n, o in enumerate(offsets) if o.any()}
    source, carried = "q0", np.zeros(1, int)
    for index, line in enumerate(lines):
        before, is_stretched = line.before + carried * line.stretch, (line.stretch != 1).any()
        if is_stretched and source == target and not np.ptp(before):
            yield Step("vmlas.s16", target, source, line.stretch, before)
        elif is_stretched:
            yield Step("vmul.i16", target, source, line.stretch)
            yield Step("vadd.i16", target, target, before)
        else:
            yield Step("vadd.i16", target, source, before)
        yield from below.get(index, ())
        source, carried = target, line.after
        if line is lines[-1] and not np.ptp(carried) and len(lines) not in below:
            yield Step("vqrdmlash.s16", target, target, line.slope, carried)  # This sum saturates.
            return
        yield Step("vqrdmulh.s16", target, target, line.slope)
    yield Step("vadd.i16", target, target, carried)
    yield from below.get(len(lines), ())


def _in_16_bits(lines: tuple[Line, ...]) -> np.ndarray:
    """What the steps make of every input, even of those on the other side, where they may wrap."""
    values = INPUTS
    for line in lines:
        wrapped = (values * line.stretch + line.before).astype(np.int16).astype(np.int64)
        values = ((wrapped * line.slope + ONE // 2) >> FRACTION_BITS) + line.after
    return np.where(np.abs(values) < ONE, values, ONE)


def _with_registers(
    steps: list[Step], first_free: int
) -> tuple[list[Step], list[int], list[np.ndarray], list[str]]:
    """Also the scalars, the vectors, and the registers that hold the first of those."""
    scalars: list[int] = []
    vectors: list[np.ndarray] = []

    def scalar(values: np.ndarray) -> str:
        scalars.append(int(values[0]))
        return _SCALARS[len(scalars) - 1]

    steps = [s if s.addend is None else replace(s, addend=scalar(s.addend)) for s in steps]
    for index, step in enumerate(steps):
        if isinstance(step.operand, np.ndarray):
            fits = step.operation in _TAKE_SCALARS and len(scalars) < len(_SCALARS)
            if fits and not np.ptp(step.operand):
                steps[index] = replace(step, operand=scalar(step.operand))
            else:
                steps[index] = replace(step, operand=None, streamed=len(vectors))
                vectors.append(step.operand)
    free = [f"q{n}" for n in range(first_free, 8)]
    held = free[: len(vectors)] if len(vectors) <= len(free) else free[:-1]
    for index, step in enumerate(steps):
        if step.streamed is not None and step.streamed < len(held):
            steps[index] = replace(step, operand=held[step.streamed], streamed=None)
        elif step.streamed is not None:
            steps[index] = replace(step, operand=free[-1])
    return steps, scalars, vectors, held
