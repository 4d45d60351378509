"""Quantised operators with two or more inputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Tensor
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.elementwise.affine_fit import AffineSum, fit_affine
from helia_aot.aot.operators.elementwise.base import QUANTIZED, Elementwise
from helia_aot.aot.operators.elementwise.byte_table import BYTES
from helia_aot.aot.operators.elementwise.logic import Comparison
from helia_aot.aot.operators.elementwise.map_loop import map_call, map_routine
from helia_aot.aot.operators.elementwise.plain import AddMany
from helia_aot.aot.operators.elementwise.scaled import (
    Ends,
    Form,
    Product,
    Quotient,
    Rescaling,
    Sum,
    TwoSlopes,
)
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.fixed_point import Gain, activation_range

AFFINE_SUM = map_routine(
    "affine_sum",
    2,
    "fixed_point",
    weights="int32_t[2]",
    bias="int32_t",
    headroom="int32_t: The sum has 24 - headroom fractional bits.",
    low="int32_t",
    high="int32_t",
)
# The reference kernels shift their inputs left by so many bits first, which sets how they round.
_BYTE_SUM_BITS, _INT16_SUM_BITS = 20, 15
_BYTE_SQUARE_BITS = 7
_BYTE_COMPARISON_BITS, _INT16_COMPARISON_BITS = 8, 14


class Scaled(Elementwise):
    """Its arithmetic is one of the forms in scaled.py."""

    INPUT_TYPES = {0: QUANTIZED}

    def scaled_tensors(self) -> Sequence[Tensor]:
        return [*self.inputs, self.node.output]

    def make_form(self) -> Form:
        raise NotImplementedError

    @cached_property
    def form(self) -> Form:
        return self.make_form()

    @property
    def operands(self) -> list[Tensor]:
        """What the form takes, in its order."""
        return self.inputs

    @property
    def ends(self) -> Ends:
        output = self.node.output
        return Ends.of(self.operands, output, activation_range(self.activation, output))

    def compute(self, *values: np.ndarray) -> np.ndarray:
        operands = self.operands
        known = {tensor: tensor.values for tensor in operands if tensor.is_constant}
        known.update(zip(self.inputs, values, strict=True))
        return self.form(*(known[tensor] for tensor in operands))

    def call(self) -> KernelCall:
        return self.form.call(self.operands, self.node.output)


class QuantizedSum(Scaled):
    TYPES: ClassVar[tuple[str, ...]] = (OpType.ADD, OpType.SUB)
    REQUIRED_INPUTS = 2

    @property
    def operands(self) -> list[Tensor]:
        return sorted(self.inputs, key=lambda tensor: -tensor.scale)

    def make_form(self) -> Form:
        (large, small), output = self.operands, self.node.output
        bits = _INT16_SUM_BITS if output.dtype is DType.INT16 else _BYTE_SUM_BITS
        difference = "sub" if large is self.node.input() else "rsub"
        combine, twice = "add" if self.node.type == OpType.ADD else difference, 2 * large.scale
        gain = Gain.of(twice / (2**bits * output.scale))
        return Sum(self.ends, gain, Gain.of(small.scale / twice), bits, combine)

    @property
    def fit(self) -> AffineSum | None:
        if self.node.output.dtype is not DType.INT8:
            return None
        values = (
            tuple(np.unique(tensor.values).tolist()) if tensor.is_constant else range(-128, 128)
            for tensor in self.operands
        )
        return fit_affine(self.form, *values)

    def call(self) -> KernelCall:
        output, ends, fit = self.node.output, self.form.ends, self.fit
        if not fit:
            return super().call()
        fields = {**vars(fit), "low": ends.low, "high": ends.high}
        clamped = (ends.low, ends.high) != output.dtype.limits
        return map_call(AFFINE_SUM, self.operands, output, fields, clamped=clamped)


class QuantizedSquaredDifference(QuantizedSum):
    TYPES = (OpType.SQUARED_DIFFERENCE,)

    def make_form(self) -> Form:
        (large, small), output = self.operands, self.node.output
        bits, twice = 0 if output.dtype is DType.INT16 else _BYTE_SQUARE_BITS, 2 * large.scale
        gain = Gain.of(twice * twice / (4**bits * output.scale))
        return Sum(self.ends, gain, Gain.of(small.scale / twice), bits, "sub", squared=True)

    def call(self) -> KernelCall:
        return Scaled.call(self)


class QuantizedProduct(Scaled):
    TYPES = (OpType.MUL,)
    REQUIRED_INPUTS = 2

    @rule("An int16 tensor's zero point is 0")
    def symmetric(self) -> object:
        wide = (tensor for tensor in self.scaled_tensors() if tensor.dtype is DType.INT16)
        return next((tensor.zero_point for tensor in wide if tensor.zero_point), None)

    def make_form(self) -> Form:
        a, b = self.inputs
        return Product(self.ends, Gain.of(a.scale * b.scale / self.node.output.scale))


class QuantizedQuotient(Scaled):
    TYPES = (OpType.DIV,)
    REQUIRED_INPUTS = 2

    def make_form(self) -> Form:
        a, b, output = (tensor.scale for tensor in self.scaled_tensors())
        return Quotient(self.ends, Gain.of(a / (b * output)))


class QuantizedPrelu(Scaled):
    TYPES = (OpType.PRELU,)
    INPUT_TYPES = {0: QUANTIZED, 1: QUANTIZED}
    REQUIRED_INPUTS = 2

    def matching_inputs(self) -> Sequence[Tensor]:
        return []  # An int16 input has int8 slopes.

    def make_form(self) -> Form:
        source, alpha, output = (tensor.scale for tensor in self.scaled_tensors())
        return TwoSlopes(self.ends, Gain.of(source / output), Gain.of(source * alpha / output))


class Rescale(Elementwise):
    """A step of a lowered operator. Its options are its form."""

    TYPES = ("RESCALE",)

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return self.node.options(*values)

    def call(self) -> KernelCall:
        return self.node.options.call(self.inputs, self.node.output)


def _wide(tensor: Tensor, suffix: str) -> Tensor:
    return Tensor(f"{tensor.name}/{suffix}", DType.INT32, tensor.shape)


class QuantizedComparison(Comparison):
    """Bytes are compared in 256ths of a real unit, and int16 in 8192nds of the larger scale."""

    INPUT_TYPES = {0: QUANTIZED}

    def scaled_tensors(self) -> Sequence[Tensor]:
        first, second = self.inputs
        if first.dtype is DType.INT16 and first.quant == second.quant:
            return []  # The stored values are in the same order.
        return [tensor for tensor in self.inputs if tensor.quant]

    def _form(self, tensor: Tensor) -> Rescaling:
        ends = Ends.of([tensor], _wide(tensor, "real"))
        if tensor.dtype in BYTES:
            return Rescaling(ends, Gain.of(tensor.scale), _BYTE_COMPARISON_BITS)
        larger = max(source.scale for source in self.inputs)
        return Rescaling(ends, Gain.of(tensor.scale / (2 * larger)), _INT16_COMPARISON_BITS)

    def compute(self, *values: np.ndarray) -> np.ndarray:
        if self.scaled_tensors():
            values = tuple(self._form(t)(v) for t, v in zip(self.inputs, values, strict=True))
        return super().compute(*values)

    def simplify(self) -> list[Node] | None:
        if not self.scaled_tensors():
            return super().simplify()
        steps = [
            Node(Rescale.TYPES[0], [tensor], [_wide(tensor, "real")], self._form(tensor))
            for tensor in self.inputs
        ]
        return [*steps, replace(self.node, inputs=[step.output for step in steps])]


class QuantizedAddMany(AddMany):
    """As in TFLite-Micro, the sum starts from minus the zero point, and so counts it once more."""

    INPUT_TYPES = {0: (DType.INT8,)}

    def scaled_tensors(self) -> Sequence[Tensor]:
        return [*self.inputs, self.node.output]

    @rule("The inputs have one scale and zero point")
    def one_quantization(self) -> object:
        found = {(tensor.scale, tensor.zero_point) for tensor in self.inputs}
        return sorted(found) if len(found) > 1 else None

    @property
    def form(self) -> Rescaling:
        first, output = self.node.input(), self.node.output
        offset = -first.zero_point * (len(self.inputs) + 1)
        ends = Ends((offset,), output.zero_point, *output.dtype.limits)
        bits = _BYTE_SUM_BITS - 1  # Each term's own gain is a half.
        return Rescaling(ends, Gain.of(first.scale / (2**bits * output.scale)), bits)

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return self.form(super().compute(*(term.astype(np.int64) for term in values)))

    def simplify(self) -> list[Node]:
        output, total = self.node.output, _wide(self.node.output, "total")
        casts = [Node(OpType.CAST, [tensor], [_wide(tensor, "wide")]) for tensor in self.inputs]
        add = Node(OpType.ADD_N, [cast.output for cast in casts], [total])
        return [*casts, add, Node(Rescale.TYPES[0], [total], [output], self.form)]
