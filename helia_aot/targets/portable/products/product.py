"""What a kernel for int8 products tells the planner, and what it is told.

A routine works through a row of *sites*, for one *block* of output channels after another. A site
is a few pixels that share each load of the weights, or all the pixels under a max pool. Each
pixel's window is one run of values, either in the input itself or in a gathered strip.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from helia_aot.aot.operators import CTX, Descriptor, KernelHelper
from helia_aot.aot.operators.descriptor import Field
from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.arithmetic import ceil_div
from helia_aot.fixed_point import wrap32
from helia_aot.targets.portable.products.geometry import Unit

JOB = Descriptor(
    "products",
    "A row of windows, and the weights that multiply each.",
    windows="const void *",
    output="int8_t *",
    weights="const int32_t *: For each block of channels: biases, weights and scaling.",
    sites="uint32_t",
)
GATHER_PARAMETERS = "const int8_t *source, void *strip, uint32_t units"
_PART = Descriptor(
    "conv_part",
    "Equal chunks, one after another along a line.",
    multiply=Field("void (*)(const {prefix}_products_t *)", struct=JOB),
    chunks="uint32_t: 0 after the last part.",
    sites="uint32_t",
    units="uint32_t: To gather for each strip.",
    input_step="uint32_t",
    output_step="uint32_t",
)
WALK = KernelHelper(
    "conv_walk",
    descriptor=Descriptor(
        "conv_walk",
        "A convolution with no padding. Steps are in bytes.",
        input="const int8_t *",
        output="int8_t *",
        weights="const int32_t *",
        ctx=CTX.field("The strips."),
        gather=f"void (*)({GATHER_PARAMETERS}): NULL if the windows are read where they lie.",
        images="uint32_t",
        image_step="uint32_t",
        last_line="uint32_t: Its offset in an image.",
        line_step="uint32_t",
        strips="uint32_t: The lines under a pool.",
        strip_bytes="uint32_t",
        parts=_PART.field(shape=(3,)),
    ),
)


@dataclass(frozen=True)
class Filters:
    """A layer's constants."""

    rows: np.ndarray  # int8 [channel, weight]
    bias: np.ndarray  # For the stored values of the input, with its zero point folded in.
    input_zero_point: int
    requantization: Requantization | None  # Without one, the results are the int32 sums.

    @property
    def reach(self) -> np.ndarray:
        """At least the largest magnitude of each channel's sum."""
        return np.abs(self.bias) + 128 * np.abs(self.rows.astype(np.int64)).sum(axis=1)


@dataclass(frozen=True)
class Tile:
    """The shapes that a routine's code depends on. Offsets are in bytes."""

    channels: int
    width: int  # Channels in a block. The last block may have fewer.
    steps: int  # For each window. A step takes the kernel's STEP_VALUES values.
    unrolled: int  # Steps in each round of the innermost loop.
    pixels: tuple[int, ...] = (0,)  # The windows of a site.
    pooled: bool = False  # A site has one result for each channel, from its largest sum.
    site_step: int = 0  # Or 0 if there is only ever one site.

    @property
    def blocks(self) -> list[tuple[int, int]]:
        """Each width of block, with how many there are of it."""
        whole, rest = divmod(self.channels, self.width)
        return [
            (width, count) for width, count in ((self.width, whole), (rest, 1)) if width * count
        ]

    @property
    def results(self) -> int:
        """Of a site, for each channel."""
        return 1 if self.pooled else len(self.pixels)

    @property
    def rounds(self) -> int:
        """Of the innermost loop, or 0 if there is none. At least one step comes before it."""
        rounds = (self.steps - 1) // self.unrolled
        return rounds if rounds > 1 else 0

    @property
    def first_steps(self) -> int:
        return self.steps - self.rounds * self.unrolled

    @property
    def written_steps(self) -> int:
        """How many the code spells out."""
        return self.first_steps + (self.unrolled if self.rounds else 0)

    def visits(self, pixels_at_once: int) -> list[tuple[int, ...]]:
        starts = range(0, len(self.pixels), pixels_at_once)
        return [self.pixels[start : start + pixels_at_once] for start in starts]


