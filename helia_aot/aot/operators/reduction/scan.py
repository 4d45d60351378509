"""Operators that must walk along an axis in order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.base import CtxBufUsage, Overlap, rule
from helia_aot.aot.operators.common_rules import KeepsType, Rescales
from helia_aot.aot.operators.curves.fixed_point_functions import rescale_wide
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.movement.mover import INDEX_TYPES
from helia_aot.aot.operators.reduction.reduce import QUANTIZED, OverAxes
from helia_aot.errors import Unsupported
from helia_aot.fixed_point import Gain, wrap32

_CUMSUM_SHIFT = 19  # TFLite-Micro sums int8 values shifted left by 20, and halved.
_SCAN = Descriptor(
    "scan",
    "A walk along the middle axis of [outer, length, inner].",
    input="const void *",
    output="void *",
    outer="int32_t",
    length="int32_t",
    inner="int32_t",
    exclusive="int32_t",
    reverse="int32_t",
    input_zero_point="int32_t",
    output_zero_point="int32_t",
    multiplier="int32_t",
    shift="int32_t",
)


class Scan(OverAxes):
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # arg_extreme, cumsum and quantized_product, on every CPU.

    def call(self, template: str, fields: dict[str, Any], **values: Any) -> list[KernelCall]:
        source, output = self.node.input(), self.node.output
        values |= {"ctype": source.dtype.ctype, "output_ctype": output.dtype.ctype}
        headers = "fixed_point", "fixed_point_functions"
        kernel = KernelHelper(template, headers=headers, descriptor=_SCAN)
        fields = {"outer": self.outer, "length": self.length, "inner": self.inner, **fields}
        fields |= {"input_zero_point": source.zero_point, "output_zero_point": output.zero_point}
        return self.one_call(kernel.specialised(source.dtype, **values), **fields)


class OverOneAxis(Scan):
    @rule("There is one axis")
    def one_axis(self) -> object:
        if not self.node.input().shape:
            return "a scalar input"
        return self.node.input(1).describe() if self.node.input(1).size != 1 else None


class ArgExtreme(OverOneAxis):
    """The first of equal values wins."""

    TYPES = (OpType.ARG_MAX, OpType.ARG_MIN)
    INPUT_TYPES = {0: (*QUANTIZED, DType.UINT8, DType.BOOL, *INDEX_TYPES, DType.FLOAT32)}

    @rule("The output is int32 or int64")
    def output_type(self) -> object:
        return self.node.output.dtype if self.node.output.dtype not in INDEX_TYPES else None

    def infer_shapes(self) -> Sequence[Shape]:
        return [self.reduced_shape(keep_dims=False)]

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        find = np.argmax if self.node.type == OpType.ARG_MAX else np.argmin
        return [find(inputs[0], self.axes[0])]

    def kernel_calls(self) -> list[KernelCall]:
        variant = "max" if self.node.type == OpType.ARG_MAX else "min"
        return self.call("arg_extreme", {}, variant=variant, last_axis=self.inner == 1)


class Cumsum(OverOneAxis, KeepsType):
    TYPES = (OpType.CUMSUM,)
    INPUT_TYPES = {0: (*INDEX_TYPES, DType.FLOAT32)}

    def infer_shapes(self) -> Sequence[Shape]:
        self.reduced_shape(keep_dims=True)
        return [self.node.input().shape]

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        options, step = self.node.options, -1 if self.node.options.reverse else 1
        values = np.moveaxis(inputs[0], self.axes[0], 0)[::step]
        if options.exclusive:
            values = np.concatenate([np.zeros_like(values[:1]), values[:-1]])
        return [np.moveaxis(np.cumsum(values, 0, values.dtype)[::step], 0, self.axes[0])]

    def overlap(self, input_index: int) -> Overlap | None:
        return Overlap(at_most=0, at_least=0) if input_index == 0 else None

    def kernel_calls(self) -> list[KernelCall]:
        return self.call("cumsum", vars(self.node.options))


class QuantizedCumsum(Cumsum, Rescales):
    """TFLite-Micro starts each sum at minus the input's zero point, and so does this."""

    INPUT_TYPES = {0: (DType.INT8,)}

    @rule("The input's scale is less than 2**19 times the output's")
    def scales(self) -> object:
        return self.node.input().scale / self.node.output.scale if self.scaling.shift > 0 else None

    @property
    def scaling(self) -> Gain:
        return Gain.of(self.node.input().scale / (2**_CUMSUM_SHIFT * self.node.output.scale))

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        zero_point, output = self.node.input().zero_point, self.node.output
        sums = super().evaluate(inputs[0].astype(np.int64) - zero_point)[0] - zero_point
        steps = self.scaling(sums << _CUMSUM_SHIFT)
        return [np.clip(steps + output.zero_point, *output.dtype.limits)]

    def kernel_calls(self) -> list[KernelCall]:
        return self.call("cumsum", vars(self.node.options) | self.scaling._asdict())


class QuantizedProduct(Scan, Rescales):
    """Each factor is rescaled by an equal share of the whole, which keeps the product small."""

    TYPES = (OpType.REDUCE_PROD,)
    INPUT_TYPES = {0: QUANTIZED}

    @property
    def scaling(self) -> Gain:
        return Gain.of(self.node.input().scale / self.node.output.scale ** (1 / self.length))

    def infer_shapes(self) -> Sequence[Shape]:
        shape = self.reduced_shape(self.node.options.keep_dims)
        if self.scaling.shift >= 8:
            raise Unsupported(f"its output's scale, {self.node.output.scale:g}, is too small")
        return [shape]

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        values = np.moveaxis(inputs[0].astype(np.int64), self.axes, range(len(self.axes)))
        product, *factors = values.reshape(self.length, -1) - self.node.input().zero_point
        for factor in [*factors, np.ones_like(product)]:
            product = wrap32(rescale_wide(product * factor, *self.scaling))
        return [np.clip(product + self.node.output.zero_point, *self.node.output.dtype.limits)]

    def kernel_calls(self) -> list[KernelCall]:
        return self.call("quantized_product", self.scaling._asdict())
