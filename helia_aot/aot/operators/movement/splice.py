"""Copies runs of bytes between tensors. Reuse across windows joins and keeps columns with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from helia_aot.air.graph import Shape, Tensor
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import Address, KernelHelper

SPLICE = "SPLICE"
_RUN = {"source": "const uint8_t *", "target": "uint8_t *", "bytes": "uint32_t"}
_ROWS = dict.fromkeys(("rows", "source_pitch", "target_pitch"), "uint32_t")
_STRUCTS = {False: Descriptor("splice", **_RUN), True: Descriptor("splice_rows", **_RUN, **_ROWS)}


@dataclass(frozen=True)
class Copy:
    """Both tensors are seen as `rows` equal rows, and the same run is copied in each."""

    source: int  # Among the node's inputs.
    source_offset: int  # In bytes, within a row.
    target: int  # Among the node's outputs.
    target_offset: int
    size: int
    rows: int = 1


class Splice(AotOperator):
    """Its options are the copies, in order. State may be both source and target, moving down."""

    TYPES = (SPLICE,)
    OUTPUTS = None
    TEMPLATE = "splice"
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # splice, on every target.

    def infer_shapes(self) -> Sequence[Shape]:
        return [tensor.shape for tensor in self.node.outputs]

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        node = self.node
        values = {tensor: tensor.initial_value().copy() for tensor in node.outputs}
        values |= {t: array.copy() for t, array in zip(node.present_inputs, inputs, strict=True)}

        def run(tensor: Tensor, offset: int, copy: Copy) -> np.ndarray:
            rows = values[tensor].reshape(copy.rows, -1).view(np.uint8)
            return rows[:, offset : offset + copy.size]

        for copy in node.options:
            source = run(node.input(copy.source), copy.source_offset, copy)
            run(node.outputs[copy.target], copy.target_offset, copy)[...] = source
        return [values[tensor] for tensor in node.outputs]

    def compute_values(self) -> dict[str, Any]:
        has_rows = any(copy.rows > 1 for copy in self.node.options)
        kind = _STRUCTS[has_rows].kind
        kernel = KernelHelper(
            kind,
            template="splice",
            values={"has_rows": has_rows},
            descriptor=_STRUCTS[has_rows],
            parameters=f"const {{prefix}}_{kind}_t *copy, uint32_t count",
        )
        copies = [self._fields(copy, has_rows) for copy in self.node.options]
        return super().compute_values() | {"kernel": kernel, "kind": kind, "copies": copies}

    def _fields(self, copy: Copy, has_rows: bool) -> dict[str, object]:
        source, target = self.node.input(copy.source), self.node.outputs[copy.target]
        fields = {
            "source": Address(source, copy.source_offset),
            "target": Address(target, copy.target_offset),
            "bytes": copy.size,
            "rows": copy.rows,
            "source_pitch": source.nbytes // copy.rows,
            "target_pitch": target.nbytes // copy.rows,
        }
        return {name: fields[name] for name in _STRUCTS[has_rows].members}
