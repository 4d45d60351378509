"""Feeds planes from any convolution: its own kernel makes the sums, and `band_feed` the rest."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate
from typing import cast

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.air.options import Pair
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium import TARGET, costs
from helia_aot.targets.helium.linear.conv.conv_folding import Folded
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_in_tiles import CONV, InTiles
from helia_aot.targets.helium.linear.conv.conv_int8 import Conv
from helia_aot.targets.helium.linear.conv.conv_plan import ConvPlan, best_of_each_kind
from helia_aot.targets.helium.linear.conv.conv_tables import conv_tables
from helia_aot.targets.helium.linear.conv.conv_tiling import Tiling, tilings_for
from helia_aot.targets.helium.linear.depthwise.band_feed import (
    FinishToPlanes,
    feed_of,
    has_pointers_for,
)
from helia_aot.targets.helium.linear.depthwise.band_plan import Band
from helia_aot.targets.helium.linear.depthwise.band_planes import (
    QUAD,
    Planes,
    planes_for,
    well_apart,
)
from helia_aot.targets.helium.linear.depthwise.band_tasks import BAND, SCRIPT, BandTasks
from helia_aot.targets.helium.reach import WORD_REACH

assert CONV.descriptor
_KERNEL = replace(CONV, key="conv_to_planes", struct_kind=None, descriptor=None).taking(
    **CONV.descriptor.members | {"output": f"const uint16_t *: A script for each chunk. {SCRIPT}"},
    scaled_padding="int32_t: What the rest of the requantising turns into the zero point.",
    four_planes="int32_t[4]: Their offsets, less any step that comes before the first store.",
    band=BAND,
)


@dataclass(frozen=True)
class _Sums:
    fold: Pair
    plan: ConvPlan

    @cached_property
    def cost(self) -> float:
        return self.plan.cost()


@dataclass(frozen=True)
class SumsFeeder:
    planes: Planes
    chunk: int
    sums: _Sums

    kept_bytes = 0

    @property
    def scratch_bytes(self) -> int:
        return self.sums.plan.scratch_bytes

    @property
    def reads(self) -> list[int]:
        return conv_tables(self.sums.plan).reads

    def cost(self, band: Band) -> float:
        quads, pixels = self.planes.quads, self.planes.block_pixels
        if quads[-1].strip * band.strip_pitch + quads[-1].offset > WORD_REACH:
            return math.inf
        turn = costs.BAND_TURN + costs.BAND_QUAD * len(quads) + QUAD * len(quads) - pixels
        blocks = ceil_div(self.planes.pixels, pixels)
        cycles = blocks * (costs.BAND_BLOCK + turn * band.channels // QUAD)
        flash = costs.BAND_QUAD_CODE * len(quads) + 2 * blocks
        return self.sums.cost + self.sums.plan.tiling.geometry.budget.price(cycles, flash, 0)

    def calls(self, convolution: Conv, tasks: BandTasks, scratch: Tensor) -> list[KernelCall]:
        band, folded = tasks.band, Folded(convolution, self.sums.fold)
        scripts, own = tasks.scripts(), tasks.fields(scratch)
        starts = [*accumulate((2 * len(script) for script in scripts[:-1]), initial=0)]
        call = InTiles(folded).call(range(folded.channels), self.sums.plan, scratch, starts)
        finish = call.helper.values["finish"]
        feed = feed_of(band.planes, band.strip_pitch, finish)
        helper = _KERNEL.specialised(
            f"k{convolution.rows.shape[1]}_c{band.channels}",
            **call.helper.values,
            feed=feed,
            **tasks.caller_values(),
        )
        padding = tasks.layer.node.input().zero_point
        if finish.form.looks_up:
            padding = call.fields["look_up"].tolist().index(padding)
        fields = {
            "ctx": {"buf": own["sums"]},
            "output": np.concatenate(scripts).astype(np.uint16),
            "scaled_padding": padding << (finish.form.fraction_bits or 0),
            "four_planes": [n * band.plane_pitch - feed.write_back for n in range(QUAD)],
            "band": own,
        }
        return [KernelCall(helper, {**call.fields, **fields})]


def sums_feeders(
    geometries: Mapping[Pair, ConvGeometry], rows: Axis, columns: Axis
) -> Iterator[SumsFeeder]:
    """`geometries` has one for each fold."""
    channels = geometries[1, 1].channels
    tilings = [(fold, one) for fold in geometries for one in _tilings(geometries[fold], channels)]
    if not tilings:
        return
    finish = cast(FinishToPlanes, tilings[0][1].finish)  # All have the same pool and table.
    fitting = TARGET.costs.most_scratch // (4 * channels * finish.pool[1])
    largest = max(1, min(fitting, rows.length * columns.length))

    @cache
    def best_sums(chunk: int) -> _Sums | None:
        plans = ((fold, _plan(tiling, chunk * channels)) for fold, tiling in tilings)
        ways = (_Sums(fold, plan) for fold, plan in plans if plan)
        return min(ways, key=lambda sums: sums.cost, default=None)

    for planes in (one for one in planes_for(rows, columns) if has_pointers_for(one, finish)):
        size = planes.block_pixels
        chunks = well_apart(range(size, largest + size, size))
        yield from (SumsFeeder(planes, n, sums) for n in chunks if (sums := best_sums(n)))


def _tilings(geometry: ConvGeometry, plane_count: int) -> list[Tiling]:
    return best_of_each_kind(
        replace(tiling, finish=FinishToPlanes(**vars(tiling.finish), plane_count=plane_count))
        for tiling in tilings_for(geometry)
        if tiling.finish.vectors == 2 and tiling.finish.pool[0] == 1
    )


def _plan(tiling: Tiling, results: int) -> ConvPlan | None:
    """If the tiling can make chunks of so many results, each after the last."""
    geometry = tiling.geometry
    (images, _), (lines, _), (columns, _) = geometry.images, geometry.lines, geometry.columns
    windows, spare = divmod(results, tiling.finish.channels)
    shape = (1, windows) if lines == 1 or windows < columns else (windows // columns, columns)
    if spare or images > 1 or math.prod(shape) != windows or (lines > 1 and columns % shape[1]):
        return None
    plan = ConvPlan(tiling, shape)
    return plan if plan.is_feasible and plan.spans(1)[-1].start % shape[1] == 0 else None
