"""int8 BATCH_MATMUL with two computed sides. Both are read where they lie, a row at a time."""

import numpy as np

from helia_aot.aot.operators import CtxBufUsage, KernelCall, KernelHelper
from helia_aot.aot.operators.linear.matmul import MatmulInt8
from helia_aot.fixed_point import activation_range

MATMUL = KernelHelper("matmul_s8", headers=("fixed_point",)).taking(
    left="const int8_t *",
    right="const int8_t *: As [channel, depth].",
    output="int8_t *",
    starts="const int32_t *: For each batch, its offset in the left side and in the right.",
    batches="uint32_t",
    biases="const int32_t *",
    multiplier="int32_t",
    shift="int32_t",
)
_LARGEST_PRODUCT = 255 * 255


class Matmul(MatmulInt8):
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # matmul_s8, on every target.

    def kernel_calls(self) -> list[KernelCall]:
        output, biases = self.node.output, self.rescaling.bias
        multiplier, shift = (int(each[0]) for each in self.rescaling.fixed_point)
        largest = self.depth * _LARGEST_PRODUCT + int(np.abs(biases).max())
        helper = MATMUL.specialised(
            f"k{self.depth}_c{self.channels}",
            rows=output.shape[-2],
            depth=self.depth,
            channels=self.channels,
            zero_points=(self.left.zero_point, self.right.zero_point, output.zero_point),
            limits=activation_range(self.options.activation, output),
            down=shift < 0 < multiplier,
            bits=min(largest.bit_length(), 32),
        )
        fields = {
            "left": self.left,
            "right": self.right,
            "output": output,
            "starts": np.array([(line.input, line.weights) for line in self.walk.rows], np.int32),
            "batches": len(self.walk.rows),
            "biases": biases.astype(np.int32),
            "multiplier": multiplier,
            "shift": shift,
        }
        return [KernelCall(helper, fields)]
