"""Chooses layouts across layers, so that a tensor is written where a later copy would put it.

The input of a PAD or of a CONCATENATION becomes a strided *window* of that node's output, which may
itself be a window. `sharing.py` then places it there, and the copy need not run.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import groupby

from helia_aot.air.graph import Model, Node, Tensor
from helia_aot.air.layout import TENSOR_ALIGNMENT, Layout
from helia_aot.analysis.liveness import Liveness
from helia_aot.aot.operators import Address, AotOperator
from helia_aot.aot.operators.movement.mover import Mover
from helia_aot.aot.operators.movement.moves import BLOCKS, Move
from helia_aot.memory.placement import MemoryPlan
from helia_aot.registry import is_ours
from helia_aot.targets.target import Target

_MOST_NESTED = 6  # Windows inside one another. The search doubles with each.
_MOST_PLANNED_NODES = 8000  # In all trial plans together, so that a large model compiles quickly.

Layouts = dict[Tensor, Layout]


class Windows:
    def __init__(
        self,
        model: Model,
        operators: dict[Node, AotOperator],
        target: Target,
        resolve: Callable[[Node], AotOperator],
        plan: Callable[[], MemoryPlan],
    ) -> None:
        self._operators, self._target, self._resolve, self._plan = operators, target, resolve, plan
        self._liveness = Liveness(model.entries.values())
        self._ports = {tensor for graph in model.graphs for tensor in graph.inputs + graph.outputs}
        self._code_prices: dict[Node, float] = {}  # In cycles, to write a window.
        self._trials = _MOST_PLANNED_NODES // max(len(operators), 1)

    def choose(self) -> None:
        """Sets the layouts, and replaces the operators that they concern."""
        dense = dict(self._operators)
        while chosen := self._keep_those_that_fit():
            added = self._added_code(dense)
            if added.keys() <= self._code_prices.keys():
                return
            price = self._target.costs.flash_price([*dense.values()])
            self._code_prices |= {node: price * size for node, size in added.items()}
            self._assign(dict.fromkeys(chosen))

    def _added_code(self, dense: Mapping[Node, AotOperator]) -> dict[Node, float]:
        """The bytes of code that each node's window has cost."""
        costs, forms = self._target.costs, defaultdict(set)
        # Strides are built into a layer's routine, so layers that shared one may now need one each.
        layers = {node: _routines(op) for node, op in dense.items() if not isinstance(op, Mover)}
        for node, routines in layers.items():
            forms[routines].add(_routines(self._operators[node]))
        parted = {node: costs.routine_code for node, old in layers.items() if len(forms[old]) > 1}
        blocked = [] if _copying_blocks(dense) else _copying_blocks(self._operators)
        return parted | {node: costs.copy_blocks_code / len(blocked) for node in blocked}

    def _keep_those_that_fit(self) -> Layouts:
        """A window's whole extent is in use from its own step on, which may raise the peak."""
        sizes, chosen = None, Layouts()
        for node in reversed(self._liveness.steps):
            for layouts in self._offers(self._operators[node]) if self._trials > 0 else ():
                sizes, self._trials = sizes or self._plan().sizes, self._trials - 1
                self._assign(layouts)
                new_sizes = self._plan().sizes
                if all(size <= sizes.get(name, 0) for name, size in new_sizes.items()):
                    sizes, chosen = new_sizes, chosen | layouts
                    break
                self._assign(dict.fromkeys(layouts))
        return chosen

    def _offers(self, host: AotOperator) -> list[Layouts]:
        """The fastest windows of its dense output, and then ones that are less deeply nested."""
        node = host.node
        if not isinstance(host, Mover) or node.touches_state or len(node.outputs) != 1:
            return []
        if node.output.layout or not any(move.window for move in host.moves):
            return []
        found = [self._fastest(host, None, depth)[1] for depth in range(_MOST_NESTED, 0, -1)]
        return [layouts for layouts, _ in groupby(found) if layouts]

    def _fastest(
        self, host: AotOperator, layout: Layout | None, depth: int
    ) -> tuple[float, Layouts]:
        """The cycles of the copies that give `host` its output in `layout`, and their windows."""
        costs, total, layouts = self._target.costs, 0.0, Layouts()
        for move in host.moves_to(layout) if isinstance(host, Mover) else ():
            cycles: float = 0 if _is_shared(move) else costs.move_cycles(move, self._target)
            source = move.source.tensor if isinstance(move.source, Address) and depth else None
            if source and source not in layouts and (writer := self._writer(source, host.node)):
                cycles += self._fastest(writer, None, depth - 1)[0]
                if move.window and writer.can_write(move.window):
                    in_place, inner = self._fastest(writer, move.window, depth - 1)
                    in_place += self._code_prices.get(writer.node, 0)
                    if in_place + costs.call_cycles < cycles:
                        cycles, layouts = in_place, layouts | {source: move.window} | inner
            total += cycles
        return total, layouts

    def _writer(self, tensor: Tensor, reader: Node) -> AotOperator | None:
        """The operator that makes `tensor` and nothing else, if only `reader` ever sees it."""
        liveness = self._liveness
        if not is_ours(type(self._operators[reader])):  # A plug-in is promised dense inputs.
            return None
        if tensor in self._ports or tensor.is_state or liveness.readers[tensor] != [reader]:
            return None
        if [n.outputs for n in liveness.writers[tensor]] != [[tensor]]:
            return None
        (writer,) = liveness.writers[tensor]
        is_near = liveness.graph_starts[writer] == liveness.graph_starts[reader]
        return self._operators[writer] if is_near else None

    def _assign(self, layouts: Mapping[Tensor, Layout | None]) -> None:
        for tensor, layout in layouts.items():
            tensor.layout = layout
        users = (self._liveness.writers, self._liveness.readers)
        for node in {node for tensor in layouts for nodes in users for node in nodes[tensor]}:
            self._operators[node] = self._resolve(node)


def _routines(operator: AotOperator) -> tuple[str, ...]:
    return tuple(helper.key for helper in operator.shared_kernel_helpers())


def _copying_blocks(operators: Mapping[Node, AotOperator]) -> list[Node]:
    """The nodes that need the one routine which repeats a copy along further axes."""
    return [node for node, op in operators.items() if BLOCKS in op.shared_kernel_helpers()]


def _is_shared(move: Move) -> bool:
    """Whether one end is all of a dense tensor, which is likely to be placed at the other end."""
    if not (isinstance(move.source, Address) and move.is_plain):
        return False
    ends = move.source, move.target
    is_aligned = not any(end.offset % TENSOR_ALIGNMENT for end in ends)
    return is_aligned and any(end.tensor.extent == move.size for end in ends)
