"""Chooses a layer's kernel, how its windows reach it, how much to unroll, and its chunk."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from helia_aot.air.budget import Budget
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.portable.costs import CACHED_WEIGHTS, MISS_CYCLES
from helia_aot.targets.portable.products.geometry import Geometry, Unit
from helia_aot.targets.portable.products.plain import Plain
from helia_aot.targets.portable.products.plan import Plan, Reading
from helia_aot.targets.portable.products.product import Constants, Filters, Product

Kernels = Sequence[type[Product]]
_MOST_CHUNK_SITES = 64
_MOST_EXCESS = 1536  # Bytes over its budget that a layer's shortest strip may take, at a price.
_NEARLY_AS_GOOD = 1.005  # A chunk within this of the best price wins if it is smaller.


def plan_layer(
    geometry: Geometry,
    filters: Filters,
    kernels: Kernels,
    budget: Budget,
    constants: Constants = Constants.BETWEEN,
) -> Plan:
    """The cheapest plan. Weights that none of `kernels` can take exactly go to the plain C."""
    plans = [
        _tuned(Plan(geometry, product, reading, width, 1, 1), budget)
        for product in (kernel(filters, constants) for kernel in kernels)
        if product.is_exact
        for reading in _readings(geometry, product)
        for width in product.WIDTHS
    ]
    if not plans and Plain not in kernels:
        return plan_layer(geometry, filters, [Plain], budget, constants)
    # Even the shortest strip of a deep window may be too large, whatever speed it would buy.
    limit = budget.free_overall + _MOST_EXCESS
    return min(plans, key=lambda plan: (plan.ram_bytes > limit, plan.price(budget)))


def _readings(geometry: Geometry, product: Product) -> Iterator[Reading]:
    window, columns, along = geometry.window, geometry.columns, geometry.taps_along
    if geometry.border:  # Each pixel is a unit, which comes from the image or from the padding.
        across, depth = geometry.taps_across.size, geometry.depth
        for unit in product.units(window[0, 0], depth, aligned=not depth % 4):
            yield Reading(unit, along.size * across, columns.step // depth * across)
        return
    runs = Unit.covering(window, columns.step, 1, by_words=False).even_runs
    pools_are_whole = not geometry.lines.size % geometry.pool[0]  # Only a strip can repeat a line.
    if runs and pools_are_whole and product.VALUE_BYTES == 1:
        yield Reading(None, runs=runs)
    if product.constants is Constants.BETWEEN:  # A lone row has no scratch.
        spans = geometry.images, geometry.lines, columns
        aligned = not any(span.step % 4 for span in spans if span.size > 1)
        yield from map(Reading, product.units(window, columns.step, aligned))
        stride, is_uneven = divmod(columns.step, along.step)
        if not is_uneven and 0 < stride < along.size:
            for unit in product.units(window[0], along.step, aligned and not along.step % 4):
                yield Reading(unit, along.size, stride)


def _tuned(plan: Plan, budget: Budget) -> Plan:
    """The unrolling and the chunk hardly affect each other, so they are chosen in turn."""
    sites = max(1, plan.geometry.columns.size // plan.site_pixels)
    sizes = range(1, min(sites, _MOST_CHUNK_SITES) + 1)
    plans = [replace(plan, chunk=n) for n in sorted({ceil_div(sites, sites // n) for n in sizes})]
    unrolled = min(_unrollings(plans[-1]), key=lambda each: each.price(budget)).unrolled
    smallest, *others = (replace(each, unrolled=unrolled) for each in plans)
    plans = [smallest, *(each for each in others if each.ram_bytes <= budget.free_overall)]
    misses = MISS_CYCLES * plan.weights_bytes * (plan.weights_bytes > CACHED_WEIGHTS)
    prices = [each.price(budget) + each.chunks * misses for each in plans]
    good_enough = _NEARLY_AS_GOOD * min(prices)
    return next(each for each, price in zip(plans, prices, strict=True) if price <= good_enough)


def _unrollings(plan: Plan) -> Iterator[Plan]:
    most = plan.product.MOST_WRITTEN_STEPS
    for steps in range(1, min(most, plan.parts[0].tile.steps) + 1):
        unrolled = replace(plan, unrolled=steps)
        if unrolled.parts[0].tile.written_steps <= most:
            yield unrolled
