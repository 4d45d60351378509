"""How often a pack gives a verdict, and how much of one window's work serves the next."""

from helia_aot.air.graph import Graph
from helia_aot.analysis.columns import Columns
from helia_aot.registry import RegistryContext
from helia_aot.targets.cpus import Cpu
from helia_aot.transforms.reuse.advice import best_hop, describe_reuse
from helia_aot.transforms.reuse.plan import ReusePlan
from packager.card.draft import Draft
from packager.engine.contract import MAX_PERIOD_MS
from packager.frontends.base import FrontEnd, Geometry
from packager.frontends.features import FeaturesFrontEnd


def plan_reuse(graph: Graph, geometry: Geometry, hop: int) -> ReusePlan:
    rows, depth = (1, geometry.features) if geometry.time_first else (geometry.features, 1)
    # The kit's core sets the prices, so that a model has the same default hop on every core.
    registry = RegistryContext.default().for_target(Cpu.CORTEX_M55.core.target)
    return ReusePlan(graph, Columns(rows, geometry.window, depth), hop, registry)


def settle_hop(draft: Draft, graph: Graph, front_end: FrontEnd, obstacle: str) -> tuple[int, bool]:
    """The hop, and whether to reuse. `obstacle` is whatever rules reuse out at every hop."""
    if isinstance(front_end, FeaturesFrontEnd):  # Each of its columns is a whole window's.
        _show_hop(draft, front_end.hop)
        return 1, False
    geometry = front_end.geometry
    if front_end.default_hop:
        draft.infer("hop", front_end.default_hop, "the front end")
    usual = front_end.usual_hop
    hop = draft.card.hop or (usual if obstacle else best_hop(plan_reuse(graph, geometry, usual)))
    _show_hop(draft, hop)
    if obstacle:
        draft.show("reuse", f"none: {obstacle}", "the compiler")
        return hop, False
    plan = plan_reuse(graph, geometry, hop)
    draft.show("reuse", describe_reuse(plan), "the compiler")
    return hop, plan.pays


def _show_hop(draft: Draft, steps: int) -> None:
    draft.show("hop", f"{steps} step{'s' * (steps > 1)}")


def settle_period(draft: Draft, front_end: FrontEnd, hop: int) -> int:
    between_verdicts = round(1000 * hop / front_end.columns_per_second)
    draft.infer("period_ms", min(max(between_verdicts, 1), MAX_PERIOD_MS), "the hop")
    draft.show("period_ms", str(draft.card.period_ms))
    return draft.card.period_ms or 0
