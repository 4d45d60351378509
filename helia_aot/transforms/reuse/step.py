"""Rewrites a graph over a whole window as a step that takes only the new columns.

Each reused layer runs on the two pieces that `plan.py` describes, through its ordinary kernel.
State keeps the few older columns that those pieces read, and the tensors that the rest of the graph
needs whole. Once a window's worth of columns has gone in, each step gives exactly that window's
result; the steps before it give junk.

A left edge reads columns that arrived long ago. So that they need not be kept for so long, it is
computed some steps `ahead`, as soon as they are there, and only the result waits.
"""

from dataclasses import dataclass, replace

import numpy as np

from helia_aot.air.enums import OpType, Padding
from helia_aot.air.graph import Node, Tensor
from helia_aot.air.op_kinds import CONVOLUTIONS, POOLS
from helia_aot.air.window_geometry import sliding_axes
from helia_aot.analysis.columns import Columns
from helia_aot.aot.operators.linear.rewrites import padded
from helia_aot.arithmetic import ceil_div
from helia_aot.transforms.reuse.plan import ReusePlan
from helia_aot.transforms.reuse.splicing import Run, Splicer
from helia_aot.transforms.slices import slice_node


def reuse_across_windows(plan: ReusePlan) -> None:
    """Changes the plan's graph in place."""
    _StepBuilder(plan).build()


@dataclass(frozen=True)
class _Request:
    """Some columns of a tensor, as they are in the window that the left or right pieces are for."""

    tensor: Tensor
    columns: range
    is_left: bool


def _overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def _moved(columns: range, by: int) -> range:
    return range(columns.start + by, columns.stop + by)


