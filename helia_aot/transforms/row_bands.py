"""Lowers the peak of RAM by running the layers round it in bands, where that is worth its price."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import RESHAPES
from helia_aot.analysis.liveness import out_of_place_peak
from helia_aot.registry import RegistryContext
from helia_aot.targets.costs import SPEED_FOR_RAM, Costs
from helia_aot.transforms.chains import Link, banded_nodes, plan_bands, row_bytes
from helia_aot.transforms.layer_pairs import once_pairs_are_fused

_BAND_COUNTS = (2, 3, 4, 6, 8)
_MOST_LIMITS = 8
_MOST_NEW_NODES = 160
_OTHER_RAM = 2048  # Scratch and stack.
_OVER_PLAIN = 3  # The further price of needing more RAM than a plain runtime would.
_LEAST_GAIN = 0.05  # The estimates are rough.


@dataclass(frozen=True)
class _Cut:
    """One chain in bands."""

    steps: range
    chain: list[Link]
    bands: list[list[range]]

    def band_bytes(self, unstored: set[Tensor]) -> int:
        """The largest tensor between two links."""
        return max(
            len(rows) * row_bytes(link.source) * (link.source not in unstored)
            for band in self.bands
            for link, rows in zip(self.chain[1:], band[1:], strict=False)
        )

    @property
    def extra_calls(self) -> int:
        calls = sum(link.operator.node.type not in RESHAPES for link in self.chain)
        return calls * (len(self.bands) - 1)

    def extra_cycles(self, costs: Costs, unstored: set[Tensor]) -> float:
        cycles: float = costs.call_cycles * self.extra_calls
        for index, link in enumerate(self.chain, start=1):
            made = sum(len(band[index]) for band in self.bands)
            distinct = self.bands[-1][index].stop
            cycles += costs.cycles(link.operator) * max(made / distinct - 1, 0)
            restart = costs.restart_cycles(link.operator, is_fused=link.source in unstored)
            cycles += restart * (len(self.bands) - 1)
        return cycles


def run_peaks_in_bands(graph: Graph, registry: RegistryContext) -> None:
    costs, operators = registry.target.costs, [*map(registry.operator_for, graph.nodes)]
    links, (alive, unstored) = [*map(Link.of, operators)], once_pairs_are_fused(graph, registry)
    strip_needs = {
        step: alive[step] + operator.node.output.nbytes
        for step, operator in enumerate(operators)
        if costs.works_in_strips(operator) and operator.node.input() not in unstored
    }
    plain_peak = out_of_place_peak(graph) + _OTHER_RAM // 2
    has_planes = bool(strip_needs or unstored)
    other_ram = _OTHER_RAM + min(max(alive) // 4, costs.most_scratch) * has_planes

    def peak_of(cut: _Cut) -> int:
        """The output takes the place of the input, band by band."""
        return max(alive[cut.steps.start], alive[cut.steps.stop]) + cut.band_bytes(unstored)

    def price(limit: int, cuts: list[_Cut]) -> float:
        banded = {step for cut in cuts for step in cut.steps}
        whole = (need for step, need in strip_needs.items() if step not in banded)
        ram = max([limit, *map(peak_of, cuts), *whole])
        return (
            SPEED_FOR_RAM * math.log(ram + other_ram)
            + _OVER_PLAIN * math.log(max(1, ram / plain_peak))
            + math.log1p(sum(cut.extra_cycles(costs, unstored) for cut in cuts) / cycles)
            + costs.speed_for_flash
            * math.log1p(costs.call_flash * sum(c.extra_calls for c in cuts) / flash)
            + _LEAST_GAIN * bool(cuts)
        )

    sole = graph.sole_consumers()
    choices: list[tuple[int, list[_Cut]]] = [(max(alive), [])]
    for limit in sorted(set(alive), reverse=True)[1:_MOST_LIMITS]:
        runs = [*_steps_above(limit, alive)]
        if 2 * sum(map(len, runs)) > _MOST_NEW_NODES:
            break
        ways = [[*_cuts(steps, links, sole)] for steps in runs]
        if not all(ways) or max(alive[0], alive[-1]) > limit:
            break
        for goal in sorted({peak_of(cut) for cuts in ways for cut in cuts}):
            # For each chain, the fewest bands that meet the goal.
            picked = [next((c for c in cuts if peak_of(c) <= goal), cuts[-1]) for cuts in ways]
            if sum(len(cut.chain) * len(cut.bands) for cut in picked) <= _MOST_NEW_NODES:
                choices.append((limit, picked))
    if len(choices) == 1:
        return
    cycles, flash = 1 + sum(map(costs.cycles, operators)), costs.flash(operators)
    for cut in reversed(min(choices, key=lambda choice: price(*choice))[1]):
        nodes = banded_nodes(cut.chain, cut.bands)
        if all(_is_final(node, registry) for node in nodes):
            graph.nodes[cut.steps.start : cut.steps.stop] = nodes


def _steps_above(limit: int, alive: list[int]) -> Iterator[range]:
    """Each run of nodes with more than `limit` bytes alive between one and the next."""
    for is_above, run in groupby(range(1, len(alive) - 1), lambda step: alive[step] > limit):
        if is_above:
            steps = [*run]
            yield range(steps[0] - 1, steps[-1] + 1)


def _cuts(steps: range, links: list[Link | None], sole: dict[Tensor, Node]) -> Iterator[_Cut]:
    chain = [link for step in steps if (link := links[step])]
    nodes = [link.operator.node for link in chain]
    if len(chain) == len(steps) and all(sole.get(a.output) is b for a, b in pairwise(nodes)):
        for count in _BAND_COUNTS:
            if bands := plan_bands(chain, count):
                yield _Cut(steps, chain, bands)


def _is_final(node: Node, registry: RegistryContext) -> bool:
    """A band may be so small that the layer's kernel does not take it."""
    return registry.operator_for(node).lower() is None
