"""Transcendental functions: on floats, and sampled into tables for quantised tensors."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Tensor
from helia_aot.aot.operators.activation_runtime import INTERPOLATE_S16, activation_f32_helper
from helia_aot.aot.operators.curves.sampled import (
    RealFunction,
    interpolate,
    interpolation_table,
    sample,
)
from helia_aot.aot.operators.elementwise.base import QUANTIZED, Elementwise
from helia_aot.aot.operators.elementwise.byte_table import BYTES
from helia_aot.aot.operators.elementwise.plain import FLOAT
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.fixed_point import dequantize


def _rounded_once(function: RealFunction) -> RealFunction:
    """Its float32 result does not depend on the platform's library."""
    return lambda x: function(x.astype(np.float64)).astype(np.float32)


_exp, _tanh = _rounded_once(np.exp), _rounded_once(np.tanh)
_erfc = _rounded_once(np.vectorize(math.erfc, otypes=[float]))
_cube = _rounded_once(lambda x: x**3)

# By their names in kernels/float_math.h.j2. The steps are the references' own, since a table
# entry can turn on the last bit.
FUNCTIONS: dict[str, RealFunction] = {
    "exp": _exp,
    "log": _rounded_once(np.log),
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": _rounded_once(np.sin),
    "cos": _rounded_once(np.cos),
    "logistic": lambda x: 1 / (1 + _exp(-x)),
    "tanh": _tanh,
    "elu": lambda x: np.where(x < 0, _rounded_once(np.expm1)(x), x),
    "gelu": lambda x: x / 2 * _erfc(x * -math.sqrt(0.5)),
    "gelu_tanh": lambda x: x / 2 * (1 + _tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * _cube(x)))),
}


class Function(Elementwise):
    @property
    def name(self) -> str:
        by_tanh = self.node.type == OpType.GELU and self.node.options.approximate
        return "gelu_tanh" if by_tanh else self.node.type.lower()

    def function(self, real: np.ndarray) -> np.ndarray:
        return FUNCTIONS[self.name](real)

    def scaled_tensors(self) -> Sequence[Tensor]:
        ends = self.node.input(), self.node.output
        return [] if ends[0].dtype is DType.FLOAT32 else ends

    @property
    def arrays(self) -> dict[str, object]:
        """The fields that every activation's descriptor starts with."""
        output = self.node.output
        return {"input": self.node.input(), "output": output, "count": output.size}


class FloatFunction(Function):
    TYPES = (
        *(OpType.EXP, OpType.LOG, OpType.SQRT, OpType.RSQRT, OpType.SIN, OpType.COS),
        *(OpType.LOGISTIC, OpType.TANH, OpType.ELU, OpType.GELU),
    )
    INPUT_TYPES = {0: FLOAT}

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return self.function(values[0])

    def call(self) -> KernelCall:
        return KernelCall(activation_f32_helper(self.name), self.arrays)


class SampledFunction(Function):
    TYPES: ClassVar[tuple[str, ...]] = (OpType.EXP, OpType.LOG, OpType.ELU, OpType.GELU)
    INPUT_TYPES = {0: BYTES}

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return sample(self.function, values[0].astype(int), self.node.input(), self.node.output)


class InterpolatedFunction(Function):
    TYPES = (OpType.EXP, OpType.LOG, OpType.RSQRT, OpType.GELU)
    INPUT_TYPES = {0: (DType.INT16,)}

    @cached_property
    def samples(self) -> np.ndarray:
        source, output = ((t.scale, t.zero_point) for t in self.scaled_tensors())
        return interpolation_table(self.function, source, output)

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return interpolate(values[0], self.samples)

    def call(self) -> KernelCall:
        return KernelCall(INTERPOLATE_S16, self.arrays | {"table": self.samples})


class QuantizedSqrt(Function):
    """As in LiteRT, the result is truncated. An input below zero counts as zero."""

    TYPES = (OpType.SQRT,)
    INPUT_TYPES = {0: QUANTIZED}

    def compute(self, *values: np.ndarray) -> np.ndarray:
        source, output = self.scaled_tensors()
        steps = np.sqrt(dequantize(values[0], source).clip(min=0)) / np.float32(output.scale)
        return (np.floor(steps) + output.zero_point).clip(*output.dtype.limits)

    def simplify(self) -> list[Node]:
        steps, (source, output) = Builder(), self.scaled_tensors()
        real = steps.add(OpType.DEQUANTIZE, source, result=DType.FLOAT32)
        root = steps.add(OpType.SQRT, steps.add(OpType.RELU, real))
        whole_steps = steps.add(OpType.FLOOR, steps.add(OpType.DIV, root, output.scale))
        steps.add(OpType.QUANTIZE, steps.add(OpType.MUL, whole_steps, output.scale), result=output)
        return steps.nodes
