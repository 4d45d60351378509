"""The kernel for a product of two int8 matrices that are both computed.

The dot products are of stored values. What the zero points change is one term for each channel,
which goes to the scratch before a batch starts, and one for each row.
"""

from dataclasses import dataclass

import numpy as np

from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.elementwise.scaled import Ends
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.linear.matmul import MatmulInt8
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.fixed_point import Gain, activation_range, wrap32
from helia_aot.targets.helium.linear.one_scale import HEADERS, ONE_SCALE, one_scale, scale_fields
from helia_aot.targets.helium.linear.requantize import GROUP
from helia_aot.targets.helium.reach import VECTOR_BYTES

BYTE_MATMUL = KernelHelper("byte_matmul", headers=HEADERS).taking(
    left="const int8_t *",
    right="const int8_t *: [channel][depth]",
    biases="const int32_t *",
    ctx=CTX.field("The terms of the even channels, and then those of the odd."),
    output="int8_t *: Written in whole groups of 8.",
    starts="const int32_t *: For each batch, the offsets of its two sides.",
    batches="int32_t",
    **ONE_SCALE,
)
_MOST_DEPTH = 128  # Each vector of a group of channels has code of its own.
_MOST_CHANNELS = 248  # A load reaches from the even terms to the odd.
_MOST_UNROLLED = 40  # Dot products. A row with more has a loop over its channels.
_LARGEST_PRODUCT = 255 * 255


@dataclass(frozen=True)
class ByteMatmul:
    layer: MatmulInt8

    @property
    def suits(self) -> bool:
        """With one row, the channels' terms would cost as much as its products."""
        layer = self.layer
        fits = layer.depth <= _MOST_DEPTH and layer.channels <= _MOST_CHANNELS
        return fits and layer.node.output.shape[-2] > 1 and Gain.of(layer.multiplier).shift <= 0

    @property
    def scratch_bytes(self) -> int:
        return 4 * align_up(self.layer.channels, GROUP)

    def call(self) -> KernelCall:
        layer, output = self.layer, self.layer.node.output
        left, right, depth, channels = layer.left, layer.right, layer.depth, layer.channels
        bias, reach = layer.bias_values.astype(np.int64), depth * _LARGEST_PRODUCT
        ends = Ends((), output.zero_point, *activation_range(layer.options.activation, output))
        sums = int(bias.min()) - reach, int(bias.max()) + reach
        constant = depth * left.zero_point * right.zero_point
        scaling = one_scale(Gain.of(layer.multiplier), sums, ends, constant)
        vectors = ceil_div(depth, VECTOR_BYTES)
        in_loop = GROUP * (2 if vectors == 1 else 1) if channels * vectors > _MOST_UNROLLED else 0
        helper = BYTE_MATMUL.specialised(
            f"k{depth}_c{channels}",
            form=scaling.form,
            rows=output.shape[-2],
            depth=depth,
            channels=channels,
            in_loop=in_loop if channels >= 2 * in_loop else 0,
            zero_points=(left.zero_point, right.zero_point),
            odd_terms=self.scratch_bytes // 2,
        )
        starts = np.array([(batch.input, batch.weights) for batch in layer.walk.rows], np.int32)
        fields = {
            "left": left,
            "right": right,
            "biases": wrap32(bias + scaling.bias).astype(np.int32),
            "ctx": layer.ctx,
            "output": output,
            "starts": starts,
            "batches": len(starts),
        }
        return KernelCall(helper, fields | scale_fields(scaling) | {"bias": 0})
