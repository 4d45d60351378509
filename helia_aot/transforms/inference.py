"""Shape inference, validation and constant folding, in one walk.

They cannot be separate passes: a RESHAPE's shape may be the value of earlier arithmetic on shapes.
Stored shapes are believed only for inputs and constants, because exports get the others wrong.
"""

from dataclasses import replace

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Graph, Model, Node, Shape, Tensor
from helia_aot.air.verifier import check_shape
from helia_aot.aot.operators import AotOperator
from helia_aot.errors import RECONVERT, CompileError, Obstacle, Unsupported
from helia_aot.limits import MAX_FOLDED_BYTES
from helia_aot.registry import RegistryContext


def infer(model: Model, registry: RegistryContext, known: tuple[Obstacle, ...] = ()) -> None:
    """Sets every activation's shape, or raises with `known` and all other obstacles."""
    walk = _Walk(registry, known)
    for graph in model.entries.values():
        walk.graph(graph)
    if walk.obstacles:
        raise CompileError(*(_with_fitting_advice(one, model) for one in walk.obstacles))


def _with_fitting_advice(obstacle: Obstacle, model: Model) -> Obstacle:
    """The way out of a problem with types depends on whether the model is quantised already."""
    if obstacle.advice != RECONVERT:
        return obstacle
    if any(tensor.quant for node in model.nodes for tensor in node.outputs):
        return replace(obstacle, advice=f"{RECONVERT} If that fails too, leave it unquantised.")
    return replace(obstacle, advice="Replace the layer, or cast its inputs inside the model.")


class _Walk:
    def __init__(self, registry: RegistryContext, known: tuple[Obstacle, ...]) -> None:
        self.registry = registry
        self.obstacles = [*known]
        self._refused = {obstacle.where for obstacle in known}
        self._doubtful: set[Tensor] = set()  # A refused node might have given it another shape.
        self._folded_bytes = 0

    def graph(self, graph: Graph) -> None:
        graph.nodes = [kept for node in graph.nodes for kept in self._visit(node)]

    def _visit(self, node: Node) -> list[Node]:
        """What stays of the node: nothing if it folds, and its parts if it is lowered on load."""
        if node.describe() not in self._refused:
            try:
                operator = self.registry.operator_for(node)
                if self._doubtful.isdisjoint(node.present_inputs) and self._check(operator):
                    if self._fold(operator):
                        return []
                    if not (operator.LOWERED_ON_LOAD and (parts := operator.lower())):
                        return [node]
                    return [k for part in parts for k in self._visit(replace(part, id=node.id))]
            except Unsupported as refusal:
                self.obstacles.append(refusal.at(node.describe()))
        # Later nodes are checked against the stored shapes, unless these may be placeholders.
        self._doubtful.update(t for t in node.outputs if self._in_doubt(node, t))
        return [node]

    def _in_doubt(self, node: Node, output: Tensor) -> bool:
        holds_shape = output.quant is None and output.dtype.numpy.kind != "f"
        inherited = not self._doubtful.isdisjoint(node.present_inputs)
        try:
            check_shape(output)
        except Unsupported:
            return True
        return inherited or holds_shape or output.size <= 1 or bool(node.subgraphs)

    def _check(self, operator: AotOperator) -> bool:
        node, count = operator.node, len(self.obstacles)
        operator.check_operands()
        operator.bind_subgraphs()
        for subgraph in node.subgraphs:
            self.graph(subgraph)
        inner = (n for graph in node.subgraphs for n in graph.nodes)
        if any(n.describe() in self._refused for n in inner) or len(self.obstacles) > count:
            return False
        self.obstacles += operator.validate()
        if len(self.obstacles) > count:
            return False
        shapes = [tuple(map(int, shape)) for shape in operator.infer_shapes()]
        for tensor, shape in zip(node.outputs, shapes, strict=True):
            _set_shape(tensor, shape)
        return True

    def _fold(self, operator: AotOperator) -> bool:
        outputs = operator.node.outputs
        if outputs and not operator.node.touches_state and not any(t.size for t in outputs):
            values = [np.zeros(tensor.shape) for tensor in outputs]
        else:
            _refuse_empty_data(operator)
            if (folded := operator.fold()) is None:
                return False
            values = [*folded]
        self._folded_bytes += sum(tensor.nbytes for tensor in outputs)
        if self._folded_bytes > MAX_FOLDED_BYTES:
            raise Unsupported("the constants computed up to here are too large to hold")
        for tensor, value in zip(outputs, values, strict=True):
            with np.errstate(all="ignore"):
                tensor.data = np.array(value).astype(tensor.dtype.numpy).reshape(tensor.shape)
        return True


def _set_shape(tensor: Tensor, shape: Shape) -> None:
    if tensor.is_state and shape != tensor.shape:
        raise Unsupported(f"it gives the shape {shape} to the state {tensor.describe()}")
    try:
        check_shape(replace(tensor, shape=shape))
    except Unsupported as fault:
        raise Unsupported(f"its result {fault.problem}", fault.advice) from fault
    tensor.shape = shape


def _refuse_empty_data(operator: AotOperator) -> None:
    """Kernels never get an empty tensor. Empty constants, such as a list of axes, are fine."""
    if operator.node.type in (OpType.CONCATENATION, OpType.SHAPE, OpType.RANK):
        return
    for index, tensor in enumerate(operator.node.inputs):
        if tensor and not tensor.size and index not in operator.CONSTANT_INPUTS:
            raise Unsupported(f"its input {tensor.name!r} is empty: {tensor.describe()}")
