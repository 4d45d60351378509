"""Gives the loads, dot products and stores of one line of a depthwise tile their registers."""

from dataclasses import dataclass
from itertools import count, cycle

from helia_aot.targets.helium.linear.depthwise.depthwise_plan import DepthwisePlan
from helia_aot.targets.helium.reach import BYTE_REACH, VECTOR_BYTES

_OUTPUTS = ("r1", "r2", "r4", "r6")  # A narrowing store takes only a low register.
_SUMS = (("r0", "r2"), ("r4", "r6"))


@dataclass(frozen=True)
class Product:
    """One vector of one window, for a pair of channels."""

    output: int
    sums: tuple[str, str]
    weights: tuple[str, str]
    weights_offset: int
    opens: bool
    closes: bool


@dataclass(frozen=True)
class Load:
    """One vector from each of two planes."""

    registers: tuple[str, str]
    advance: int  # Added to the pointers first, where `offset` alone would not reach.
    offset: int
    products: tuple[Product, ...]


def line_loads(plan: DepthwisePlan) -> list[Load]:
    vectors, shared = plan.vector_offsets, plan.windows_per_load
    taken = 2 * len(vectors) * shared if plan.holds_weights else 4
    inputs = cycle((f"q{n}", f"q{n + 1}") for n in range(taken, 8, 2))
    streamed = count()
    loads, pointer = [], 0
    for first in range(0, plan.line_outputs, shared):
        for index, vector in enumerate(vectors):
            products = []
            for later, output in enumerate(range(plan.line_outputs)[first : first + shared]):
                n = 2 * (index + later if plan.holds_weights else next(streamed) % 2)
                offset = 2 * VECTOR_BYTES * index - later * plan.window_step
                ends = index == 0, index == len(vectors) - 1
                products.append(
                    Product(output, _SUMS[output % 2], (f"q{n}", f"q{n + 1}"), offset, *ends)
                )
            offset = first * plan.window_step + vector - pointer
            advance = offset if abs(offset) > BYTE_REACH else 0
            pointer += advance
            loads.append(Load(next(inputs), advance, offset - advance, tuple(products)))
    return loads


def line_stores(plan: DepthwisePlan, channels: int | None) -> list[tuple[str, int | str]]:
    """Each output's pointer, and the number or register by which it then moves on.

    A store steps by a small number for free, but the code then suits only that many `channels`.
    """
    step, line_step = plan.store_steps
    count = plan.line_outputs
    if channels and line_step == count * step and step * channels <= BYTE_REACH:
        return [("r1", step * channels)] * count
    if channels and line_step * channels <= BYTE_REACH and count <= len(_OUTPUTS):
        return [(pointer, line_step * channels) for pointer in _OUTPUTS[:count]]
    within = step * channels if channels and step * channels <= BYTE_REACH else "r9"
    return [*[("r1", within)] * (count - 1), ("r1", "r6")]