class _StepBuilder:
    def __init__(self, plan: ReusePlan) -> None:
        self.plan, self.tracks = plan, plan.tracks
        self.moves = {n.output: n for n, reach in plan.reaches.items() if reach.only_moves}
        self.splicer = Splicer()
        self.pieces: dict[tuple[Tensor, bool], Run] = {}  # By tensor, and whether it is the left.
        self.histories: dict[Tensor, Run] = {}  # Each ends where its tensor's right piece starts.
        self.ahead = 0

    def build(self) -> None:
        graph, whole = self.plan.graph, self.plan.handed_over
        self._make_histories(whole)
        source = graph.inputs[0]
        graph.inputs = [self._buffer(source, "new", self.plan.hop).tensor]
        self.pieces[source, False] = Run.whole(
            graph.inputs[0], self._columns(source, self.plan.hop)
        )
        for node in self.plan.layers:
            self._add_layer(node)
        for tensor in whole:
            self._hand_over(tensor)
        for tensor, history in self.histories.items():
            track = self.tracks[tensor]
            self.splicer.push(history, [self.pieces[tensor, False].part(0, track.shift)])
        rest = [node for node in self.plan.nodes if node not in self.plan.reaches]
        graph.nodes = self.splicer.finish() + rest

    # What is read

    def _sides(self, tensor: Tensor) -> list[tuple[range, bool]]:
        track = self.tracks[tensor]
        return [side for side in ((track.left, True), (track.right, False)) if side[0]]

    def _underlying(self, request: _Request) -> _Request:
        """The computed columns behind a request, seen through reshapes, pads and crops."""
        tensor, columns = request.tensor, request.columns
        while True:
            columns = _overlap(columns, range(self.tracks[tensor].columns.length))
            if tensor not in self.moves:
                return _Request(tensor, columns, request.is_left)
            node = self.moves[tensor]
            tensor, columns = node.input(), _moved(columns, -self.plan.reaches[node].lead)

    def _make_histories(self, whole: list[Tensor]) -> None:
        requests = [_Request(tensor, *side) for tensor in whole for side in self._sides(tensor)]
        requests += [
            _Request(tensor, self.plan.reaches[node].reads(columns), is_left)
            for node in self.plan.layers
            for columns, is_left in self._sides(node.output)
            for tensor in node.present_inputs
            if tensor in self.tracks
        ]
        clean_reads = [
            (request, columns)
            for request in map(self._underlying, requests)
            if (columns := _overlap(request.columns, self.tracks[request.tensor].clean))
        ]
        room = [
            (self.tracks[request.tensor].clean.stop - columns.stop)
            // self.tracks[request.tensor].shift
            for request, columns in clean_reads
            if request.is_left
        ]
        self.ahead = min(min(room, default=0), (self.plan.window.length - 1) // self.plan.hop)
        depths: dict[Tensor, int] = {}
        for request, columns in clean_reads:
            track = self.tracks[request.tensor]
            oldest = columns.start + request.is_left * self.ahead * track.shift
            depths[request.tensor] = max(depths.get(request.tensor, 0), track.right.start - oldest)
        for tensor, depth in depths.items():
            if depth:
                self.histories[tensor] = self._buffer(tensor, "history", depth, is_state=True)

    def _runs(self, request: _Request, fill: np.ndarray | None = None) -> list[Run]:
        """Where the columns are to be found, in order. Those outside the tensor hold `fill`."""
        tensor, wanted = request.tensor, request.columns
        track = self.tracks[tensor]
        inside = _overlap(wanted, range(track.columns.length))
        if not inside:
            return self._padding(tensor, len(wanted), fill)
        if node := self.moves.get(tensor):
            moved = _moved(inside, -self.plan.reaches[node].lead)
            value = node.input(2).values if node.type == OpType.PADV2 else None
            runs = self._runs(_Request(node.input(), moved, request.is_left), value)
        elif request.is_left:
            edge, clean = _overlap(inside, track.left), _overlap(inside, track.clean)
            runs = [self.pieces[tensor, True].part(edge.start, edge.stop)] if edge else []
            runs += self._recent(tensor, _moved(clean, self.ahead * track.shift))
        else:
            runs = self._recent(tensor, inside)
        before, after = inside.start - wanted.start, wanted.stop - inside.stop
        return self._padding(tensor, before, fill) + runs + self._padding(tensor, after, fill)

    def _recent(self, tensor: Tensor, columns: range) -> list[Run]:
        right = self.tracks[tensor].right
        runs = []
        if older := _overlap(columns, range(right.start)):
            history = self.histories[tensor]
            first = right.start - history.count
            runs.append(history.part(older.start - first, older.stop - first))
        if newer := _moved(_overlap(columns, right), -right.start):
            runs.append(self.pieces[tensor, False].part(newer.start, newer.stop))
        return runs

    def _padding(self, tensor: Tensor, count: int, fill: np.ndarray | None = None) -> list[Run]:
        if not count:
            return []
        columns = self._columns(tensor, count)
        value = tensor.zero_point if fill is None else fill.item()
        values = np.full((columns.rows, count, columns.depth), value, tensor.dtype.numpy)
        return [Run.whole(Tensor.constant("padding", values, tensor.quant), columns)]

    # What is computed

    def _columns(self, tensor: Tensor, count: int) -> Columns:
        return replace(self.tracks[tensor].columns, length=count)

    def _buffer(self, tensor: Tensor, suffix: str, count: int, is_state: bool = False) -> Run:
        buffer = tensor.like(suffix, self.tracks[tensor].columns.resized(tensor.shape, count))
        buffer.is_state = is_state
        return Run.whole(buffer, self._columns(tensor, count))

    def _joined(self, tensor: Tensor, runs: list[Run]) -> Tensor:
        target = self._buffer(tensor, "joined", sum(run.count for run in runs))
        return self.splicer.join(target, runs)

    def _add_layer(self, node: Node) -> None:
        nodes = []
        for columns, is_left in self._sides(node.output):
            if self._is_padded_pool(node):
                nodes.append(self._padded_pool_piece(node, columns, is_left))
                continue
            reads = self.plan.reaches[node].reads(columns)
            operands = {
                tensor: self._joined(tensor, self._runs(_Request(tensor, reads, is_left)))
                for tensor in dict.fromkeys(node.present_inputs)
                if tensor in self.tracks
            }
            piece = self._buffer(node.output, "left" if is_left else "right", len(columns))
            self.pieces[node.output, is_left] = piece
            inputs = [tensor and operands.get(tensor, tensor) for tensor in node.inputs]
            if node.type == OpType.SLICE:  # Its size is an operand.
                begin = tuple(node.input(1).values.tolist())
                nodes.append(slice_node(operands[node.input()], begin, piece.tensor, node.id))
            else:
                nodes += self._unpadded(node, replace(node, inputs=inputs, outputs=[piece.tensor]))
        self.splicer.add(nodes)

    def _time_axis(self, node: Node) -> int | None:
        """The axis of time, if the node is a convolution or pool that slides along it."""
        if node.type not in CONVOLUTIONS | POOLS:
            return None
        return self.tracks[node.input()].columns.axis_in(node.input().shape) or None

    def _unpadded(self, original: Node, piece: Node) -> list[Node]:
        """The piece's input holds the padding in time already. A PAD adds that across time."""
        if (axis := self._time_axis(original)) is None:
            return [piece]
        piece.options = replace(piece.options, padding=Padding.VALID)
        across = 2 if axis == 1 else 1  # The image's other axis.
        margins = sliding_axes(original)[across - 1].pads
        if not any(margins):
            return [piece]
        pad = padded(piece.input(), [margins if each == across else (0, 0) for each in range(4)])
        pad.id, piece.inputs[0] = piece.id, pad.output
        return [pad, piece]

    def _is_padded_pool(self, node: Node) -> bool:
        slides = node.type in POOLS and self._time_axis(node)
        return bool(slides) and any(any(axis.pads) for axis in sliding_axes(node))

    def _padded_pool_piece(self, node: Node, columns: range, is_left: bool) -> Node:
        """A pool leaves its padding out, which no value can stand for. So it keeps its padding,
        and its input is lengthened until that falls where it should. The extra outputs are junk.
        """
        source, reach = node.input(), self.plan.reaches[node]
        length = self.tracks[source].columns.length
        reads = _overlap(reach.reads(columns), range(length))
        first = reads.start // reach.stride
        before = reads.start - first * reach.stride
        after = (length - reads.stop) % reach.stride
        runs = self._runs(_Request(source, reads, is_left))
        runs = self._padding(source, before) + runs + self._padding(source, after)
        count = ceil_div(before + len(reads) + after, reach.stride)
        output = self._buffer(node.output, "left" if is_left else "right", count)
        self.pieces[node.output, is_left] = output.part(columns.start - first, columns.stop - first)
        return replace(node, inputs=[self._joined(source, runs)], outputs=[output.tensor])

    def _hand_over(self, tensor: Tensor) -> None:
        """Makes `tensor` state that holds the whole window, for the rest of the graph to read."""
        track = self.tracks[tensor]
        tensor.is_state = True
        whole = Run.whole(tensor, track.columns)
        kept = whole.part(track.clean.start + track.shift, track.clean.stop)
        runs = [kept, *self._runs(_Request(tensor, track.right, False))]
        self.splicer.fill(whole.part(track.clean.start, track.used), runs)
        if not track.left:
            return
        edge, runs = whole.part(0, len(track.left)), self._runs(_Request(tensor, track.left, True))
        if self.ahead:
            waiting = self._buffer(tensor, "edges", self.ahead * edge.count, is_state=True)
            self.splicer.fill(edge, [waiting.part(0, edge.count)])
            self.splicer.push(waiting, runs)
        else:
            self.splicer.fill(edge, runs)
