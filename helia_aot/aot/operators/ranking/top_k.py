"""TOPK_V2: the largest values of each row, in falling order. Of equal ones, the first wins."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.movement.mover import integers
from helia_aot.errors import Unsupported

_INTEGERS = (DType.INT8, DType.UINT8, DType.INT16, DType.INT32, DType.INT64)
TOP_K = KernelHelper("top_k").taking(
    input="const void *",
    values="void *",
    indices="void *",
    rows="int32_t",
    depth="int32_t",
    k="int32_t",
)


class TopK(AotOperator):
    TYPES = (OpType.TOPK_V2,)
    INPUT_TYPES = {0: (DType.FLOAT32, *_INTEGERS)}
    REQUIRED_INPUTS = 2
    OUTPUTS = 2
    CONSTANT_INPUTS = (1,)
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # top_k sorts in its outputs, on every target.

    @rule("The values have the input's type, and the indices are int16 or int32")
    def output_types(self) -> object:
        values, indices = (tensor.dtype for tensor in self.node.outputs)
        fits = values is self.node.input().dtype and indices in (DType.INT16, DType.INT32)
        return None if fits else f"{values} and {indices}"

    def infer_shapes(self) -> Sequence[Shape]:
        source, (k,) = self.node.input(), integers(self.node.input(1), "k", 1)
        if not source.shape or not 0 <= k <= source.shape[-1]:
            raise Unsupported(f"it cannot take the {k} largest of each row of {source.describe()}")
        return [(*source.shape[:-1], k)] * 2

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        values = inputs[0]
        falling = -values if values.dtype.kind == "f" else ~values
        order = np.argsort(falling, kind="stable")[..., : self.node.output.shape[-1]]
        return [np.take_along_axis(values, order, -1), order]

    def kernel_calls(self) -> list[KernelCall]:
        source, (values, indices) = self.node.input(), self.node.outputs
        kernel = TOP_K.specialised(
            source.dtype, ctype=source.dtype.ctype, index_ctype=indices.dtype.ctype
        )
        depth, k = source.shape[-1], values.shape[-1]
        fields = {"input": source, "values": values, "indices": indices}
        return [KernelCall(kernel, fields | {"rows": source.size // depth, "depth": depth, "k": k})]
