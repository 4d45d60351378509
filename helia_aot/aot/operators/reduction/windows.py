"""The kernel behind pools and reductions: it folds each window of pixels into one pixel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Tensor
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.common_rules import KeepsType
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.c_text import float_bits

# Kernels average so few bytes by a 16-bit reciprocal, which is exact if 128 * taps**2 < 2**14.
MAX_UNROLLED_TAPS = 9
_SUFFIXES = {
    DType.BOOL: "u8",
    DType.UINT8: "u8",
    DType.INT8: "s8",
    DType.INT16: "s16",
    DType.INT32: "s32",
    DType.INT64: "s64",
    DType.FLOAT32: "f32",
}
_STRIP = Descriptor(
    "pool_strip",
    "Neighbouring windows of one size, in one row of the output.",
    columns="int32_t: 0 ends the list.",
    offset="int32_t: Of the first window, in bytes from input + row * row_bytes.",
    taps_y="int32_t",
    taps_x="int32_t",
    multiplier="{prefix}_pool_number_t",
    right_shift="int32_t",
    rows="int32_t: In a row's last strip, how many rows have these strips. Otherwise 0.",
)
_POOL = Descriptor(
    "pool",
    input="const char *",
    output="void *",
    strips=_STRIP.pointer(),
    channels="int32_t",
    pixel_bytes="int32_t",
    line_bytes="int32_t",
    column_bytes="int32_t: From one window to the next.",
    row_bytes="int32_t",
    strips_in_row="int32_t",
    low="{prefix}_pool_number_t",
    high="{prefix}_pool_number_t",
    bias="int32_t",
    left_shift="int32_t",
    zero_point="int32_t",
)


class Fold(StrEnum):
    MAX = "max"
    MIN = "min"
    SUM = "sum"
    PRODUCT = "product"
    ROOT_MEAN_SQUARE = "rms"


@dataclass(frozen=True)
class Slide:
    """The windows along one axis, clipped to the input. Positions are counted in pixels."""

    starts: np.ndarray
    taps: np.ndarray
    stride: int

    @classmethod
    def regular(cls, windows: int, taps: int) -> Self:
        return cls(np.arange(windows) * taps, np.full(windows, taps), taps)

    @classmethod
    def clipped(cls, axis: Axis, batch: int = 1) -> Self:
        origins = np.arange(axis.outputs) * axis.stride - axis.pads[0]
        starts, stops = np.clip([origins, origins + axis.taps], 0, axis.length)
        batched = np.arange(batch)[:, None] * axis.length + starts
        return cls(batched.ravel(), np.tile(stops - starts, batch), axis.stride)

    def runs(self) -> list[tuple[int, int, int]]:
        """(windows, taps, how far they start from a multiple of the stride), for equal windows."""
        drifts = self.starts - np.arange(len(self.starts)) * self.stride
        firsts = np.flatnonzero(np.r_[True, (np.diff(self.taps) != 0) | (np.diff(drifts) != 0)])
        counts = np.diff(firsts, append=len(drifts))
        return [
            *zip(counts.tolist(), self.taps[firsts].tolist(), drifts[firsts].tolist(), strict=True)
        ]


@dataclass(frozen=True)
class Windows:
    rows: Slide
    columns: Slide
    width: int
    channels: int

    def simplified(self) -> "Windows":
        """Windows that are as wide as the input are contiguous, so they form a single row."""
        rows, width = self.rows, self.width
        if self.columns.taps.tolist() != [width]:
            return self
        columns = Slide(rows.starts * width, rows.taps * width, rows.stride * width)
        return Windows(Slide.regular(1, 1), columns, 0, self.channels)

    @property
    def largest(self) -> tuple[int, int]:
        return int(self.rows.taps.max()), int(self.columns.taps.max())

    @property
    def are_alike(self) -> bool:
        return not (np.ptp(self.rows.taps) or np.ptp(self.columns.taps))

    @property
    def are_plain_rows(self) -> bool:
        """Each output comes from the next so many elements."""
        plain = [(len(self.columns.taps), self.columns.stride, 0)]
        return (
            self.channels == 1 and self.rows.runs() == [(1, 1, 0)] and self.columns.runs() == plain
        )

    def lead(self) -> int:
        """The least that a window's first pixel is ahead of its output pixel."""
        rows, columns = self.rows.starts, self.columns.starts
        by_row = rows * self.width - np.arange(len(rows)) * len(columns)
        return int(by_row.min() + (columns - np.arange(len(columns))).min())


