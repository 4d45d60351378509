"""QUANTIZE, DEQUANTIZE and CAST."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Tensor
from helia_aot.aot.operators.elementwise.base import QUANTIZED, Elementwise
from helia_aot.aot.operators.elementwise.formulas import plain_call
from helia_aot.aot.operators.elementwise.map_loop import map_call, map_routine
from helia_aot.aot.operators.elementwise.plain import FLOAT, NUMBERS
from helia_aot.aot.operators.elementwise.quantized import Scaled
from helia_aot.aot.operators.elementwise.scaled import Ends, Form, Rescaling
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall
from helia_aot.fixed_point import Gain, dequantize, quantize, round_half_away

QUANTIZE = map_routine(
    "quantize",
    1,
    kind="convert_map",
    scale="float",
    zero_point="int32_t",
    reciprocal="float: Of the scale.",
    low="float: With `high`, the real range of the quantised type. A zero here is -0.",
    high="float",
)
DEQUANTIZE = replace(QUANTIZE, key="dequantize")
_WORDS = (DType.INT32, DType.UINT32)  # uint32 is cast only between these, which have the same bits.
_CASTABLE = (*NUMBERS, *QUANTIZED, DType.BOOL, DType.FLOAT16)


def _is_ordinary(tensor: Tensor) -> bool:
    """Whether the scale, its reciprocal and every real value are normal floats, by far."""
    return 2.0**-100 < tensor.scale < 2.0**100


class Quantize(Elementwise):
    TYPES = (OpType.QUANTIZE,)
    INPUT_TYPES = {0: FLOAT}

    def output_types(self) -> Sequence[DType]:
        return QUANTIZED

    def scaled_tensors(self) -> Sequence[Tensor]:
        return [] if self.node.input().is_constant and self._by_channel else [self.node.output]

    @property
    def _by_channel(self) -> bool:
        """Quantisation-aware training leaves weights as floats behind such a node."""
        quant, shape = self.node.output.quant, self.node.input().shape
        return bool(quant and quant.per_channel and shape[quant.axis :][:1] == (len(quant.scales),))

    def compute(self, *values: np.ndarray) -> np.ndarray:
        output = self.node.output
        if not (output.quant and self._by_channel):
            return quantize(values[0], output)
        axis, scales, zero_points = output.quant.axis, output.quant.scales, output.quant.zero_points
        steps = np.moveaxis(values[0], axis, -1) / np.array(scales, np.float32)
        stored = round_half_away(np.nan_to_num(steps)) + zero_points
        return np.moveaxis(stored.clip(*output.dtype.limits), -1, axis)

    def call(self) -> KernelCall:
        output = self.node.output
        with np.errstate(over="ignore"):
            steps = np.array(output.dtype.limits, np.float32) - output.zero_point
            below, above = np.abs(steps) * np.float32(output.scale)
            reciprocal = 1 / np.float32(output.scale)
        fields = {
            "scale": output.scale,
            "zero_point": output.zero_point,
            "reciprocal": reciprocal,
            "low": -below,
            "high": above,
        }
        return map_call(QUANTIZE, self.inputs, output, fields, ordinary_scale=_is_ordinary(output))


class Requantize(Scaled):
    TYPES = (OpType.QUANTIZE,)
    INPUT_TYPES = {0: (*QUANTIZED, DType.INT32)}

    def output_types(self) -> Sequence[DType]:
        return self.INPUT_TYPES[0]

    def make_form(self) -> Form:
        source, output = self.node.input(), self.node.output
        return Rescaling(Ends.of([source], output), Gain.of(source.scale / output.scale))


class Dequantize(Elementwise):
    TYPES = (OpType.DEQUANTIZE,)
    INPUT_TYPES = {0: (*QUANTIZED, DType.FLOAT16)}

    def output_types(self) -> Sequence[DType]:
        return FLOAT

    def scaled_tensors(self) -> Sequence[Tensor]:
        source = self.node.input()
        weights = source.is_constant and source.quant
        return [] if weights or source.dtype is DType.FLOAT16 else [source]

    def compute(self, *values: np.ndarray) -> np.ndarray:
        source = self.node.input()
        return values[0] if source.dtype is DType.FLOAT16 else dequantize(values[0], source)

    def fold(self) -> Sequence[np.ndarray] | None:
        """Weights of any size are folded: the layer that reads them packs them its own way."""
        source = self.node.input()
        return self.evaluate(source.values) if source.is_constant else None

    def call(self) -> KernelCall:
        source, output = self.node.input(), self.node.output
        if source.dtype is DType.FLOAT16:
            return plain_call(["from_half"], [source], output)
        fields = {"scale": source.scale, "zero_point": source.zero_point}
        return map_call(DEQUANTIZE, [source], output, fields, ordinary_scale=_is_ordinary(source))


class Cast(Elementwise):
    """Integers wrap. A float is truncated, and first saturates at 32 bits (64, for int64)."""

    TYPES = (OpType.CAST,)
    INPUT_TYPES = {0: (*_CASTABLE, DType.UINT32)}

    def output_types(self) -> Sequence[DType]:
        source = self.node.input().dtype
        return (
            *(() if source is DType.UINT32 else _CASTABLE),
            *(_WORDS if source in _WORDS else ()),
        )

    def compute(self, *values: np.ndarray) -> np.ndarray:
        target = self.node.output.dtype
        if values[0].dtype.kind != "f" or target.numpy.kind in "fb":
            return values[0]
        low, high = (target if target is DType.INT64 else DType.INT32).limits
        real = np.nan_to_num(values[0].astype(np.float64))
        return np.where(real >= high, high, np.maximum(real, low).astype(np.int64))

    def view(self) -> Address | None:
        source = self.node.input()
        dtypes = {source.dtype, self.node.output.dtype}
        return Address(source) if len(dtypes) == 1 or dtypes == {*_WORDS} else super().view()

    def simplify(self) -> list[Node] | None:
        source, output = self.node.input(), self.node.output
        dtypes = {source.dtype, output.dtype}
        if DType.FLOAT16 not in dtypes or DType.FLOAT32 in dtypes:
            return None
        real = Tensor(f"{output.name}/real", DType.FLOAT32, output.shape)
        return [Node(OpType.CAST, [source], [real]), Node(OpType.CAST, [real], [output])]

    def call(self) -> KernelCall:
        return plain_call([self._step()], self.inputs, self.node.output)

    def _step(self) -> str:
        source, target = self.node.input().dtype, self.node.output.dtype
        match source, target:
            case _ if source is target:
                return "copy"
            case DType.FLOAT16, _:
                return "from_half"
            case _, DType.FLOAT16:
                return "to_half"
            case _, DType.BOOL:
                return "nonzero"
            case DType.FLOAT32, _:
                return "truncate_wide" if target is DType.INT64 else "truncate"
        return "to_float" if target is DType.FLOAT32 else "copy"
