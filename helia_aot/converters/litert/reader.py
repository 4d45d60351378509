"""Reads a .tflite flatbuffer into AIR, trusting none of its offsets or sizes."""

import struct
from collections import Counter
from functools import cache
from typing import Any

import tflite
from flatbuffers.number_types import Int32Flags

from helia_aot import limits
from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Model, Node, Shape, Tensor
from helia_aot.air.op_kinds import FUSED_RECURRENT, PADS
from helia_aot.converters.litert.bidirectional import one_way_lstms
from helia_aot.converters.litert.composites import COMPOSITE, inlined
from helia_aot.converters.litert.foreign import not_a_model, unknown_operator
from helia_aot.converters.litert.input_sizes import InputSizes, size_inputs
from helia_aot.converters.litert.narrow_weights import keep_weights_narrow
from helia_aot.converters.litert.op_parsers import (
    OperatorSource,
    ParserRegistry,
    bidirectional_options,
    vector,
)
from helia_aot.converters.litert.tensor_lists import restore_list_updates
from helia_aot.converters.litert.tensors import complete_tensor, declare_tensor, signature
from helia_aot.converters.litert.unsigned import make_activations_signed
from helia_aot.converters.litert.variables import mark_shared_memories, resolve_variables
from helia_aot.errors import CompileError, InputShapeError, Obstacle, Unsupported

_OPERATOR_NAMES = {v: k for k, v in vars(tflite.BuiltinOperator).items() if isinstance(v, int)}
_STATEFUL = {OpType.SVDF, *FUSED_RECURRENT}
_MAX_NAME = 200  # Bytes. The rest is cut off.
_WIDE_CODE_SLOT = 10  # Where the vtable of an OperatorCode has its 32-bit builtin_code.
# Parts of a file can point at the same bytes, so a small one can describe a vast model.
_BUDGETS = {
    "nodes": limits.MAX_NODES,
    "tensors": limits.MAX_TENSORS,
    "operands": 16 * limits.MAX_NODES,
    "scales": 64 * limits.MAX_TENSORS,
    "bytes of weights and names": 2 * limits.MAX_FILE_BYTES,
}
# What reading a damaged flatbuffer can raise.
DAMAGE = (struct.error, LookupError, ValueError, TypeError, AttributeError, OverflowError)


def read_model(
    content: bytes, registry: ParserRegistry, sizes: InputSizes
) -> tuple[Model, tuple[Obstacle, ...]]:
    """The model, and the obstacles in its nodes, to report along with later ones."""
    if content[4:8] != b"TFL3":
        raise CompileError(not_a_model(content))
    if len(content) > limits.MAX_FILE_BYTES:
        raise _too_large(f"{limits.MAX_FILE_BYTES} bytes")
    try:
        reader = _Reader(content, registry)
        model = reader.model()
        signatures = reader.signatures(model.main.inputs)
    except DAMAGE as error:
        problem = f"it is truncated or damaged ({error})"
        raise CompileError(Obstacle("the file", problem, "Copy or export it again.")) from error
    try:
        size_inputs(signatures, sizes)
    except InputShapeError:
        if reader.obstacles:  # No size would help, so the user is spared the question.
            raise CompileError(*reader.obstacles) from None
        raise
    resolve_variables(model)
    for graph in model.graphs:
        restore_list_updates(graph)
        keep_weights_narrow(graph)
        make_activations_signed(graph)
    return model, tuple(reader.obstacles)


def custom_operators(content: bytes) -> list[str]:
    """The names in a file that `read_model` has taken."""
    root = tflite.Model.GetRootAs(content)
    names = (root.OperatorCodes(index).CustomCode() for index in range(root.OperatorCodesLength()))
    return [name.decode(errors="replace") for name in names if name]


def _too_large(limit: str) -> CompileError:
    advice = "No microcontroller could hold it: use a smaller model."
    return CompileError(Obstacle("the file", f"it has more than {limit}", advice))


def _item(table: Any, field: str, index: int) -> Any:
    if not 0 <= index < getattr(table, f"{field}Length")():
        raise IndexError(f"it has no entry {index} in {field}")
    return getattr(table, field)(index)