@dataclass(frozen=True)
class Finish:
    """Turns a sum into a result. Integers: ((sum + bias) << left) * multiplier >> (31 + right)."""

    multiplier: int | float = 0
    right_shift: int = 0
    shared: dict[str, int] = field(default_factory=dict)  # bias, left_shift and zero_point.


class WindowOperator(KeepsType):
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # pool and pool_rows, on every target.
    FOLD: Fold

    def find_windows(self) -> Windows:
        raise NotImplementedError

    def finish(self, taps: int) -> Finish:
        """How the sum over a window of so many taps becomes a result."""
        return Finish()

    def bounds(self) -> tuple[float, float]:
        return value_limits(self.node.output)

    def unrolls(self) -> bool:
        """Whether a small window may be unrolled, which makes an integer sum a plain average."""
        return False

    @cached_property
    def windows(self) -> Windows:
        return self.find_windows().simplified()

    def overlap(self, input_index: int) -> Overlap | None:
        pixel = self.windows.channels * self.node.output.dtype.size
        return Overlap(at_most=self.windows.lead() * pixel) if input_index == 0 else None

    def kernel_calls(self) -> list[KernelCall]:
        windows, output = self.windows, self.node.output
        pixel = windows.channels * output.dtype.size
        member = "real" if output.dtype is DType.FLOAT32 else "fixed"
        fields = {
            "strips": _STRIP.table(self._strips(pixel), ends_in_zero=True),
            "channels": windows.channels,
            "pixel_bytes": pixel,
            "line_bytes": windows.width * pixel,
            "column_bytes": windows.columns.stride * pixel,
            "row_bytes": windows.rows.stride * windows.width * pixel,
            "strips_in_row": len(windows.columns.runs()),
        }
        bounds = zip(("low", "high"), self.bounds(), strict=True)
        clamp = {name: {member: bound} for name, bound in bounds if output.dtype is not DType.INT64}
        return self.one_call(self._kernel(), **fields, **clamp, **self.finish(1).shared)

    def _strips(self, pixel: int) -> Iterator[dict[str, int]]:
        windows = self.windows
        for rows, taps_y, down in windows.rows.runs():
            column = 0
            for columns, taps_x, across in windows.columns.runs():
                offset = (down * windows.width + column * windows.columns.stride + across) * pixel
                column += columns
                finish = self.finish(taps_y * taps_x)
                multiplier = finish.multiplier
                yield {
                    "columns": columns,
                    "offset": offset,
                    "taps_y": taps_y,
                    "taps_x": taps_x,
                    "multiplier": float_bits(multiplier)
                    if isinstance(multiplier, float)
                    else multiplier,
                    "right_shift": finish.right_shift,
                    "rows": rows if column == len(windows.columns.starts) else 0,
                }

    def _kernel(self) -> KernelHelper:
        dtype, windows = self.node.output.dtype, self.windows
        is_small = self.unrolls() and 1 < math.prod(windows.largest) <= MAX_UNROLLED_TAPS
        clamps = self.bounds() != value_limits(self.node.output)
        by_rows = windows.are_plain_rows and not (is_small or clamps or self.FOLD is Fold.PRODUCT)
        rescales = self.FOLD is Fold.SUM and dtype in (DType.INT8, DType.INT16)
        total_bytes = windows.channels * dtype.size * (2 if rescales else 1)
        header = "float_math" if self.FOLD is Fold.ROOT_MEAN_SQUARE else "fixed_point"
        template = "pool_rows" if by_rows and self.target.vector_bytes else "pool"
        kernel = KernelHelper(template, headers=(header, "pool_number"), descriptor=_POOL)
        return kernel.specialised(
            f"{self.FOLD}_{_SUFFIXES[dtype]}",
            fold=self.FOLD,
            ctype=dtype.ctype,
            suffix=_SUFFIXES[dtype],
            is_float=dtype is DType.FLOAT32,
            bits=8 * dtype.size,
            rescales=rescales,
            clamps=clamps,
            unrolled=windows.largest if is_small else None,
            loops_over_taps=not (is_small and windows.are_alike),
            narrow=is_small and total_bytes <= self.target.vector_bytes,  # A pixel fits.
        )


def value_limits(tensor: Tensor) -> tuple[float, float]:
    if tensor.dtype is DType.FLOAT32:
        largest = float(np.finfo(np.float32).max)
        return -largest, largest
    return DType.UINT8.limits if tensor.dtype is DType.BOOL else tensor.dtype.limits
