"""What a kernel for int8 products tells the planner, and what it is told."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from helia_aot.aot.operators import KernelHelper
from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.targets.portable.costs import BYTE_GATHERING, Effort, Gathering
from helia_aot.targets.portable.products.descriptors import GATHER_BYTES
from helia_aot.targets.portable.products.geometry import Unit
from helia_aot.targets.portable.products.tile import Tile
from helia_aot.targets.portable.scaling import Scaling, scaling


@dataclass(frozen=True)
class Filters:
    """A layer's constants."""

    rows: np.ndarray  # int8 [channel, weight]
    bias: np.ndarray  # For the stored values of the input, with its zero point folded in.
    input_zero_point: int
    requantization: Requantization | None  # Without one, the results are the int32 sums.
    sparse_input: bool = False  # About half of its values are expected to be the zero point.

    @property
    def reach(self) -> np.ndarray:
        """An upper bound on the magnitude of each channel's sum."""
        return np.abs(self.bias) + 128 * np.abs(self.rows.astype(np.int64)).sum(axis=1)


class Constants(StrEnum):
    """Where a layer's biases and scaling lie."""

    BETWEEN = "between"  # Before and after each block's weights, where the same pointer finds them.
    APART = "apart"  # In arrays of their own, so that an unrolled network's steps share weights.
    UNIFORM = "uniform"  # Likewise, with one channel's scaling for all.


class Product(ABC):
    """One way to multiply a layer's weights, with its own packing."""

    ROUTINE: ClassVar[KernelHelper]
    GATHER: ClassVar[KernelHelper] = GATHER_BYTES
    VALUE_BYTES: ClassVar[int] = 1  # Of each value that it reads.
    STEP_VALUES: ClassVar[int]
    WEIGHT_BYTES: ClassVar[int] = 1
    PIXELS: ClassVar[int] = 1  # That share each load of the weights.
    WIDTHS: ClassVar[tuple[int, ...]]
    MOST_WRITTEN_STEPS: ClassVar[int]
    CYCLES: ClassVar[Effort]
    CODE_BYTES: ClassVar[Effort]
    GATHERING: ClassVar[Gathering] = BYTE_GATHERING

    def __init__(self, filters: Filters, constants: Constants = Constants.BETWEEN) -> None:
        self.filters, self.constants = filters, constants

    # What each kernel does its own way

    @property
    def is_exact(self) -> bool:
        """Whether it can take these weights."""
        return True

    @property
    def cycles(self) -> Effort:
        return self.CYCLES

    @property
    def values(self) -> dict[str, Any]:
        """What else the routine's code depends on."""
        return {}

    def units(self, offsets: np.ndarray, step: int, aligned: bool) -> Iterator[Unit]:
        """The ways to gather `offsets`. If `aligned`, every unit starts on a word of the input."""
        yield Unit.covering(offsets, step, 1, by_words=False)

    def finish(self, requantization: Requantization) -> Scaling:
        return scaling(requantization)

    @abstractmethod
    def block(self, rows: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The words that one block's sums start from, and those of its weights."""

    # What follows from that

    def unit_cycles(self, unit: Unit) -> float:
        each = self.GATHERING
        copying = each.word * len(unit.words) + each.byte * len(unit.loose_bytes)
        return (
            each.unit + copying + each.run * len(unit.starts) + each.odd_length * (unit.values % 2)
        )

    def site_cycles(self, tile: Tile) -> float:
        runs = tile.runs.size
        counts = self.PIXELS, tile.all_steps, runs * (tile.rounds + (runs > 1))
        return sum(n * tile.effort(self.cycles, width, *counts) for width, n in tile.blocks)

    def code_bytes(self, tile: Tile) -> float:
        counts = self.PIXELS, tile.written_steps, bool(tile.rounds) + (tile.runs.size > 1)
        sites = (tile.effort(self.CODE_BYTES, width, *counts) for width, _ in tile.blocks)
        return self.CODE_BYTES.call + sum(sites)

    @cached_property
    def _finish(self) -> Scaling:
        requantization = self.filters.requantization
        if requantization and self.constants is Constants.UNIFORM:
            return self.finish(_as_one_channel(requantization))
        return self.finish(requantization) if requantization else Scaling(None)

    def routine(self, tile: Tile) -> KernelHelper:
        return self.ROUTINE.specialised(
            f"k{tile.all_steps * self.STEP_VALUES}_c{tile.channels}",
            tile=tile,
            form=self._finish.form,
            constants=self.constants.value,
            **self.values,
        )

    def packed(self, rows: np.ndarray, width: int) -> dict[str, np.ndarray]:
        """The arrays of a job, from the weights as [channel, run, value]."""
        spare = -rows.shape[2] % self.STEP_VALUES
        rows = np.pad(rows.astype(np.int64), ((0, 0), (0, 0), (0, spare))).reshape(len(rows), -1)
        biases = self.filters.bias + self._finish.offsets
        arrays = defaultdict(list)
        for first in range(0, len(rows), width):
            channels = slice(first, first + width)
            starts, weights = self.block(rows[channels], biases[channels])
            tables = [("scaling", table[channels]) for table in self._finish.tables]
            for name, words in ("biases", starts), ("weights", weights), *tables:
                home = "weights" if self.constants is Constants.BETWEEN else name
                arrays[home].append(words.ravel())
        return {name: np.concatenate(parts).astype(np.int32) for name, parts in arrays.items()}


def _as_one_channel(uniform: Requantization) -> Requantization:
    return replace(
        uniform,
        multipliers=uniform.multipliers[:1],
        shifts=uniform.shifts[:1],
        least_sums=uniform.least_sums.min(keepdims=True),
        most_sums=uniform.most_sums.max(keepdims=True),
    )


def as_words(values: np.ndarray, dtype: str) -> np.ndarray:
    """Bytes or halfwords, in their order, filled up to whole words."""
    data = values.astype(dtype).tobytes()
    return np.frombuffer(data + bytes(-len(data) % 4), "<i4")
