"""Chooses a layer's kernel, how its windows reach it, how much to unroll, and its chunk."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from helia_aot.air.budget import Budget
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.portable.products.geometry import Geometry
from helia_aot.targets.portable.products.plan import Plan, Reading
from helia_aot.targets.portable.products.product import Product

_MOST_CHUNK_SITES = 64
_NEARLY_AS_GOOD = 1.005  # A chunk within this of the best price wins if it is smaller.


def plan_products(geometry: Geometry, products: Iterable[Product], budget: Budget) -> Plan | None:
    """The cheapest plan, if any of the kernels can take the layer."""
    plans = [
        _tuned(Plan(geometry, product, reading, width, 1, 1), budget)
        for product in products
        if product.is_exact and (product.TAKES_POOLS or geometry.pool == (1, 1))
        for reading in _readings(geometry, product)
        for width in product.WIDTHS
    ]
    return min(plans, key=lambda plan: plan.price(budget), default=None)


def _readings(geometry: Geometry, product: Product) -> Iterator[Reading]:
    window, columns, along = geometry.window, geometry.columns, geometry.taps_along
    in_order = window.ravel()[np.argsort(geometry.weight_indices, axis=None)]
    is_one_run = (in_order == np.arange(window.size)).all() and geometry.pool[0] == 1
    if is_one_run and product.VALUE_BYTES == 1:
        yield Reading(None)
    elif product.GATHER:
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
    most = plan.product.MOST_WRITTEN_STEPS
    unrollings = (replace(plans[-1], unrolled=steps) for steps in range(1, most + 1))
    short = {
        tile.written_steps: each
        for each in unrollings
        if (tile := each.parts[0].tile).written_steps <= most
    }
    unrolled = min(short.values(), key=lambda each: each.price(budget)).unrolled
    plans = [replace(each, unrolled=unrolled) for each in plans]
    prices = [each.price(budget) for each in plans]
    good_enough = _NEARLY_AS_GOOD * min(prices)
    return next(each for each, price in zip(plans, prices, strict=True) if price <= good_enough)
