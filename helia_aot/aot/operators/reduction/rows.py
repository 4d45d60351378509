"""What the operators that normalise each row of the last axis have in common."""

import math
from typing import Any

from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, Overlap, rule
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper

ROWS = Descriptor(
    "rows",
    input="const void *",
    output="void *",
    depth="int32_t",
    rows="int32_t",
    zero_point="int32_t",
)


class RowOperator(AotOperator):
    """Its kernel reads a whole row before it writes any of it, and then works upwards."""

    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # Every kernel but softmax_s8, on every target.

    @rule("The input has an axis, and is not empty")
    def has_rows(self) -> object:
        source = self.node.input()
        return source.describe() if not (source.shape and source.size) else None

    @property
    def depth(self) -> int:
        return math.prod(self.node.input().shape[-1:])

    def unless_output_is(self, scale: float, zero_point: int) -> str | None:
        output = self.node.output
        if math.isclose(output.scale, scale, rel_tol=1e-3) and output.zero_point == zero_point:
            return None
        return f"scale {output.scale:g} and zero point {output.zero_point}"

    def overlap(self, input_index: int) -> Overlap | None:
        same_size = self.node.output.dtype is self.node.input().dtype
        return Overlap(at_most=0) if same_size else None

    def rows_call(self, kernel: KernelHelper, **fields: Any) -> list[KernelCall]:
        rows = self.node.input().size // self.depth
        return self.one_call(kernel, depth=self.depth, rows=rows, **fields)
