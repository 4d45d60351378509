"""Feeds planes from a 1x1 convolution with so few input channels that a sum is one dot product.

Storing such sums and loading them again would take a sixth of the time. So a block's pixels stay in
registers, the channels stream past, and each one's sums move straight to the lanes of a vector.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_int8 import Conv
from helia_aot.targets.helium.linear.depthwise.band_feed import plane_order
from helia_aot.targets.helium.linear.depthwise.band_plan import Band
from helia_aot.targets.helium.linear.depthwise.band_planes import QUAD, Planes, fits_strips
from helia_aot.targets.helium.linear.depthwise.band_tasks import BAND, SCRIPT, BandTasks
from helia_aot.targets.helium.linear.requantize import Operand, scaling_of
from helia_aot.targets.helium.reach import BYTE_REACH, VECTOR_BYTES

_KERNEL = KernelHelper("shallow_to_planes", headers=("fixed_point", "dot_s8", "requantize")).taking(
    band=BAND,
    input="const int8_t *",
    script=f"const uint16_t *: A chunk counts as one block. {SCRIPT}",
    input_end="const int8_t *",
    weights="const int8_t *: 16 for each plane, after 16 zeros.",
    constants="const int32_t *: Each plane's bias and multiplier.",
)
_OPERANDS = {"bias": Operand("r3", 0, is_held=True), "multiplier": Operand("r5", 0, is_held=True)}


@dataclass(frozen=True)
class ShallowFeeder:
    """A chunk is one row, or two if a vector holds two pixels. A block is their part of a strip."""

    planes: Planes
    geometry: ConvGeometry

    scratch_bytes = kept_bytes = 0

    @property
    def chunk(self) -> int:
        return self.planes.block_pixels

    @property
    def _rows(self) -> int:
        return self.chunk // self.planes.columns.length

    @property
    def reads(self) -> list[int]:
        depth = self.geometry.run_length
        return [*range(0, self.geometry.columns[0] * depth, self.chunk * depth)]

    def cost(self, band: Band) -> float:
        turn = costs.SHALLOW_TURN + costs.SHALLOW_QUAD * self._rows
        turn += band.plane_pitch > BYTE_REACH * self._rows  # Its store cannot step that far.
        per_chunk = band.planes.strips * (costs.SHALLOW_BLOCK + band.channels * turn)
        cycles = self.planes.pixels // self.chunk * (costs.SHALLOW_CHUNK + per_chunk)
        flash = costs.SHALLOW_CODE + band.channels * (VECTOR_BYTES + 4 * len(_OPERANDS))
        return self.geometry.budget.price(cycles, flash, 0)

    def calls(self, convolution: Conv, tasks: BandTasks, scratch: Tensor) -> list[KernelCall]:
        band, source, depth = tasks.band, convolution.node.input(), self.geometry.run_length
        scaling = scaling_of(convolution.requantization, convolution.folded_bias, adds_bias=True)
        order = plane_order(band.channels)
        weights = np.pad(convolution.rows[order], ((1, 0), (0, VECTOR_BYTES - depth)))
        helper = _KERNEL.specialised(
            f"k{depth}_c{band.channels}",
            form=scaling.form,
            operands=_OPERANDS,
            depth=depth,
            channels=band.channels,
            rows=self._rows,
            width=band.planes.columns.length,
            strip_pitch=band.strip_pitch,
            plane_pitch=band.plane_pitch,
            compact=self.geometry.budget.compact,
            **tasks.caller_values(),
        )
        fields = {
            "band": tasks.fields(scratch),
            "input": source,
            "script": np.concatenate(tasks.scripts()).astype(np.uint16),
            "input_end": Address(source, self.planes.pixels * depth),
            "weights": Address(Tensor.constant(convolution.weights.name, weights), VECTOR_BYTES),
            "constants": np.stack([scaling.constants[name][order] for name in _OPERANDS], axis=1),
        }
        return [KernelCall(helper, fields)]


def shallow_feeders(geometry: ConvGeometry, rows: Axis, columns: Axis) -> Iterator[ShallowFeeder]:
    depth, form = geometry.run_length, geometry.form
    is_one_run = geometry.columns == (rows.length * columns.length, depth) and not geometry.clipped
    is_shallow = len(geometry.run_starts) == 1 and depth <= VECTOR_BYTES and depth % QUAD == 0
    is_lean = form.is_fitted and form.is_lean
    has_whole_strips = columns.length % QUAD == 0 and fits_strips(rows, columns)
    if is_one_run and is_shallow and is_lean and has_whole_strips and geometry.pool == (1, 1):
        height = 2 if 2 * depth == VECTOR_BYTES and rows.length % 2 == 0 else 1
        yield ShallowFeeder(Planes(rows, columns, height * columns.length, True), geometry)
