"""SCATTER_ND: adds slices into a tensor of zeros. An index out of range is clamped."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.movement.mover import integers
from helia_aot.errors import Unsupported

_ADDABLE = (DType.FLOAT32, DType.BOOL, DType.INT8, DType.UINT8, DType.INT32, DType.INT64)
SCATTER = KernelHelper("scatter_nd", headers=("fixed_point",)).taking(
    indices="const int32_t *",
    updates="const void *",
    output="void *",
    lengths="const int32_t *: Of the output's axes that an index names.",
    axes="int32_t",
    slices="int32_t",
    slice_size="int32_t",
    output_size="int32_t",
)


class ScatterNd(AotOperator):
    TYPES = (OpType.SCATTER_ND,)
    INPUT_TYPES = {0: (DType.INT32,), 1: _ADDABLE}
    REQUIRED_INPUTS = 3
    CONSTANT_INPUTS = (2,)
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # scatter_nd, on every target.

    @rule("The output has the updates' type")
    def same_type(self) -> object:
        dtype = self.node.output.dtype
        return None if dtype is self.node.input(1).dtype else dtype

    @property
    def lengths(self) -> Shape:
        return self.node.output.shape[: self.node.input().shape[-1]]

    def infer_shapes(self) -> Sequence[Shape]:
        indices, updates, wanted = self.node.present_inputs[:3]
        shape, axes = tuple(integers(wanted, "shape")), (0, *indices.shape)[-1]
        if not 1 <= axes <= len(shape) or updates.shape != indices.shape[:-1] + shape[axes:]:
            raise Unsupported(
                f"the indices {indices.describe()} cannot put {updates.describe()} into {shape}"
            )
        return [shape]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        lengths, output = self.lengths, np.zeros(self.node.output.shape, inputs[1].dtype)
        places = inputs[0].reshape(-1, len(lengths)).clip(0, np.subtract(lengths, 1))
        np.add.at(output, tuple(places.T), inputs[1].reshape(-1, *output.shape[len(lengths) :]))
        return [output]

    def kernel_calls(self) -> list[KernelCall]:
        indices, output = self.node.input(), self.node.output
        dtype = output.dtype
        kernel = SCATTER.specialised(dtype, ctype=dtype.ctype, is_bool=dtype is DType.BOOL)
        fields = {
            "indices": indices,
            "updates": self.node.input(1),
            "output": output,
            "lengths": np.array(self.lengths, np.int32),
            "axes": len(self.lengths),
            "slices": indices.size // len(self.lengths),
            "slice_size": output.size // math.prod(self.lengths),
            "output_size": output.size,
        }
        return [KernelCall(kernel, fields)]
