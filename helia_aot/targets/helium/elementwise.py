"""The element-wise operators that have shorter sequences in Helium than their general forms."""

from dataclasses import replace
from itertools import product
from typing import Any, cast

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.aot.operators.elementwise import conversions, quantized
from helia_aot.aot.operators.elementwise.affine_fit import AffineSum
from helia_aot.aot.operators.elementwise.map_loop import map_call, map_routine
from helia_aot.aot.operators.elementwise.scaled import Sum
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.fixed_point import INT32_MAX
from helia_aot.targets.helium.linear.one_scale import HEADERS, ONE_SCALE, one_scale, scale_fields
from helia_aot.targets.helium.reach import VECTOR_BYTES
from helia_aot.targets.helium.split_sum import split_sum

BYTE_PRODUCT = map_routine(
    "byte_product",
    2,
    *HEADERS,
    offsets="int32_t[2]: Minus the inputs' zero points.",
    **ONE_SCALE,
    inner_multiplier="int32_t: With the factor, it rescales what a squared difference takes off.",
    inner_factor="int32_t",
)
SPLIT_SUM = map_routine(
    "split_sum",
    2,
    "fixed_point",
    first_weight="int32_t",
    second_weight="int32_t: In 32768ths, for 256 times the input.",
    bias="int32_t",
    fine_unit="int32_t: In 32768ths: what 1 in the fine sum adds to the coarse.",
    fine_by_coarse="int32_t: In 32768ths.",
    fine_by_second="int32_t: As second_weight.",
    fine_bias="int32_t",
)
_LONGEST_UNROLLED = 32  # Elements in a row. Starting a row's loop costs as much as 12 of them.
_LEAST_PAIRED_SUM = 256  # Elements in a loop. With fewer, starting it costs what pairs gain.
_LEAST_NARROWED = 16  # The same, for a QUANTIZE of int16.
_MOST_PAIRED_HEADROOM = 7  # The top half of a sum must hold a bit of its fraction.
_MOST_INNER_SHIFT = 15  # With more, the inner factor's excess would move what is not a tie.
_LARGEST_DIFFERENCE = 255 << 7


def _in_pairs(call: KernelCall, **variant: int) -> KernelCall | None:
    """In pairs of 16-bit lanes, which needs rows of an even length."""
    if call.fields["row"] % 2 or call.fields["count"] % 2:
        return None
    values = {**call.helper.values, "map": replace(call.helper.values["map"], lane_bits=16)}
    return replace(call, helper=call.helper.specialised("pairs", **values, **variant))


def _row_vectors(call: KernelCall) -> int | None:
    """If the rows are short and fill their vectors, so that they need no loop of their own."""
    row = call.fields["row"]
    vectors, rest = divmod(row * call.helper.values["map"].lane_bits, 8 * VECTOR_BYTES)
    return None if row > _LONGEST_UNROLLED or rest or call.fields["count"] % row else vectors


def _with_rows_unrolled(call: KernelCall) -> KernelCall:
    helper, vectors = call.helper, _row_vectors(call)
    if not vectors:
        return call
    return replace(call, helper=helper.specialised("rows", **helper.values, row_vectors=vectors))


class ByteSum(quantized.QuantizedSum):
    INPUT_TYPES = {0: (DType.INT8,)}

    def call(self) -> KernelCall:
        call = super().call()
        if call.helper.template != quantized.AFFINE_SUM.key:
            return call
        headroom = call.fields["headroom"]
        paired = _in_pairs(call, headroom=headroom) if headroom <= _MOST_PAIRED_HEADROOM else None
        if paired and call.fields["count" if _row_vectors(paired) else "row"] >= _LEAST_PAIRED_SUM:
            call = self._split_call(paired) or paired
        return _with_rows_unrolled(call)

    def _split_call(self, paired: KernelCall) -> KernelCall | None:
        """It takes 16 elements at a time, so it suits no short row that leaves lanes idle."""
        fit, ends, row = cast(AffineSum, self.fit), self.form.ends, paired.fields["row"]
        if paired.helper.values["map"].splats or (row < _LEAST_PAIRED_SUM and row % VECTOR_BYTES):
            return None
        if not (split := split_sum(fit, ends.low, ends.high)):
            return None
        bounds = {
            "low": ends.low if ends.low > -128 else None,
            "high": ends.high if ends.high < 127 else None,
        }
        variant: dict[str, Any] = {"fraction_bits": 8 - fit.headroom, "bounds": bounds}
        fields, output = split._asdict(), self.node.output
        return map_call(SPLIT_SUM, self.operands, output, fields, lane_bits=8, **variant)


class _ByteProduct(quantized.Scaled):
    INPUT_TYPES = {0: (DType.INT8,)}

    def product_call(
        self, products: tuple[int, int], inner: dict[str, int] | None = None
    ) -> KernelCall | None:
        """For these least and most products, if the rows and the gain suit the routine."""
        ends, gain = self.form.ends, self.form.gain
        if gain.shift > 0:
            return None
        scaling = one_scale(gain, products, ends)
        call = map_call(
            BYTE_PRODUCT,
            self.operands,
            self.node.output,
            {"offsets": ends.offsets, **scale_fields(scaling), **(inner or {})},
            form=scaling.form,
            squares=inner is not None,
            centres=[offset != 0 for offset in ends.offsets],
        )
        paired, suits = _in_pairs(call), not inner or call.helper.values["map"].inputs[1].is_splat
        return _with_rows_unrolled(paired) if paired and suits else None


class Product(quantized.QuantizedProduct):
    def call(self) -> KernelCall:
        call = super().call()
        return _in_pairs(call) or call


class Narrowing(conversions.Requantize):
    INPUT_TYPES = {0: (DType.INT16,)}

    def call(self) -> KernelCall:
        call = super().call()
        fits_lanes = self.node.output.dtype is DType.INT8 and not self.node.input().zero_point
        is_long = self.node.output.size >= _LEAST_NARROWED
        return (fits_lanes and is_long and _in_pairs(call)) or call


class ByteProduct(_ByteProduct, Product):
    def call(self) -> KernelCall:
        sides = (np.add(DType.INT8.limits, offset) for offset in self.form.ends.offsets)
        corners = [int(first * second) for first, second in product(*sides)]
        return self.product_call((min(corners), max(corners))) or super().call()


class ByteSquaredDifference(_ByteProduct, quantized.QuantizedSquaredDifference):
    """From one value for each row, as in a layer norm. That value is rescaled only once."""

    def call(self) -> KernelCall:
        inner = cast(Sum, self.form).inner
        factor = min((1 << (31 + inner.shift)) + 1, INT32_MAX)
        fields = {"inner_multiplier": inner.multiplier, "inner_factor": factor}
        fits = inner.shift >= -_MOST_INNER_SHIFT
        return (fits and self.product_call((0, _LARGEST_DIFFERENCE**2), fields)) or super().call()
