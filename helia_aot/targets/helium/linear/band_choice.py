"""Chooses how a convolution and the depthwise layer after it would run as one."""

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import cast

from helia_aot.air.budget import Budget
from helia_aot.air.options import Pair
from helia_aot.air.window_geometry import Axis
from helia_aot.targets.helium import TARGET, costs
from helia_aot.targets.helium.linear.band_feed import FinishToPlanes, has_pointers_for
from helia_aot.targets.helium.linear.band_plan import Band, batches_for
from helia_aot.targets.helium.linear.band_planes import planes_for
from helia_aot.targets.helium.linear.band_tile import tiles_for
from helia_aot.targets.helium.linear.conv_folding import foldings
from helia_aot.targets.helium.linear.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv_int8 import Conv
from helia_aot.targets.helium.linear.conv_plan import ConvPlan, best_of_each_kind
from helia_aot.targets.helium.linear.conv_tiling import Tiling, tilings_for
from helia_aot.targets.helium.linear.depthwise_finish import PixelFinish


@dataclass(frozen=True)
class Sums:
    """How the convolution makes them."""

    fold: Pair
    plan: ConvPlan
    cost: float  # In cycles, with the price of its flash.


@dataclass(frozen=True)
class Choice:
    sums: Sums
    band: Band
    batch: int
    cost: float  # As for the sums.

    @property
    def scratch_bytes(self) -> int:
        """The planes, and then each layer's sums in turn."""
        sums = max(self.band.sums_bytes(self.batch), self.sums.plan.scratch_bytes)
        return self.band.planes_bytes + sums

    def price(self, budget: Budget) -> float:
        return with_price_of_ram(self.cost, self.scratch_bytes, budget)


def with_price_of_ram(cycles: float, size: int, budget: Budget) -> float:
    """Even what the budget calls free may be the model's peak."""
    share = costs.FREE_SCRATCH_PRICE * size * budget.gain_per_scratch_byte
    return budget.price(cycles * (1 + share), 0, size)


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
    channels, budget = geometries[0][1].channels, geometries[0][1].budget
    tilings = [(fold, one) for fold, geometry in geometries for one in _tilings(geometry, channels)]
    if not tilings:
        return []
    feed = cast(FinishToPlanes, tilings[0][1].finish)  # All have the same pool and table.
    fitting = TARGET.costs.most_scratch // (4 * channels * feed.pool[1])
    largest, found = max(1, min(fitting, rows.length * columns.length)), []

    @cache
    def best_sums(chunk: int) -> Sums | None:
        ways = (_sums(fold, tiling, chunk * channels) for fold, tiling in tilings)
        return min(filter(None, ways), key=lambda sums: sums.cost, default=None)

    for planes in (one for one in planes_for(rows, columns) if has_pointers_for(one, feed)):
        chunks = range(planes.block_pixels, largest + planes.block_pixels, planes.block_pixels)
        for tile, chunk in product(tiles_for(planes, finish), chunks):
            band = Band(tile, chunk, channels)
            if (sums := best_sums(chunk)) and band.is_in_reach:
                for batch in batches_for(channels):
                    cost = budget.price(band.cycles(batch, finish), band.flash, 0)
                    found.append(Choice(sums, band, batch, sums.cost + cost))
    kept: list[Choice] = []
    for choice in sorted(found, key=lambda choice: (choice.scratch_bytes, choice.cost)):
        if not kept or choice.cost < kept[-1].cost:
            kept.append(choice)
    return kept


def _tilings(geometry: ConvGeometry, plane_count: int) -> list[Tiling]:
    return best_of_each_kind(
        replace(tiling, finish=FinishToPlanes(**vars(tiling.finish), plane_count=plane_count))
        for tiling in tilings_for(geometry)
        if tiling.finish.vectors == 2 and tiling.finish.pool[0] == 1
    )


def _sums(fold: Pair, tiling: Tiling, results: int) -> Sums | None:
    """If the tiling can make chunks of so many results, each after the last."""
    geometry = tiling.geometry
    (images, _), (lines, _), (columns, _) = geometry.images, geometry.lines, geometry.columns
    windows, spare = divmod(results, tiling.finish.channels)
    shape = (1, windows) if lines == 1 or windows < columns else (windows // columns, columns)
    if spare or images > 1 or math.prod(shape) != windows or (lines > 1 and columns % shape[1]):
        return None
    plan = ConvPlan(tiling, shape)
    follows_on = plan.is_feasible and plan.spans(1)[-1].start % shape[1] == 0
    return Sums(fold, plan, plan.cost()) if follows_on else None
