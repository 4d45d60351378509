"""Vela's `ethos-u` node, as a plug-in of the compiler.

The NPU finds its operands at offsets that Vela chose, in an arena of its own. So a node copies its
inputs there, runs its job and copies the results back, and the compiler plans the rest as usual.

Vela also passes tensors from one job to a later one inside that arena, and declares them nowhere.
So the arena is shared with nothing, and each job is made to depend on the one before.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tflite

from helia_aot.air.enums import DType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.aot.operators import AotOperator, CtxBufUsage
from helia_aot.aot.operators.base import Overlap
from helia_aot.aot.operators.movement.moves import COPY
from helia_aot.arithmetic import align_up
from helia_aot.converters.litert.op_parsers import OperatorSource, vector
from helia_aot.errors import Unsupported
from helia_aot.limits import MAX_FILE_BYTES, MAX_TENSORS
from helia_aot.registry import RegistryContext
from packager.outputs.npu.payload import check_payload
from packager.outputs.npu.vela import OPERATOR

TEMPLATES = Path(__file__).with_name("templates")
CACHE_LINE = 32  # The driver invalidates whole lines, so none may hold anything else.

_BASE_ALIGNMENT = 16
_MOST_BASES = 8  # The NPU has no more registers.
_PLAN, _PLAN_HEADER_WORDS = b"OfflineMemoryAllocation", 3
_CONSTANTS, _FIXED_INPUTS = 2, 4  # The payload and the weights; then the scratch, twice.
_AGAIN = "Run Vela again, or give --npu the original .tflite."


class Span(NamedTuple):
    offset: int  # In the NPU's arena.
    size: int


@dataclass(frozen=True)
class Job:
    """One call of the driver."""

    name: str
    payload: bytes
    weights: bytes
    bases: tuple[Span, ...]  # Those after the weights, in whole cache lines.
    input_offsets: tuple[int, ...]
    output_offsets: tuple[int, ...]
    arena_bytes: int


class EthosU(AotOperator):
    TYPES = (OPERATOR,)
    REQUIRED_INPUTS = 0
    OUTPUTS = None
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # ethosu_invoke_v3 works in the NPU's own arena.
    TEMPLATE = "ethos_u"
    TEMPLATE_FOLDER = TEMPLATES
    MAY_FAIL = True

    @property
    def job(self) -> Job:
        return self.node.options

    @property
    def has_init(self) -> bool:
        return True

    def infer_shapes(self) -> Sequence[Shape]:
        return [tensor.shape for tensor in self.node.outputs]

    def overlap(self, input_index: int) -> Overlap:
        return Overlap()  # Every input has been copied before any output is.

    def compute_values(self) -> dict[str, Any]:
        def copies(tensors: Sequence[Tensor], offsets: Sequence[int]) -> list[dict[str, Any]]:
            places = zip(tensors, offsets, strict=False)  # A link between jobs has no offset.
            return [{"tensor": t, "offset": offset, "bytes": t.nbytes} for t, offset in places]

        return super().compute_values() | {
            "job": self.job.name,
            "copy": COPY,
            "inputs": copies(self.node.present_inputs, self.job.input_offsets),
            "outputs": copies(self.node.outputs, self.job.output_offsets),
        }


class EthosUPlugIn:
    """A customizer for one file, since a node's offsets are in the file's metadata."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._state: dict[tuple[int, Span], Tensor] = {}
        self._last_nodes: dict[int, Node] = {}

    def __call__(self, registry: RegistryContext) -> None:
        registry.register_parser(OPERATOR, self._parse)
        registry.register_operator(EthosU)

    def _parse(self, source: OperatorSource) -> Job:
        """Leaves the node only the operands that are tensors of the model."""
        node, tensors = source.node, source.node.present_inputs
        if len(tensors) < max(len(node.inputs), _FIXED_INPUTS) or not tensors[0].is_constant:
            raise Unsupported("it lacks Vela's command stream, weights or scratch", _AGAIN)
        payload, weights = (b"" if t.data is None else t.data.tobytes() for t in tensors[:2])
        check_payload(payload)
        graph = int(node.id.rpartition(".")[0] or 0)
        inputs, outputs = (vector(source.operator, f, MAX_TENSORS) for f in ("Inputs", "Outputs"))
        operands = tensors[_CONSTANTS:] + node.outputs[: len(outputs)]
        spans = self._spans(graph, operands, inputs[_CONSTANTS:] + outputs)
        places = [*zip(operands, spans, strict=True)]
        # Vela gives each use of a state a tensor of its own, all at one offset.
        reads = {
            self._state.setdefault((graph, span), tensor) if tensor.is_state else tensor: span
            for tensor, span in places[_FIXED_INPUTS - _CONSTANTS : len(inputs) - _CONSTANTS]
        }
        writes = dict(places[len(inputs) - _CONSTANTS :])
        writes |= {tensor: span for tensor, span in reads.items() if tensor.is_state}
        node.inputs, node.outputs = [*reads], [*writes]
        self._link(graph, node)
        padded = [Span(offset, align_up(size, CACHE_LINE)) for offset, size in spans]
        return Job(
            name=f"node{node.id.replace('.', '_')}",
            payload=payload,
            weights=weights,
            bases=tuple(padded[: _MOST_BASES - 1]),
            input_offsets=tuple(span.offset for span in reads.values()),
            output_offsets=tuple(span.offset for span in writes.values()),
            arena_bytes=align_up(max(map(sum, padded)), CACHE_LINE),
        )

    def _link(self, graph: int, node: Node) -> None:
        """Keeps the job before from being dropped as unused."""
        last, self._last_nodes[graph] = self._last_nodes.get(graph), node
        if last and _position(last) < _position(node):  # Or the subgraph is being read again.
            link = Tensor("left in the NPU's arena", DType.INT8, (1,))
            last.outputs.append(link)
            node.inputs.append(link)

    def _spans(self, graph: int, tensors: Sequence[Tensor], indices: Sequence[int]) -> list[Span]:
        offsets = self._offsets(graph)
        spans = [Span(offsets[i], t.nbytes) for t, i in zip(tensors, indices, strict=True)]
        for tensor, (offset, _) in zip(tensors, spans, strict=True):
            if not 0 <= offset <= MAX_FILE_BYTES or offset % _BASE_ALIGNMENT:
                raise Unsupported(f"Vela's plan puts {tensor.name!r} at offset {offset}", _AGAIN)
        return spans

    def _offsets(self, graph: int) -> list[int]:
        """The plan has one offset for each tensor of each subgraph, in order."""
        root = tflite.Model.GetRootAs(self._content)
        entries = map(root.Metadata, range(root.MetadataLength()))
        if not (entry := next((entry for entry in entries if entry.Name() == _PLAN), None)):
            raise Unsupported("the file has lost Vela's memory plan", _AGAIN)
        plan = np.frombuffer(root.Buffers(entry.Buffer()).DataAsNumpy(), "<i4")
        before = sum(root.Subgraphs(index).TensorsLength() for index in range(graph))
        return plan[_PLAN_HEADER_WORDS + before :].tolist()


def _position(node: Node) -> int:
    return int(node.id.rpartition(".")[2])
