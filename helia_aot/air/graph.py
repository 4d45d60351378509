"""Tensors, nodes, graphs and models. They compare by identity, so they can key a dict."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from helia_aot.air.budget import Budget
from helia_aot.air.enums import DType, OpType
from helia_aot.air.layout import Layout

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero point), for the whole tensor or along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    @property
    def per_channel(self) -> bool:
        return len(self.scales) > 1


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: DType
    shape: Shape
    quant: Quantization | None = None
    data: np.ndarray | None = field(default=None, repr=False)  # A constant, or state's first value.
    is_state: bool = False  # It outlives a run. Any node that lists it as an output may write it.
    is_local: bool = False  # State that each run writes before reading it, as a loop does.
    file_index: int | None = None  # In its subgraph of the .tflite. Names need not be unique.
    layout: Layout | None = None  # Dense by default. It is chosen last, with the memory plan.

    @classmethod
    def constant(cls, name: str, data: np.ndarray, quant: Quantization | None = None) -> Self:
        return cls(name, DType(data.dtype.name), data.shape, quant, data)

    def like(self, suffix: str, shape: Shape | None = None) -> "Tensor":
        """A new activation of the same type and quantisation."""
        shape = self.shape if shape is None else shape
        return Tensor(f"{self.name}/{suffix}", self.dtype, shape, self.quant)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.size

    @property
    def extent(self) -> int:
        """The bytes from its address to the end of its last element."""
        return self.layout.last_offset(self.shape) + self.dtype.size if self.layout else self.nbytes

    @property
    def is_constant(self) -> bool:
        return self.data is not None and not self.is_state

    @property
    def outlives_run(self) -> bool:
        return self.is_state and not self.is_local

    @property
    def values(self) -> np.ndarray:
        assert self.data is not None, f"{self.name} is not a constant"
        return self.data

    @property
    def scale(self) -> float:
        return self.quant.scales[0] if self.quant else 1.0

    @property
    def zero_point(self) -> int:
        return self.quant.zero_points[0] if self.quant else 0

    def initial_value(self) -> np.ndarray:
        """What state holds after init: its data, or else real zero."""
        if self.data is not None:
            return self.data
        return np.full(self.shape, self.zero_point, self.dtype.numpy)

    def describe(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Epilogue:
    """Work of later nodes, which a pass has fused into this one's kernel."""

    pool: tuple[int, int] = (1, 1)  # The rows and columns of a max pool whose windows tile.
    # After any pool: the output byte for each int8 result from -128 up, and that result's scale.
    table: bytes | None = None
    result_quant: Quantization | None = None


@dataclass(eq=False)
class Node:
    type: str  # An OpType, a custom operator's name, or a form that lowering made.
    inputs: list[Tensor | None]  # None stands for an optional input that is absent.
    outputs: list[Tensor]
    options: Any = None
    id: str = ""  # Its index in the file: "3", or "1.3" in subgraph 1. Derived nodes inherit it.
    subgraphs: list["Graph"] = field(default_factory=list)
    epilogue: Epilogue = Epilogue()
    budget: Budget = field(default_factory=Budget)

    def input(self, index: int = 0) -> Tensor:
        tensor = self.inputs[index]
        assert tensor is not None, f"{self.describe()} lacks input {index}"
        return tensor

    def optional_input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    @property
    def present_inputs(self) -> list[Tensor]:
        return [*filter(None, self.inputs)]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def varying_inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.present_inputs if not tensor.is_constant]

    @property
    def inner_nodes(self) -> list["Node"]:
        """The nodes of its subgraphs, at any depth."""
        return [node for sub in self.subgraphs for g in sub.with_subgraphs() for node in g.nodes]

    @property
    def touches_state(self) -> bool:
        nodes = (self, *self.inner_nodes) if self.subgraphs else (self,)
        return any(t.is_state for node in nodes for t in node.present_inputs + node.outputs)

    @property
    def writes_state(self) -> bool:
        return any(t.is_state for node in (self, *self.inner_nodes) for t in node.outputs)

    def become_reshape(self, source: Tensor) -> None:
        """Makes this a view of `source`, once an earlier node has taken over its work."""
        self.type, self.inputs, self.options = OpType.RESHAPE, [source], None

    def describe(self) -> str:
        return f"node {self.id} ({self.type})"


@dataclass(eq=False)
class Graph:
    name: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    nodes: list[Node]  # In the order in which they run.

    def producers(self) -> dict[Tensor, Node]:
        return {tensor: node for node in self.nodes for tensor in node.outputs}

    def consumers(self) -> defaultdict[Tensor, list[Node]]:
        """The nodes that read each tensor. Being a graph output is a use that this leaves out."""
        readers: defaultdict[Tensor, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for tensor in dict.fromkeys(node.present_inputs):
                readers[tensor].append(node)
        return readers

    def sole_consumers(self) -> dict[Tensor, Node]:
        """The one reader of each tensor that nothing else can see."""
        return {
            tensor: readers[0]
            for tensor, readers in self.consumers().items()
            if len(readers) == 1 and not tensor.is_state and tensor not in self.outputs
        }

    def rewrite(self, replacements: Callable[[Node], Iterable[Node] | None]) -> None:
        """Puts each node's replacements in its place. With none, the node stays."""
        self.nodes = [new for node in self.nodes for new in replacements(node) or [node]]

    def with_subgraphs(self) -> Iterator["Graph"]:
        """Every graph under this one, innermost first, and then this one."""
        for node in self.nodes:
            for subgraph in node.subgraphs:
                yield from subgraph.with_subgraphs()
        yield self


@dataclass(eq=False)
class Model:
    """Entry `e` becomes `<prefix>_e_run`. Entries share the arena, state, weights and kernels."""

    entries: dict[str, Graph]

    @property
    def main(self) -> Graph:
        return next(iter(self.entries.values()))

    @property
    def graphs(self) -> list[Graph]:
        found = (graph for entry in self.entries.values() for graph in entry.with_subgraphs())
        return [*dict.fromkeys(found)]

    @property
    def nodes(self) -> list[Node]:
        return [node for graph in self.graphs for node in graph.nodes]

    @property
    def has_state(self) -> bool:
        return bool(lasting_state(self.nodes))

    def copy(self) -> "Model":
        """New tensors, nodes and graphs, which share only arrays and options with these."""
        tensors: dict[Tensor, Tensor] = {}

        def twin(tensor: Tensor) -> Tensor:
            return tensors.get(tensor) or tensors.setdefault(tensor, Tensor(**vars(tensor)))

        def copy_node(node: Node) -> Node:
            return replace(
                node,
                inputs=[tensor and twin(tensor) for tensor in node.inputs],
                outputs=[*map(twin, node.outputs)],
                subgraphs=[*map(copy_graph, node.subgraphs)],
            )

        def copy_graph(graph: Graph) -> Graph:
            inputs, outputs = [*map(twin, graph.inputs)], [*map(twin, graph.outputs)]
            return Graph(graph.name, inputs, outputs, [*map(copy_node, graph.nodes)])

        return replace(self, entries={name: copy_graph(g) for name, g in self.entries.items()})


def lasting_state(nodes: Iterable[Node]) -> list[Tensor]:
    """The tensors of these nodes that keep their values from one run to the next."""
    tensors = (tensor for node in nodes for tensor in node.present_inputs + node.outputs)
    return [tensor for tensor in dict.fromkeys(tensors) if tensor.outlives_run]
