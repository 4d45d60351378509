"""3x3 convolutions by Winograd's F(2x2, 3x3): 16 products for four outputs, in place of 36.

A *patch* of 4x4 inputs and a filter each become 16 terms, by additions alone. Terms are multiplied
in pairs and summed over the depth, and further additions turn the 16 sums into 2x2 outputs. With
the usual halves left out, every term fits 16 bits and every output is exactly four times its sum.

Weights stay one byte each in flash. So the terms of two channels' filters are made in RAM, anew for
each chunk of patches, and the form pays only where there is room for a chunk of some size.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from helia_aot.air.budget import Budget
from helia_aot.air.graph import Node
from helia_aot.aot.operators import CTX, Descriptor, KernelCall, KernelHelper
from helia_aot.aot.operators.descriptor import Field
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.dsp import costs
from helia_aot.targets.dsp.requantize import scaling
from helia_aot.targets.portable.products.geometry import Geometry, Span, largest_lead
from helia_aot.targets.portable.products.layers import Conv, Schedule
from helia_aot.targets.portable.products.product import Filters, as_words
from helia_aot.targets.portable.products.tile import Tile
from helia_aot.targets.portable.scaling import Scaling

TERMS = 16
GROUP = 4  # Patches whose sums are made together, for two channels.
GAIN = 2  # An output is its sum times 2^GAIN.
SUMS_BYTES = 4 * TERMS * GROUP * 2
TAPS = 9
_MOST_WRITTEN_STEPS = 17  # About a kilobyte of code.
_MOST_CHUNK = 32  # Patches. More gains under 3%.

_JOB = Descriptor(
    "winograd_products",
    "The terms of a chunk's patches, times those of two filters.",
    weights="const void *: The filters' terms, as [term][pair of values][channel].",
    windows="const void *: For each group, [term][pair of values][patch], then their outputs.",
    sums="void *",
    constants="const int32_t *: For each channel, its bias and scaling.",
    output="int8_t *",
    groups="uint32_t",
)
_TRANSFORM = "const void *source, void *terms"
PATCH_TERMS = KernelHelper("winograd_patch", parameters=_TRANSFORM)
FILTER_TERMS = KernelHelper("winograd_filters", parameters=_TRANSFORM)
PRODUCTS = KernelHelper("winograd_products", descriptor=_JOB)
_AXIS = Descriptor(
    "winograd_axis",
    "Where patches lie, in bytes. The last may overlap the one before it.",
    patches="uint32_t",
    input_step="uint32_t",
    last_input="uint32_t",
    output_step="uint32_t",
    last_output="uint32_t",
)
_WALK = KernelHelper(
    "winograd_walk",
    descriptor=Descriptor(
        "winograd_walk",
        input="const int8_t *",
        output="int8_t *",
        weights="const int8_t *: For each two channels: their weights, and then their constants.",
        ctx=CTX.field("The sums, the filters' terms and the patches' terms."),
        patch_terms=f"void (*)({_TRANSFORM})",
        filter_terms=f"void (*)({_TRANSFORM})",
        multiply=Field("void (*)(const {prefix}_winograd_products_t *)", struct=_JOB),
        axes=_AXIS.field("Columns, lines and images.", (3,)),
        patches="uint32_t",
        chunk="uint32_t: Patches, in whole groups.",
        depth="uint32_t",
        channels="uint32_t",
        pair_bytes="uint32_t: Of the weights and constants of two channels.",
    ),
    values={"terms": TERMS, "group": GROUP, "taps": TAPS, "sums_bytes": SUMS_BYTES},
)


@dataclass(frozen=True)
class WinogradPlan:
    geometry: Geometry
    filters: Filters
    chunk: int  # Patches.
    gathers = True

    @property
    def channels(self) -> int:
        return len(self.filters.rows)

    @property
    def is_pooled(self) -> bool:
        return self.geometry.pool != (1, 1)

    @property
    def scratch_bytes(self) -> int:
        terms = 2 * TERMS * self.geometry.depth
        return SUMS_BYTES + 2 * terms + self.chunk * (terms + 4)

    @property
    def ram_bytes(self) -> int:
        """A patch's second line of output keeps the output a line further from the input."""
        return self.scratch_bytes + (0 if self.is_pooled else self._output_steps[1])

    @cached_property
    def _output_steps(self) -> tuple[int, int, int]:
        """The output's bytes from one column, line and image to the next."""
        geometry = self.geometry
        line = self.channels * geometry.columns.size // geometry.pool[1]
        return self.channels, line, line * geometry.lines.size // geometry.pool[0]

    @cached_property
    def _origins(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The offsets of each patch's input and output, along columns, lines and images."""
        geometry, (column, line, image) = self.geometry, self._output_steps

        def along(pixels: Span, output_step: int) -> tuple[np.ndarray, np.ndarray]:
            firsts = np.minimum(np.arange(0, pixels.size, 2), pixels.size - 2)
            return firsts * pixels.step, firsts // geometry.pool[0] * output_step

        images = geometry.images.offsets, image * np.arange(geometry.images.size)
        return [along(geometry.columns, column), along(geometry.lines, line), images]

    @property
    def patches(self) -> int:
        return int(np.prod([len(inputs) for inputs, _ in self._origins]))

    def lead(self) -> int | None:
        sides = zip(*self._origins[::-1], strict=True)
        reads, writes = (reduce(np.add.outer, side).ravel() for side in sides)
        column, line, _ = self._output_steps
        ends = writes + (column if self.is_pooled else line + 2 * column)
        chunks = range(0, len(reads), self.chunk)
        return largest_lead(np.minimum.reduceat(reads, chunks), np.maximum.reduceat(ends, chunks))

    def price(self, budget: Budget) -> float:
        patches, chunks = align_up(self.patches, GROUP), ceil_div(self.patches, self.chunk)
        counts = patches, chunks * self.channels, patches * self.channels
        rates = costs.WINOGRAD_PATCH, costs.WINOGRAD_FILTER, costs.WINOGRAD_PRODUCT
        depth = self.geometry.depth
        cycles = sum(
            n * (depth * each + rest) for n, (each, rest) in zip(counts, rates, strict=True)
        )
        return budget.price(cycles, costs.WINOGRAD_CODE + self.filters.rows.size, self.ram_bytes)

    @cached_property
    def _scaling(self) -> Scaling:
        assert self.filters.requantization
        return scaling(self.filters.requantization, GAIN)

    def _weights(self) -> np.ndarray:
        """[pair of channels, word]. A word has two of the pair's 18 taps, for two values of the
        depth. Those are the even or the odd two of four, as SXTB16 pairs the input.
        """
        pairs, depth = self.channels // 2, self.geometry.depth
        taps = self.filters.rows.reshape(pairs, TAPS, 2, depth // 4, 2, 2)
        words = as_words(taps.transpose(0, 3, 5, 1, 4, 2), "i1").reshape(pairs, -1)
        biases = (self.filters.bias + self._scaling.offsets) << GAIN
        constants = np.column_stack([biases, *self._scaling.tables]).reshape(pairs, -1)
        return np.concatenate([words, constants], axis=1).astype(np.int32)

    def call(self, node: Node, ctx: object) -> KernelCall:
        depth, weights, (column, line, _) = self.geometry.depth, self._weights(), self._output_steps
        tiles = (Tile(self.channels, 2, depth // 2, n) for n in range(_MOST_WRITTEN_STEPS, 0, -1))
        tile = next(tile for tile in tiles if tile.written_steps <= _MOST_WRITTEN_STEPS)
        outputs = (0,) if self.is_pooled else (0, column, line, line + column)
        fields: dict[str, Any] = {
            "input": node.input(),
            "output": node.output,
            "weights": weights,
            "ctx": ctx,
            "patch_terms": PATCH_TERMS.specialised(
                f"d{depth}", depth=depth, line=self.geometry.lines.step
            ),
            "filter_terms": FILTER_TERMS.specialised(f"d{depth}", depth=depth),
            "multiply": PRODUCTS.specialised(
                f"d{depth}", tile=tile, outputs=outputs, form=self._scaling.form
            ),
            "axes": [_axis(*origins) for origins in self._origins],
            "patches": self.patches,
            "chunk": self.chunk,
            "depth": depth,
            "channels": self.channels,
            "pair_bytes": weights[0].nbytes,
        }
        return KernelCall(_WALK, fields)


def _axis(inputs: np.ndarray, outputs: np.ndarray) -> dict[str, int]:
    second = min(1, len(inputs) - 1)
    return {
        "patches": len(inputs),
        "input_step": inputs[second],
        "last_input": inputs[-1],
        "output_step": outputs[second],
        "last_output": outputs[-1],
    }


def _plans(geometry: Geometry, filters: Filters, budget: Budget) -> list[WinogradPlan]:
    """One for each size of chunk that the budget allows, if the layer has this form at all."""
    lines, columns, depth = geometry.lines, geometry.columns, geometry.depth
    is_plain = (geometry.taps_across, geometry.taps_along) == ((3, lines.step), (3, columns.step))
    is_whole = not (depth % 4 or len(filters.rows) % 2) and min(lines.size, columns.size) > 1
    pools_fit = geometry.pool == (2, 2) and not (lines.size % 2 or columns.size % 2)
    if not (is_plain and is_whole and (pools_fit or geometry.pool == (1, 1))):
        return []
    if (filters.reach << GAIN >= 2**31).any() or columns.step != depth or geometry.border:
        return []
    plans = (WinogradPlan(geometry, filters, n) for n in range(GROUP, _MOST_CHUNK + 1, GROUP))
    return [plan for plan in plans if plan.ram_bytes <= budget.free_overall]


class WinogradConv(Conv):
    def plans(self, geometry: Geometry, filters: Filters) -> list[Schedule]:
        return [*super().plans(geometry, filters), *_plans(geometry, filters, self.node.budget)]
