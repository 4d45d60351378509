"""Quantised activations for which TFLite-Micro has integer arithmetic of its own."""

import math
from functools import lru_cache

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.activation_runtime import activation_s16_helper
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.curves.fixed_point_functions import exp_of_negative, reciprocal
from helia_aot.aot.operators.curves.inverse_sqrt import inverse_sqrt
from helia_aot.aot.operators.curves.sigmoid_s16 import input_scaling, sigmoid_s16, sigmoid_table
from helia_aot.aot.operators.elementwise.byte_table import BYTES
from helia_aot.aot.operators.elementwise.formulas import RELU_BOUNDS
from helia_aot.aot.operators.elementwise.quantized import Scaled
from helia_aot.aot.operators.elementwise.real_functions import Function, SampledFunction
from helia_aot.aot.operators.elementwise.scaled import Ends, Form, Rescaling, TwoSlopes
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.fixed_point import INT32_MAX, Gain, quantize, rescale, rounding_shift_right
from helia_aot.limits import MAX_NODES

_SIGMOIDS = (OpType.LOGISTIC, OpType.TANH)


class QuantizedRelu(Scaled):
    TYPES = tuple(RELU_BOUNDS)

    def make_form(self) -> Form:
        source, output = self.node.input(), self.node.output
        low, high = quantize(RELU_BOUNDS[self.node.type], output).tolist()
        gain = Gain.of(source.scale / output.scale)
        return Rescaling(Ends.of([source], output, (low, high)), gain)


class QuantizedLeakyRelu(Scaled):
    TYPES = (OpType.LEAKY_RELU,)

    @property
    def operands(self) -> list[Tensor]:
        return [self.node.input(), Tensor.constant("one", np.array(1, np.int8))]

    def make_form(self) -> Form:
        source, output = (tensor.scale for tensor in self.scaled_tensors())
        alpha = self.node.options.alpha
        below = Gain.of(source * abs(alpha) / output)
        return TwoSlopes(self.ends, Gain.of(source / output), below, negated=alpha < 0)


class QuantizedAbs(Scaled):
    TYPES = (OpType.ABS,)

    @property
    def operands(self) -> list[Tensor]:
        return [self.node.input(), Tensor.constant("minus_one", np.array(-1, np.int8))]

    def make_form(self) -> Form:
        gain = Gain.of(self.node.input().scale / self.node.output.scale)
        return TwoSlopes(self.ends, gain, gain)


class ByteSigmoid(Function):
    """The output's scale is taken to be the usual one: 1/256 for logistic, and 1/128 for tanh."""

    TYPES = _SIGMOIDS
    INPUT_TYPES = {0: (DType.INT8,)}

    def compute(self, *values: np.ndarray) -> np.ndarray:
        source = self.node.input()
        results = _byte_sigmoid(self.node.type, source.scale, source.zero_point)
        return results[values[0].astype(np.int64) + 128]


@lru_cache(maxsize=MAX_NODES)
def _byte_sigmoid(op_type: str, scale: float, zero_point: int) -> np.ndarray:
    """The result for each input from -128 up. Each pass of the compiler asks for it again."""
    centred = np.arange(-128, 128, dtype=np.int64) - zero_point
    gain = Gain.of(scale * 2**27)  # To Q4.27.
    radius = math.floor(15 * 2.0 ** (27 - math.frexp(scale * 2**27)[1]))
    real = gain(np.where(np.abs(centred) < radius, centred, 0))
    if op_type == OpType.TANH:
        size = 2 * reciprocal((exp_of_negative(-np.abs(real)) + 2**31) >> 1) - 2**31
        result = rounding_shift_right(np.sign(real) * size, 24)
    else:
        size = reciprocal((exp_of_negative(-np.abs(real), integer_bits=4) + 2**31) >> 1)
        chance = np.select([real > 0, real < 0], [size, INT32_MAX - size], 2**30)
        result = rounding_shift_right(chance, 23) - 128
    return np.select([centred <= -radius, centred >= radius], [-128, 127], result.clip(-128, 127))


class UnsignedSigmoid(SampledFunction):
    TYPES = _SIGMOIDS
    INPUT_TYPES = {0: (DType.UINT8,)}


class WideSigmoid(Function):
    TYPES = _SIGMOIDS
    INPUT_TYPES = {0: (DType.INT16,)}

    @rule("An int16 logistic or tanh has zero points of 0 and an output scale of 1/32768")
    def usual_quantization(self) -> object:
        source, output = self.node.input(), self.node.output
        usual = (
            not (source.zero_point or output.zero_point)
            and abs(math.log2(output.scale) + 15) < 1e-3
        )
        return None if usual else f"{source.zero_point}, {output.zero_point} and {output.scale}"

    @property
    def scaling(self) -> tuple[int, int]:
        """A scale that is very nearly one of the LSTM's powers of two counts as that power."""
        scale = self.node.input().scale
        for power in (-12, -11) if self.node.type == OpType.TANH else (-12,):
            if abs(math.log2(scale) - power) < 1e-3:
                return input_scaling(2.0**power)
        return input_scaling(scale)

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return sigmoid_s16(self.node.type, values[0], *self.scaling)

    def call(self) -> KernelCall:
        multiplier, shift = self.scaling
        fields = {"table": sigmoid_table(), "multiplier": multiplier, "shift": shift}
        helper = activation_s16_helper(self.node.type)
        assert helper
        return KernelCall(helper, self.arrays | fields)


class ByteHardSwish(Function):
    TYPES = (OpType.HARD_SWISH,)
    INPUT_TYPES = {0: BYTES}

    def compute(self, *values: np.ndarray) -> np.ndarray:
        source, output = self.node.input(), self.node.output
        fine = (values[0].astype(np.int64) - source.zero_point) << 7
        fine_scale = source.scale / 128
        to_output, to_gate = (
            Gain.of(fine_scale / output.scale),
            Gain.of(fine_scale / (3 / 32768)),
        )
        if to_gate.shift > 0:
            gate = _saturate16(2 * _multiply16(_saturate16(fine << (to_gate.shift - 1)), to_gate))
        else:
            gate = rounding_shift_right(_multiply16(fine, to_gate), -to_gate.shift)
        product = ((gate + 2**15) >> 1) * _multiply16(fine, to_output)
        truncated = np.sign(product) * (np.abs(product) >> 15)
        result = rounding_shift_right(
            truncated << max(to_output.shift, 0), max(-to_output.shift, 0)
        )
        return (result + output.zero_point).clip(*output.dtype.limits)


def _saturate16(values: np.ndarray) -> np.ndarray:
    return values.clip(*DType.INT16.limits)


def _multiply16(values: np.ndarray, gain: Gain) -> np.ndarray:
    """Multiplies by the gain's multiplier, rounded to 16 bits, and ignores its shift."""
    return (values * min((gain.multiplier + 2**15) >> 16, 32767) + 2**14) >> 15


class ByteRsqrt(Function):
    """An input that is not positive gives the highest value."""

    TYPES = (OpType.RSQRT,)
    INPUT_TYPES = {0: (DType.INT8,)}

    def compute(self, *values: np.ndarray) -> np.ndarray:
        source, output = self.node.input(), self.node.output
        centred = values[0].astype(np.int64) - source.zero_point
        multiplier, shift = inverse_sqrt(centred)
        gain = Gain.of(1 / (math.sqrt(source.scale) * output.scale))
        result = rescale(rescale(1, multiplier, shift + 20), gain.multiplier, gain.shift - 20)
        return np.where(centred > 0, result + output.zero_point, 127).clip(-128, 127)
