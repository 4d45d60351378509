"""Chooses how a convolution and the depthwise layer after it would run as one."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol

from helia_aot.air.budget import Budget
from helia_aot.air.graph import Tensor
from helia_aot.air.options import Pair
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.conv.conv_folding import foldings
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_int8 import Conv
from helia_aot.targets.helium.linear.depthwise.band_plan import Band
from helia_aot.targets.helium.linear.depthwise.band_planes import Planes
from helia_aot.targets.helium.linear.depthwise.band_shallow import shallow_feeders
from helia_aot.targets.helium.linear.depthwise.band_sums import sums_feeders
from helia_aot.targets.helium.linear.depthwise.band_tasks import BandTasks
from helia_aot.targets.helium.linear.depthwise.band_tile import tiles_for
from helia_aot.targets.helium.linear.depthwise.band_turns import turn_feeders
from helia_aot.targets.helium.linear.depthwise.depthwise_finish import PixelFinish


class Feeder(Protocol):
    """A way for the convolution to fill the planes."""

    @property
    def planes(self) -> Planes: ...

    @property
    def chunk(self) -> int:
        """In pixels."""

    @property
    def scratch_bytes(self) -> int:
        """That it needs only while it makes a chunk."""

    @property
    def kept_bytes(self) -> int:
        """That it needs throughout."""

    @property
    def reads(self) -> list[int]:
        """The lowest input offset of each chunk."""

    def cost(self, band: Band) -> float:
        """In cycles, with the price of its flash. It is infinite if the band is out of reach."""

    def calls(self, convolution: Conv, tasks: BandTasks, scratch: Tensor) -> list[KernelCall]: ...


@dataclass(frozen=True)
class Choice:
    feeder: Feeder
    band: Band
    cost: float  # Of both layers, as for the feeder.

    @property
    def scratch_bytes(self) -> int:
        """The planes, then each layer's sums in turn, and what the feeder keeps."""
        sums = max(self.band.sums_bytes, self.feeder.scratch_bytes)
        return self.band.planes_bytes + sums + self.feeder.kept_bytes

    def price(self, budget: Budget) -> float:
        return costs.price(budget, self.cost, 0, self.scratch_bytes)


def faster_choices(
    convolution: Conv, axes: tuple[Axis, Axis], finish: PixelFinish, cost: float
) -> list[Choice]:
    """Than the two layers apart. The axes, the finishing and the cost are the depthwise one's."""
    rows, columns = axes
    if rows.length == rows.taps == rows.outputs == 1:  # A signal is one column, however it lies.
        rows, columns = columns, rows
    geometries = tuple(
        (folded.fold, _with_free_scratch(folded.geometry(folded.channels)))
        for folded in foldings(convolution)
    )
    for _, plan in convolution.folded.blocks:
        tiling = replace(plan.tiling, geometry=_with_free_scratch(plan.tiling.geometry))
        cost += replace(plan, tiling=tiling).cost()
    return [choice for choice in _choices(geometries, rows, columns, finish) if choice.cost < cost]


def _with_free_scratch(geometry: ConvGeometry) -> ConvGeometry:
    """Only a choice's whole scratch has a price, so one search serves any share of RAM."""
    budget = replace(geometry.budget, free_scratch=0, free_overall=0, headroom=0, zeros=0)
    return replace(geometry, budget=replace(budget, gain_per_scratch_byte=0))


@cache
def _choices(
    geometries: tuple[tuple[Pair, ConvGeometry], ...],
    rows: Axis,
    columns: Axis,
    finish: PixelFinish,
) -> list[Choice]:
    """Each takes more scratch than the one before, and costs less."""
    unfolded, found = geometries[0][1], []
    by_fold = {fold: geometry for fold, geometry in geometries if not geometry.ribbons}
    feeders: list[Feeder] = [*sums_feeders(by_fold, rows, columns)]
    feeders += shallow_feeders(unfolded, rows, columns)
    for geometry in (geometry for fold, geometry in geometries if fold == (1, 1)):
        feeders += turn_feeders(geometry, rows, columns)
    tiles = cache(lambda planes: [*tiles_for(planes, finish)])
    for feeder in feeders:
        for band in (Band(tile, feeder.chunk, unfolded.channels) for tile in tiles(feeder.planes)):
            if band.is_in_reach:
                cost = unfolded.budget.price(band.cycles(finish), band.flash, 0)
                found.append(Choice(feeder, band, feeder.cost(band) + cost))
    kept: list[Choice] = []
    for choice in sorted(found, key=lambda choice: (choice.scratch_bytes, choice.cost)):
        if not kept or choice.cost < kept[-1].cost:
            kept.append(choice)
    return kept
