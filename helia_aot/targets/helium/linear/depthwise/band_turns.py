"""Feeds planes from a convolution with a ReLU, two at a time and with no sums in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.arithmetic import ceil_div
from helia_aot.fixed_point import wrap32
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.conv.conv_folding import Folded
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_int8 import Conv
from helia_aot.targets.helium.linear.depthwise.band_feed import plane_order
from helia_aot.targets.helium.linear.depthwise.band_plan import Band
from helia_aot.targets.helium.linear.depthwise.band_planes import QUAD, Planes, planes_for
from helia_aot.targets.helium.linear.depthwise.band_tasks import BAND, SCRIPT, BandTasks
from helia_aot.targets.helium.linear.requantize import scaling_of
from helia_aot.targets.helium.linear.turns import to_quads
from helia_aot.targets.helium.linear.turns.to_quads import CHANNELS, Quad, turn_to_quads
from helia_aot.targets.helium.linear.turns.turn import MOST_PRODUCTS, Turn
from helia_aot.targets.helium.reach import BYTE_REACH

_KERNEL = KernelHelper("turns_to_planes", headers=("fixed_point", "dot_s8", "requantize")).taking(
    band=BAND,
    input="const int8_t *",
    script=f"const uint16_t *: A chunk counts as one block. {SCRIPT}",
    last_input="const int8_t *: Of the last chunk.",
    weights="const int32_t *: For each two planes: int8 [vector][2][16], each one's bias and "
    "multiplier, and each one's sum that gives padding.",
)
_MOST_PIXELS = 96  # In a chunk.


@dataclass(frozen=True)
class TurnFeeder:
    """A chunk is one block. The last may have fewer pixels, and then has code of its own."""

    planes: Planes
    geometry: ConvGeometry

    scratch_bytes = 0

    @property
    def chunk(self) -> int:
        return self.planes.block_pixels

    @property
    def kept_bytes(self) -> int:
        return self.geometry.ribbons.size if self.geometry.ribbons else 0

    @property
    def _starts(self) -> list[int]:
        """Of each chunk's windows."""
        return [*map(self.geometry.source, range(0, self.planes.pixels, self.chunk))]

    @property
    def reads(self) -> list[int]:
        return [] if self.geometry.ribbons else self._starts

    @property
    def _sizes(self) -> dict[int, int]:
        """How many chunks there are of each size, in order."""
        whole, rest = divmod(self.planes.pixels, self.chunk)
        return {size: count for size, count in ((self.chunk, whole), (rest, 1)) if size and count}

    def _quads(self, size: int, strip_pitch: int) -> tuple[Quad, ...]:
        source, quads = self.geometry.source, []
        for quad in replace(self.planes, block_pixels=size).quads:
            sources = [None if pixel is None else source(pixel) for pixel in quad.pixels]
            sources += [None] * (QUAD - len(sources))
            quads.append(Quad(quad.strip * strip_pitch + quad.offset, tuple(sources)))
        return tuple(quads)

    def _turn(self, size: int, strip_pitch: int = 0, plane_pitch: int = 0) -> Turn:
        geometry, quads = self.geometry, self._quads(size, strip_pitch)
        window, bits = geometry.vector_offsets, geometry.form.fraction_bits or 0
        return turn_to_quads(quads, window, geometry.is_aligned, plane_pitch, bits)

    @cached_property
    def _cost(self) -> float:
        """As if every store were within reach."""
        geometry, cycles, code = self.geometry, 0, costs.TURNS_CODE
        for size, count in self._sizes.items():
            turn = self._turn(size)
            cycles += count * turn.cycles(geometry.channels // CHANNELS)
            code += turn.flash
        if geometry.ribbons:
            cycles, code = cycles + geometry.ribbons.cycles, code + costs.RIBBONS_CODE
        data = geometry.channels * to_quads.channel_bytes(len(geometry.vector_offsets))
        penalty = 1 if geometry.is_aligned else costs.UNALIGNED_PENALTY
        return geometry.budget.price(cycles * penalty, code + data, 0)

    def cost(self, band: Band) -> float:
        is_far = band.plane_pitch > BYTE_REACH
        return self._cost + is_far * costs.TURNS_FAR_OUTPUT * self.planes.pixels * band.channels

    def calls(self, convolution: Conv, tasks: BandTasks, scratch: Tensor) -> list[KernelCall]:
        band, geometry, ribbons = tasks.band, self.geometry, self.geometry.ribbons
        source = ribbons.address(scratch) if ribbons else Address(convolution.node.input())
        scaling = scaling_of(convolution.requantization, convolution.folded_bias, adds_bias=True)
        order = plane_order(band.channels)
        bias, multipliers = scaling.bias[order], scaling.constants["multiplier"][order]
        product = tasks.layer.node.input().zero_point << (31 + (scaling.form.fraction_bits or 0))
        padding_sums = wrap32(ceil_div(product, multipliers.astype(np.int64)) - bias)
        weights = geometry.in_vectors(Folded(convolution, in_ribbons=bool(ribbons)).filters[order])
        helper = _KERNEL.specialised(
            f"k{convolution.rows.shape[1]}_c{band.channels}",
            form=scaling.form,
            channels=band.channels,
            window=geometry.vector_offsets,
            input_step=geometry.source(self.chunk),
            plane_pitch=band.plane_pitch,
            quads=[self._quads(size, band.strip_pitch) for size in self._sizes],
            turns=[self._turn(size, band.strip_pitch, band.plane_pitch) for size in self._sizes],
            **tasks.caller_values(),
        )
        fields = {
            "band": tasks.fields(scratch),
            "input": source,
            "script": np.concatenate(tasks.scripts()).astype(np.uint16),
            "last_input": replace(source, offset=source.offset + self._starts[-1]),
            "weights": to_quads.packed(weights, bias, multipliers, padding_sums),
        }
        copies = [ribbons.call(convolution.node.input(), scratch)] if ribbons else []
        return [*copies, KernelCall(helper, fields)]


def turn_feeders(geometry: ConvGeometry, rows: Axis, columns: Axis) -> Iterator[TurnFeeder]:
    is_plain = geometry.pool == (1, 1) and geometry.images[0] == 1 and not geometry.clipped
    is_lean = geometry.form.is_fitted and geometry.form.is_lean
    if geometry.budget.compact or not (is_plain and is_lean):
        return
    most = min(_MOST_PIXELS, MOST_PRODUCTS // (CHANNELS * len(geometry.vector_offsets)))
    width, line, pixels = columns.length, geometry.columns[0], rows.length * columns.length
    sizes: dict[Planes, set[int]] = {}
    for planes in planes_for(rows, columns):
        least = planes.block_pixels
        multiples = range(least, min(most, pixels + least - 1) + 1, least)
        sizes.setdefault(replace(planes, block_pixels=0), set()).update(multiples)
    for planes, found in sizes.items():
        # Every chunk must be alike, both in the planes and in the input.
        alike = (n for n in found if n % width == 0 or width % n == 0)
        alike = (n for n in alike if n % line == 0 or geometry.lines[0] == 1)
        for size in sorted(alike):
            yield TurnFeeder(replace(planes, block_pixels=size), geometry)
