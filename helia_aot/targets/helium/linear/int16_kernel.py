"""Chooses the form of the kernel that multiplies in 16-bit lanes.

It serves int16x8 layers, and matrix products whose operands both have zero points. For each pixel,
a *pass* holds up to seven vectors of input and adds their products to every channel's sum in the
scratch. A last loop rescales the sums. With few channels, a *tile* instead keeps the sums of three
pixels and two channels in registers, over the whole window.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.base import Overlap
from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.linear.int16_layers import Rescaling
from helia_aot.aot.operators.linear.pixel_walk import WALK, PixelWalk
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.fixed_point import (
    INT32_MAX,
    activation_range,
)
from helia_aot.targets.helium.reach import HALFWORD_REACH

LANES = 8
MOST_HELD = 7  # The eighth register takes the weights.
TILE_PIXELS = 3
_SUM_LANES = 4
_MOST_IN_STEP = 4  # Vectors in one turn of a tile's loop.
_MOST_UNROLLED = 16  # Vectors in a window that a tile takes with no loop.
_MOST_TILED = 16  # Channels. With more, starting a pass costs little beside its products.
_MOST_REPEATED = 1 / 4  # Of a row's columns, by its last tile.

WEIGHTED_S16 = KernelHelper("weighted_s16", headers=("fixed_point",)).taking(
    walk=WALK,
    ctx=CTX.field("One pixel's sums."),
    first_sums="const int32_t *: Or NULL, for a single pass that starts from zero.",
    offsets="const int32_t *: Of each vector of input. NULL if input and weights are plain rows.",
    passes="int32_t",
    constants="const int32_t *: For rescaling.",
)


def _method(rescaling: Rescaling) -> str:
    """The top word of a product, shifted by at least one bit, rounds as the whole would."""
    if rescaling.rounds_twice:
        return "twice"
    fits = (rescaling.largest_sums + np.abs(rescaling.bias)).max() <= INT32_MAX
    return "once" if fits and rescaling.fixed_point[1].max() < -16 else "scalar"


def _form(rescaling: Rescaling) -> dict[str, Any]:
    low, high = activation_range(rescaling.activation, rescaling.output)
    return {
        "method": _method(rescaling),
        "shifts_left": bool(rescaling.rounds_twice and rescaling.fixed_point[1].max() >= 0),
        "type": rescaling.output.dtype.ctype,
        "size": rescaling.output.dtype.size,
        "zero_point": rescaling.output.zero_point,
        "low": low,
        "high": high,
    }


def _first_sums(rescaling: Rescaling) -> np.ndarray | None:
    """What the sums start from, if not from zero."""
    needed = _method(rescaling) != "scalar" and rescaling.bias.any()
    return rescaling.bias.astype(np.int32) if needed else None


def _constants(rescaling: Rescaling) -> np.ndarray:
    multipliers, shifts = rescaling.fixed_point
    if _method(rescaling) == "scalar":
        by_channel = [rescaling.bias, rescaling.bias >> 32, multipliers, -shifts - 1]
        return np.stack(by_channel, axis=1).astype(np.int32)
    rows = [multipliers << 16, shifts + 16]
    if rescaling.rounds_twice:
        rows = [multipliers, np.minimum(shifts, 0)]
        rows += [np.maximum(shifts, 0)] if _form(rescaling)["shifts_left"] else []
    padded = np.pad(rows, ((0, 0), (0, -len(shifts) % _SUM_LANES)))
    return padded.reshape(len(rows), -1, _SUM_LANES).swapaxes(0, 1).astype(np.int32)


@dataclass(frozen=True)
class Passes:
    """How a pixel's input and the weights are read."""

    count: int
    held: int
    weights: Tensor | np.ndarray
    offsets: np.ndarray | None = None  # Of each vector of input. Without them, the input is a row.
    row_depth: int = 0  # Of that row, and of each channel's row of weights.
    is_depthwise: bool = False
    is_tiled: bool = False  # A pass is then a turn of the tile's loop, and its offset leads on.

    @classmethod
    def over_runs(cls, starts: np.ndarray, runs: np.ndarray) -> "Passes":
        """For constant weights [channel, run, value], where each run of int16 has a start."""
        vectors = np.pad(runs, ((0, 0), (0, 0), (0, -runs.shape[2] % LANES)))
        offsets = np.add.outer(starts, 2 * np.arange(0, vectors.shape[2], LANES)).reshape(-1)
        # A pass costs about one vector more than it holds.
        held = min(range(1, MOST_HELD + 1), key=lambda n: ceil_div(len(offsets), n) * (n + 1))
        spare = -len(offsets) % held
        packed = np.pad(vectors.reshape(len(runs), -1), ((0, 0), (0, spare * LANES)))
        packed = packed.reshape(len(runs), -1, held * LANES).swapaxes(0, 1)
        return cls(len(packed), held, packed, np.pad(offsets, (0, spare)).astype(np.int32))

    @classmethod
    def over_tiles(cls, starts: np.ndarray, runs: np.ndarray) -> "Passes":
        """As `over_runs`. The weights become [pair of channels][pass][vector][2][8]."""
        vectors = np.pad(runs, ((0, len(runs) % 2), (0, 0), (0, -runs.shape[2] % LANES)))
        in_run = vectors.shape[2] // LANES
        held = max(n for n in range(1, _MOST_IN_STEP + 1) if in_run % n == 0)
        offsets = np.add.outer(starts, 2 * LANES * np.arange(0, in_run, held)).reshape(-1)
        packed = vectors.reshape(len(vectors) // 2, 2, -1, LANES).swapaxes(1, 2)
        steps = np.diff(offsets, append=offsets[0]).astype(np.int32)
        return cls(len(steps), held, packed, steps, is_tiled=True)

    @classmethod
    def over_taps(cls, starts: np.ndarray, taps: np.ndarray) -> "Passes":
        """For depthwise weights [tap, channel]: a pass is one tap of eight channels."""
        packed = np.pad(taps, ((0, 0), (0, -taps.shape[1] % LANES)))
        packed = packed.reshape(len(taps), -1, LANES).swapaxes(0, 1)
        return cls(len(taps), 1, packed, starts.astype(np.int32), is_depthwise=True)

    @classmethod
    def over_rows(cls, weights: Tensor) -> "Passes":
        """For weights that stay as they lie. No pass may run past the end of their rows."""
        depth = weights.shape[-1]
        vectors = ceil_div(depth, LANES)
        held = max(n for n in range(1, MOST_HELD + 1) if vectors % n == 0)
        return cls(vectors // held, held, weights, row_depth=depth)


def suits_tiles(walk: PixelWalk, rescaling: Rescaling) -> bool:
    """Each of a tile's loads must be within reach of its first."""
    columns = walk.columns[0].count
    gains = (
        len(rescaling.bias) <= _MOST_TILED and -columns % TILE_PIXELS <= _MOST_REPEATED * columns
    )
    reach = (TILE_PIXELS - 1) * walk.pixel_step + 2 * LANES * (_MOST_IN_STEP - 1)
    in_words = _method(rescaling) != "scalar" and not rescaling.has_wide_sums
    return gains and in_words and reach <= HALFWORD_REACH


@dataclass(frozen=True)
class Int16Product:
    walk: PixelWalk
    passes: Passes
    rescaling: Rescaling

    @property
    def pixels(self) -> int:
        return TILE_PIXELS if self.passes.is_tiled else 1

    @property
    def repeated(self) -> int:
        """Pixels by which a row's last tile steps back, so that it ends with the row."""
        return -self.walk.columns[0].count % self.pixels

    @property
    def tile_walk(self) -> PixelWalk:
        walk, pixels = self.walk, self.pixels
        columns = [replace(one, count=ceil_div(one.count, pixels)) for one in walk.columns]
        step, size = pixels * walk.pixel_step, pixels * walk.pixel_bytes
        return replace(walk, columns=columns, pixel_step=step, pixel_bytes=size)

    def overlap(self) -> Overlap:
        lead = self.walk.overlap().at_most or 0
        return Overlap(at_most=lead - self.repeated * self.walk.pixel_bytes)

    @property
    def scratch_bytes(self) -> int:
        channels = align_up(len(self.rescaling.bias), LANES)
        return (8 if self.rescaling.has_wide_sums else 4) * channels * self.pixels

    def call(self, source: Tensor, ctx: dict[str, Tensor | None]) -> KernelCall:
        passes, rescaling, channels = self.passes, self.rescaling, len(self.rescaling.bias)
        weights, first_sums = passes.weights, _first_sums(rescaling)
        if first_sums is None and (passes.count > 1 or passes.is_depthwise or passes.is_tiled):
            first_sums = np.zeros(channels * (1 + rescaling.has_wide_sums), np.int32)
        helper = WEIGHTED_S16.specialised(
            f"c{channels}",
            walk=self.tile_walk.form(),
            tile=self._tile() if passes.is_tiled else None,
            channels=channels,
            input=_operand(source.dtype, source.zero_point),
            weights=_operand(
                DType(str(weights.dtype)), weights.zero_point if isinstance(weights, Tensor) else 0
            ),
            held=passes.held,
            several=passes.count > 1,
            row_depth=passes.row_depth,
            depthwise=passes.is_depthwise,
            wide=rescaling.has_wide_sums,
            accumulates=first_sums is not None,
            finish=_form(rescaling),
        )
        fields = {
            "walk": self.tile_walk.fields(source, weights, rescaling.output),
            "ctx": ctx,
            "first_sums": first_sums,
            "offsets": passes.offsets,
            "passes": passes.count,
            "constants": _constants(rescaling),
        }
        return KernelCall(helper, fields)

    def _tile(self) -> dict[str, Any]:
        passes = self.passes
        is_short = passes.count * passes.held <= _MOST_UNROLLED
        return {
            "unrolled_steps": np.asarray(passes.offsets).tolist() if is_short else None,
            "pixels": self.pixels,
            "repeated": self.repeated,
            "passes": passes.count,
            "input_step": self.walk.pixel_step,
            "sums_step": self.scratch_bytes // self.pixels,
        }


def _operand(dtype: DType, zero_point: int) -> dict[str, Any]:
    load = "vldrb.s16" if dtype is DType.INT8 else "vldrh.u16"
    return {"type": dtype.ctype, "size": dtype.size, "load": load, "zero_point": zero_point}
