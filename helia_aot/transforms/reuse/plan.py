"""Decides which layers keep their columns from one window to the next.

A column is *clean* if no padding went into it. It then has the same value in the next window, where
it stands `shift` places further left. So a step computes only two pieces of each tensor:

    0          clean.start                     clean.stop - shift     clean.stop       used
    | left edge |   kept from earlier windows   |        new          |   right edge   |
    `-- `left` -'                               `-------------- `right` ---------------'
"""

from dataclasses import dataclass, replace

from helia_aot.air.graph import Graph, Node, Tensor
from helia_aot.air.op_kinds import PADS
from helia_aot.analysis.columns import Columns
from helia_aot.analysis.reach import Reach, reach_of
from helia_aot.registry import RegistryContext
from helia_aot.transforms.slices import as_plain_slices

_LEAST_SAVING = 0.035  # The share of the work that reuse must save, as the estimates are rough.


@dataclass(frozen=True)
class Track:
    """How one tensor moves when the window does."""

    columns: Columns
    stride: int  # Columns of the model's input to one of these.
    shift: int
    clean: range
    used: int  # Nothing reads the columns from here on.

    @property
    def left(self) -> range:
        return range(self.clean.start)

    @property
    def right(self) -> range:
        return range(self.clean.stop - self.shift, self.used)


class ReusePlan:
    """The longest run of leading layers that are local in time, and whose stride divides `hop`."""

    def __init__(self, graph: Graph, window: Columns, hop: int, registry: RegistryContext) -> None:
        self.graph, self.window, self.hop = graph, window, hop
        self.registry = registry
        self.nodes = graph.nodes  # With the splits and slices that it may reuse in one form.
        self.tracks: dict[Tensor, Track] = {}
        self.reaches: dict[Node, Reach] = {}
        self.obstacle = ""  # Why the run of layers ends where it does.
        self.wanted_stride = 1  # The hop must be a multiple of it for the run to go further.
        if hop < window.length:
            self._follow_time()
            self._trim()
        else:
            self.obstacle = f"a hop of {hop} leaves no overlap between windows of {window.length}"

    @property
    def layers(self) -> list[Node]:
        return [node for node, reach in self.reaches.items() if not reach.only_moves]

    @property
    def handed_over(self) -> list[Tensor]:
        """What the rest of the graph reads, and so needs whole."""
        rest = (node for node in self.nodes if node not in self.reaches)
        read = [*(tensor for node in rest for tensor in node.present_inputs), *self.graph.outputs]
        return [tensor for tensor in dict.fromkeys(read) if tensor in self.tracks]

    @property
    def work_left(self) -> float:
        """An estimate of a step's cost, as a share of the whole window's."""
        costs = self.registry.target.costs
        whole = costs.byte_cycles * self.graph.inputs[0].nbytes
        step = costs.byte_cycles * sum(tensor.nbytes for tensor in self.handed_over)
        for node in self.nodes:
            operator, reach = self.registry.operator_for(node), self.reaches.get(node)
            if (reach and reach.only_moves) or operator.view():
                continue
            cycles, shares = costs.cycles(operator), [1.0]
            if track := reach and self.tracks[node.output]:
                shares = [len(p) / track.columns.length for p in (track.left, track.right) if p]
            whole += cycles + costs.call_cycles
            step += sum(cycles * share + costs.call_cycles for share in shares)
        return step / whole

    @property
    def pays(self) -> bool:
        return bool(self.layers) and self.work_left < 1 - _LEAST_SAVING

    def at(self, hop: int) -> "ReusePlan":
        return ReusePlan(self.graph, self.window, hop, self.registry)

    def _follow_time(self) -> None:
        source, length = self.graph.inputs[0], self.window.length
        self.tracks[source] = Track(self.window, 1, self.hop, range(length), length)
        self.nodes = []
        for node in self.graph.nodes:
            if not any(tensor in self.tracks for tensor in node.present_inputs):
                self.nodes.append(node)
                continue
            parts = as_plain_slices(node, self.registry) or [node]
            followed = [self._follow(part) for part in parts]
            self.nodes += parts if any(followed) else [node]

    def _follow(self, node: Node) -> bool:
        sources = {t: self.tracks[t] for t in node.present_inputs if t in self.tracks}
        reach = reach_of(node, {tensor: track.columns for tensor, track in sources.items()})
        strides = {track.stride for track in sources.values()}
        if not reach or len(strides) > 1 or _pads_time_and_more(node, reach, sources):
            return self._stop_at(node, "needs the whole window")
        stride = strides.pop() * reach.stride
        if self.hop % stride:
            self.wanted_stride = max(self.wanted_stride, stride)
            return self._stop_at(
                node, f"has a total stride of {stride}, which does not divide the hop"
            )
        start = max(track.clean.start for track in sources.values())
        clean = reach.made_from(range(start, min(track.clean.stop for track in sources.values())))
        shift = self.hop // stride
        if len(clean) <= shift:
            return self._stop_at(node, "has no column that is the same in two windows")
        self.reaches[node] = reach
        self.tracks[node.output] = Track(reach.output, stride, shift, clean, reach.output.length)
        return True

    def _stop_at(self, node: Node, because: str) -> bool:
        self.obstacle = self.obstacle or f"{node.describe()} {because}"
        return False

    def _trim(self) -> None:
        """Drops the last columns where a stride leaves them unread, so that pieces line up."""
        read_to = {tensor: self.tracks[tensor].used for tensor in self.handed_over}
        for node, reach in reversed(self.reaches.items()):
            track = self.tracks[node.output]
            used = min(max(read_to.get(node.output, 0), track.left.stop + track.shift), track.used)
            clean = range(track.clean.start, min(track.clean.stop, used))
            self.tracks[node.output] = replace(track, clean=clean, used=used)
            for tensor in node.present_inputs:
                read_to[tensor] = max(read_to.get(tensor, 0), reach.reads(range(used)).stop)


def _pads_time_and_more(node: Node, reach: Reach, sources: dict[Tensor, Track]) -> bool:
    """A step pads in time by copying columns, and such a copy can change nothing else."""
    if node.type not in PADS or reach.only_moves:
        return False
    return reach.output.length != sources[node.input()].columns.length
