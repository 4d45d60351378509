"""An int8 MUL and ADD by constants, as a batch norm after a ReLU leaves them, in one pass."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Node, Tensor
from helia_aot.aot.operators.elementwise.base import Elementwise
from helia_aot.aot.operators.elementwise.byte_table import every_byte
from helia_aot.aot.operators.elementwise.map_loop import map_call, map_routine
from helia_aot.aot.operators.elementwise.quantized import QuantizedProduct, QuantizedSum
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.fixed_point import rescale, wrap32

SCALE_SHIFT = map_routine(
    "scale_shift",
    3,
    "fixed_point",
    offset="int32_t: 256 times minus the input's zero point.",
    shift="int32_t: Of the product.",
    weight="int32_t: Of the product in the sum.",
    headroom="int32_t: The sum has 24 - headroom fractional bits.",
    low="int32_t: With `high`, the product's range less its zero point.",
    high="int32_t",
)
_INPUT_BITS = 8  # Moved from the multiplier to the input, so that a factor fits in the multiplier.
_LEAST_REUSE = 4  # Uses of each constant, which grows to four bytes.


@dataclass(frozen=True)
class ScaleShiftOptions:
    """As in SCALE_SHIFT's descriptor."""

    offset: int
    shift: int
    weight: int
    headroom: int
    low: int
    high: int

    def product(self, values: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        centred = (values.astype(np.int64) << _INPUT_BITS) + self.offset
        return rescale(centred, multipliers, self.shift).clip(self.low, self.high)


class ScaleShift(Elementwise):
    TYPES = ("SCALE_SHIFT",)
    INPUT_TYPES: ClassVar = {0: (DType.INT8,)}
    REQUIRED_INPUTS = 3

    def compute(self, *values: np.ndarray) -> np.ndarray:
        options, (source, multipliers, biases) = self.node.options, values
        total = wrap32(options.product(source, multipliers) * options.weight + biases)
        return (total >> (24 - options.headroom)).clip(*DType.INT8.limits)

    def call(self) -> KernelCall:
        options = self.node.options
        signed = bool(options.offset != 128 << _INPUT_BITS or self.inputs[1].values.min() < 0)
        return map_call(SCALE_SHIFT, self.inputs, self.node.output, vars(options), signed=signed)


def fuse_scale_shift(product: QuantizedProduct, total: QuantizedSum) -> Node | None:
    """The one node, if each has a constant and the result is the same for every input."""
    source, factors = sorted(product.inputs, key=lambda tensor: tensor.is_constant)
    middle, output = product.node.output, total.node.output
    position = total.operands.index(middle)
    terms, gain, ends = total.operands[1 - position], product.form.gain, product.form.ends
    suitable = (
        output.dtype is DType.INT8
        and factors.is_constant
        and terms.is_constant
        and source.shape == output.shape
        and max(factors.size, terms.size) * _LEAST_REUSE <= output.size
        and gain.shift < 0
        and (total.form.ends.low, total.form.ends.high) == DType.INT8.limits
    )
    fit = total.fit if suitable else None
    if not fit:
        return None
    options = ScaleShiftOptions(
        offset=-source.zero_point << _INPUT_BITS,
        shift=gain.shift,
        weight=fit.weights[position],
        headroom=fit.headroom,
        low=ends.low - middle.zero_point,
        high=ends.high - middle.zero_point,
    )
    centred = factors.values.astype(np.int64) - factors.zero_point
    multipliers = np.rint(centred * gain.multiplier / 2**_INPUT_BITS).astype(np.int64)
    distinct, where = np.unique(centred, return_index=True)
    inputs = every_byte(DType.INT8).astype(np.int64)[:, None]
    wanted = gain((inputs - source.zero_point) * distinct).clip(options.low, options.high)
    if not np.array_equal(options.product(inputs, multipliers.flat[where]), wanted):
        return None
    biases = terms.values.astype(np.int64) * fit.weights[1 - position]
    biases = biases + fit.bias + middle.zero_point * options.weight
    constants = (
        Tensor.constant(name, np.asarray(values).astype(np.int32))
        for name, values in (("multipliers", multipliers), ("biases", biases))
    )
    return Node(ScaleShift.TYPES[0], [source, *constants], [output], options, product.node.id)