def _builtin_name(code: tflite.OperatorCode) -> str:
    """A writer may fill either of two fields, and `BuiltinCode()` does not take the larger."""
    number = max(code.DeprecatedBuiltinCode(), code._tab.GetSlot(_WIDE_CODE_SLOT, 0, Int32Flags))
    return _OPERATOR_NAMES.get(number, f"operator {number}")


class _Reader:
    def __init__(self, content: bytes, registry: ParserRegistry) -> None:
        self.content = memoryview(content)
        self.root = tflite.Model.GetRootAs(content)
        self.registry = registry
        self.obstacles: list[Obstacle] = []
        self._spent: Counter[str] = Counter()
        self._open_graphs: list[int] = []
        self.operator_code = cache(self._operator_code)

    def _operator_code(self, index: int) -> tuple[str, bytes | None]:
        """The built-in's name, and any custom one."""
        code = _item(self.root, "OperatorCodes", index)
        name = _builtin_name(code)
        return name, code.CustomCode() if name == "CUSTOM" else None

    def spend(self, what: str, count: int) -> int:
        if count > len(self.content):
            raise ValueError(f"it claims {count} {what}")
        return self.spend_unstored(what, count)

    def spend_unstored(self, what: str, count: int) -> int:
        """Counts against a fixed limit something that may rightly be larger than the file."""
        self._spent[what] += count
        if self._spent[what] > _BUDGETS[what]:
            raise _too_large(f"{_BUDGETS[what]} {what}")
        return count

    def text(self, raw: bytes | None) -> str:
        self.spend("bytes of weights and names", len(raw or b""))
        return (raw or b"")[:_MAX_NAME].decode(errors="replace")

    def indices(self, table: Any, field: str) -> tuple[int, ...]:
        found = vector(table, field, _BUDGETS["operands"])
        self.spend("operands", len(found))
        return found

    def model(self) -> Model:
        main = self.graph(0)
        if not (main.inputs and main.outputs and all(tensor.size for tensor in main.inputs)):
            problem = "its inputs or its outputs are missing or empty"
            self.obstacles.append(Obstacle("the model", problem, "Export it again."))
        return Model({"model": main})

    def signatures(self, inputs: list[Tensor]) -> dict[Tensor, Shape]:
        main = self.root.Subgraphs(0)
        return {tensor: signature(main.Tensors(tensor.file_index)) for tensor in inputs}

    def buffer(self, index: int) -> memoryview:
        buffer = _item(self.root, "Buffers", index)
        if buffer.Offset() > 1:  # Some converters put the weights after the flatbuffer.
            data = self.content[buffer.Offset() : buffer.Offset() + buffer.Size()]
        else:
            data = memoryview(buffer.DataAsNumpy() if buffer.DataLength() else b"")
        self.spend("bytes of weights and names", len(data))
        return data

    def graph(self, index: int) -> Graph:
        """Each caller gets its own copy of a subgraph, since its shapes may differ."""
        if index in self._open_graphs:
            raise Unsupported(f"it calls subgraph {index} from inside that subgraph")
        if len(self._open_graphs) > limits.MAX_NESTING:
            raise Unsupported(f"it lies more than {limits.MAX_NESTING} subgraphs deep")
        source = _item(self.root, "Subgraphs", index)
        self.spend("nodes", source.OperatorsLength() or 1)
        self._open_graphs.append(index)
        graph = _GraphReader(self, source, index).graph()
        self._open_graphs.pop()
        mark_shared_memories(graph)
        return graph