@dataclass(frozen=True)
class Effort:
    """What each part of a kernel takes, in cycles or in bytes of code."""

    step: float  # For a step, whatever its size.
    step_pixel: float  # And for each of its pixels, channels and pairs of both.
    step_channel: float
    step_sum: float
    round: float  # To close the innermost loop.
    sum: float  # To start and to end one.
    result: float
    site: float
    call: float

    def of_step(self, width: int, pixels: int) -> float:
        each_channel = self.step_channel + pixels * self.step_sum
        return self.step + pixels * self.step_pixel + width * each_channel

    def of_site(self, tile: Tile, width: int, at_once: int, steps: int, rounds: int) -> float:
        visits = (steps * self.of_step(width, len(visit)) for visit in tile.visits(at_once))
        sums = len(tile.pixels) * self.sum + tile.results * self.result
        return sum(visit + rounds * self.round for visit in visits) + width * sums + self.site


class Product(ABC):
    """One way to multiply a layer's weights, with its own packing."""

    ROUTINE: ClassVar[KernelHelper]
    GATHER: ClassVar[KernelHelper | None] = None  # Without one, it reads the input where it lies.
    VALUE_BYTES: ClassVar[int] = 1  # Of each value that it reads.
    STEP_VALUES: ClassVar[int]
    WEIGHT_BYTES: ClassVar[int] = 1
    PIXELS: ClassVar[int] = 1  # That share each load of the weights.
    WIDTHS: ClassVar[tuple[int, ...]]
    MOST_WRITTEN_STEPS: ClassVar[int]
    TAKES_POOLS: ClassVar[bool] = True
    CYCLES: ClassVar[Effort]
    CODE_BYTES: ClassVar[Effort]

    def __init__(self, filters: Filters) -> None:
        self.filters = filters

    @property
    def is_exact(self) -> bool:
        """Whether it can take these weights."""
        return True

    @property
    def cycles(self) -> Effort:
        return self.CYCLES

    def units(self, offsets: np.ndarray, step: int, aligned: bool) -> Iterator[Unit]:
        """The ways to gather `offsets`. If `aligned`, every unit starts on a word of the input."""
        yield Unit.covering(offsets, step, 1, by_words=False)

    def unit_cycles(self, unit: Unit) -> float:
        return 5 * unit.values + 6 * len(unit.starts)

    def site_cycles(self, tile: Tile) -> float:
        each = self.cycles.of_site
        return sum(n * each(tile, w, self.PIXELS, tile.steps, tile.rounds) for w, n in tile.blocks)

    def code_bytes(self, tile: Tile) -> float:
        counts = self.PIXELS, tile.written_steps, bool(tile.rounds)
        sites = (self.CODE_BYTES.of_site(tile, width, *counts) for width, _ in tile.blocks)
        return self.CODE_BYTES.call + sum(sites)

    def steps(self, values: int) -> int:
        return ceil_div(values, self.STEP_VALUES)

    def routine(self, tile: Tile) -> KernelHelper:
        label = f"k{tile.steps * self.STEP_VALUES}_c{tile.channels}"
        return self.ROUTINE.specialised(label, tile=tile, **self.values)

    def packed(self, rows: np.ndarray, width: int) -> np.ndarray:
        """`rows` has the weights in the order of the window's values."""
        rows = np.pad(rows.astype(np.int64), ((0, 0), (0, -rows.shape[1] % self.STEP_VALUES)))
        blocks = (slice(first, first + width) for first in range(0, len(rows), width))
        parts = [part for block in blocks for part in self.block(rows[block], block)]
        return np.concatenate([wrap32(part).astype(np.int32).ravel() for part in parts])

    @cached_property
    @abstractmethod
    def values(self) -> dict[str, Any]:
        """What the routine's code depends on, besides the tile."""

    @abstractmethod
    def block(self, rows: np.ndarray, channels: slice) -> list[np.ndarray]:
        """The words of one block, in order."""


def as_words(values: np.ndarray, dtype: str) -> np.ndarray:
    """Bytes or halfwords, in their order, filled up to whole words."""
    data = values.astype(dtype).tobytes()
    return np.frombuffer(data + bytes(-len(data) % 4), "<i4")
