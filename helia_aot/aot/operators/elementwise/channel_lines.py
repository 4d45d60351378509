"""A function from int8 to int8 that differs by channel: a PRELU or a batch norm, however spelt.

On each side of the input's zero point, such a function is one rounded line, or two in a row.
A batch norm's sides are parallel: they differ only because its MUL rounds away from zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.aot.operators.base import Overlap
from helia_aot.aot.operators.elementwise.base import Elementwise
from helia_aot.aot.operators.elementwise.byte_table import every_byte
from helia_aot.aot.operators.elementwise.line_fit import ONE, Line, Points, fit_parallel_lines
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper

INPUTS = every_byte(DType.INT8).astype(np.int64)[:, None]
_LINES = KernelHelper("channel_lines").taking(
    input="const int8_t *",
    output="int8_t *",
    records="const int32_t *: For each channel: each line's gain and bias, then low and high.",
    rows="uint32_t",
    channels="uint32_t",
    split="int32_t",
)


@dataclass(frozen=True)
class LinesOptions:
    sides: tuple[
        tuple[Line, ...], ...
    ]  # For every input; or for those below `split`, and the rest.
    split: int
    low: np.ndarray  # For each channel.
    high: np.ndarray

    def unclamped(self, x: np.ndarray) -> np.ndarray:
        results = [reduce(lambda y, line: line(y), side, x) for side in self.sides]
        return np.where(x < self.split, results[0], results[-1])

    def binding_clamps(self) -> tuple[bool, bool]:
        """Whether `low` and `high` do more than saturating to int8 would."""
        saturated = self.unclamped(INPUTS).clip(*DType.INT8.limits)
        return bool((saturated < self.low).any()), bool((saturated > self.high).any())


class ChannelLines(Elementwise):
    """It goes down the rows once for each channel, so it runs exactly in place or not at all."""

    TYPES = ("CHANNEL_LINES",)
    INPUT_TYPES = {0: (DType.INT8,)}
    table_source = None

    def compute(self, *values: np.ndarray) -> np.ndarray:
        options = self.node.options
        return options.unclamped(values[0].astype(np.int64)).clip(options.low, options.high)

    def overlap(self, input_index: int) -> Overlap:
        return Overlap(at_most=0, at_least=0)

    def call(self) -> KernelCall:
        options, output = self.node.options, self.node.output
        lines = [(line.gain, line.bias) for side in options.sides for line in side]
        fields = {
            "input": self.node.input(),
            "output": output,
            "records": np.vstack([*lines, options.low, options.high]).T.astype(np.int32),
            "rows": output.size // output.shape[-1],
            "channels": output.shape[-1],
            "split": options.split,
        }
        lengths = [*map(len, options.sides)]
        helper = _LINES.specialised("s8", sides=lengths, clamped=any(options.binding_clamps()))
        return KernelCall(helper, fields)


def fit_lines(table: np.ndarray, stages: Sequence[np.ndarray], split: int) -> LinesOptions | None:
    """Tables are [input, channel]. `stages` are those of the bytes on the way to `table`."""
    below = INPUTS[:, 0] < split
    halves = [half for half in (below, ~below) if half.any()]
    as_one, in_parallel, apart = [[below | ~below]], [halves], [[half] for half in halves]
    for groups in as_one, in_parallel, apart:
        for is_clamped in False, True:
            fits = [_fit_sides(table, stages, group, is_clamped) for group in groups]
            if all(fits):
                sides = tuple(side for fit in fits for side in fit)
                options = LinesOptions(sides, split, table.min(axis=0), table.max(axis=0))
                results = options.unclamped(INPUTS)
                assert (results.clip(options.low, options.high) == table).all()
                if np.abs(results).max() < ONE:
                    return options
    return None


def _fit_sides(
    table: np.ndarray, stages: Sequence[np.ndarray], sides: list[np.ndarray], is_clamped: bool
) -> list[tuple[Line, ...]]:
    """For each mask of inputs: parallel first lines, and any second line that they all share.

    Empty if no lines fit. Each channel may pass through a different stage.
    """

    def points(x: np.ndarray, y: np.ndarray, side: np.ndarray) -> Points:
        low, high = (y.min(), y.max()) if is_clamped else DType.INT8.limits
        return Points(tuple(x.tolist()), tuple(y[side].tolist()), int(low), int(high))

    def from_inputs(y: np.ndarray) -> list[Points]:
        return [points(INPUTS[side, 0], y, side) for side in sides]

    def fit_second(firsts: list[Line], wanted: np.ndarray) -> list[Line] | None:
        x = np.vstack([line(INPUTS[side]) for line, side in zip(firsts, sides, strict=True)])
        taken = np.any(sides, axis=0)
        return fit_parallel_lines([[points(*xy, taken)] for xy in zip(x.T, wanted.T, strict=True)])

    def leads_to(parts: list[Points], channel: int) -> bool:
        lines = fit_parallel_lines([parts])
        return bool(lines and fit_second(lines, table[:, [channel]]))

    if lines := fit_parallel_lines([*map(from_inputs, table.T)]):
        return [(line,) for line in lines]
    chosen = []
    for c in range(table.shape[1]):
        ways = (from_inputs(stage[:, c]) for stage in (*stages, table))
        if not (found := next((parts for parts in ways if leads_to(parts, c)), None)):
            return []
        chosen.append(found)
    firsts = fit_parallel_lines(chosen)
    second = firsts and fit_second(firsts, table)
    return [(first, *second) for first in firsts] if firsts and second else []