class _GraphReader:
    def __init__(self, reader: _Reader, source: tflite.SubGraph, index: int) -> None:
        self.reader, self.source, self.index = reader, source, index
        self.tensors: dict[int, Tensor] = {}
        self.faults: dict[Tensor, Unsupported] = {}

    def graph(self) -> Graph:
        reader, source = self.reader, self.source
        name = reader.text(source.Name()) or f"graph {self.index}"
        inputs = [self.tensor(i, computed=True) for i in reader.indices(source, "Inputs")]
        nodes = [node for at in range(source.OperatorsLength()) for node in self.nodes(at)]
        outputs = [*map(self.tensor, reader.indices(source, "Outputs"))]
        if not any(obstacle.where.startswith("node") for obstacle in reader.obstacles):
            self.report(f"graph {name!r}", inputs + outputs)
        return Graph(name, inputs, outputs, nodes)

    def tensor(self, index: int, computed: bool = False) -> Tensor:
        """Only tensors that something uses are read."""
        if index not in self.tensors:
            reader, source = self.reader, _item(self.source, "Tensors", index)
            reader.spend("tensors", 1)
            stored = source.Quantization()
            reader.spend("scales", stored.ScaleLength() if stored else 0)
            tensor = self.tensors[index] = declare_tensor(source, reader.text(source.Name()))
            tensor.file_index = index
            tensor.is_state = source.IsVariable() and not computed
            raw = None if computed or tensor.is_state else reader.buffer(source.Buffer())
            try:
                complete_tensor(tensor, source, raw)
            except Unsupported as fault:
                self.faults[tensor] = fault
            if tensor.is_constant and source.Sparsity():
                reader.spend_unstored("bytes of weights and names", tensor.nbytes)
        return self.tensors[index]

    def report(self, where: str, tensors: list[Tensor]) -> None:
        for tensor in dict.fromkeys(tensors):
            if fault := self.faults.get(tensor):
                problem = f"its tensor {tensor.name!r} {fault.problem}"
                self.reader.obstacles.append(Obstacle(where, problem, fault.advice))

    def nodes(self, position: int) -> list[Node]:
        reader, source = self.reader, self.source.Operators(position)
        name, custom_name = reader.operator_code(source.OpcodeIndex())
        if is_custom := name == "CUSTOM":
            name = reader.text(custom_name) or name
            reader.spend("bytes of weights and names", source.CustomOptionsLength())
        inputs = [None if i == -1 else self.tensor(i) for i in reader.indices(source, "Inputs")]
        outputs = [self.tensor(i, computed=True) for i in reader.indices(source, "Outputs")]
        node = Node(
            name, inputs, outputs, id=f"{self.index}.{position}" if self.index else str(position)
        )
        if name in PADS and not is_custom:  # Either may have a value, but passes go by the type.
            node.type = OpType.PADV2 if node.optional_input(2) else OpType.PAD
        operator = OperatorSource(source, node, reader.graph)
        try:
            if name in (COMPOSITE, OpType.BIDIRECTIONAL_SEQUENCE_LSTM) and not is_custom:
                return self._parts(node, operator)
            if not reader.registry.knows(name, is_custom):
                raise unknown_operator(name, is_custom)
            self._add_state(node, is_custom or name in _STATEFUL)
            if parser := reader.registry.parsers.get(name):
                node.options = parser(operator)
        except Unsupported as refusal:
            reader.obstacles.append(refusal.at(node.describe()))
            return [node]
        # A loop or branch only passes on a tensor of a foreign type; its real user reports it.
        passed_on = (DType.OTHER,) if node.subgraphs else ()
        operands = node.present_inputs + outputs
        self.report(node.describe(), [t for t in operands if t.dtype not in passed_on])
        return [node]

    def _parts(self, node: Node, operator: OperatorSource) -> list[Node]:
        """Plain nodes that do the same. With a faulty operand, the node stays, and is refused."""
        operands = node.present_inputs + node.outputs
        if not self.faults.keys().isdisjoint(operands):
            self.report(node.describe(), operands)
            return [node]
        if node.type == COMPOSITE:
            return inlined(node, operator.decomposition())
        return one_way_lstms(node, *bidirectional_options(operator))

    @staticmethod
    def _add_state(node: Node, keeps_state: bool) -> None:
        """In the file, state is an input that the operator also writes."""
        state = [tensor for tensor in node.present_inputs if tensor.is_state]
        if any(tensor.is_state for tensor in node.outputs) or (state and not keeps_state):
            raise Unsupported("it uses a tensor that is the state of a recurrent layer")
        node.outputs = node.outputs + state
