"""Copies a shallow image so that each window of a convolution is one run of bytes.

Each column of the output gets a *strip*: the bytes under its windows, row after row. A gathered
patch would copy each row again for every window that covers it.
"""

from dataclasses import dataclass

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.aot.operators.linear.int8_layer import ConvInt8
from helia_aot.arithmetic import align_up
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.reach import WORD

_COPY = KernelHelper("copy_strips").taking(input="const int8_t *", output="int8_t *")
_MOST_PITCH = 2 * WORD  # A longer row fills most of a vector as it is.


@dataclass(frozen=True)
class Strips:
    count: int
    rows: int
    pitch: int  # The bytes of a row, in whole words. Any spare ones are junk.
    strip_step: int  # In the input, like the next.
    row_step: int

    @classmethod
    def of(cls, layer: ConvInt8) -> "Strips | None":
        """If the layer could gain by them."""
        (rows, columns), (batch, height, width, depth) = layer.axes, layer.node.input().shape
        pitch = align_up(columns.taps * depth, WORD)
        is_plain = batch == 1 and rows.dilation == columns.dilation == 1 and not layer.is_padded
        if not is_plain or pitch > _MOST_PITCH or rows.taps <= rows.stride or columns.outputs == 1:
            return None
        return cls(columns.outputs, height, pitch, columns.stride * depth, width * depth)

    @property
    def size(self) -> int:
        return self.count * self.rows * self.pitch

    @property
    def cycles(self) -> int:
        return self.count * costs.STRIP_START + self.size // WORD * costs.STRIP_WORD

    def address(self, scratch: Tensor) -> Address:
        return Address(scratch, scratch.nbytes - self.size)

    def call(self, source: Tensor, scratch: Tensor) -> KernelCall:
        helper = _COPY.specialised(f"w{self.pitch}", strips=self)
        return KernelCall(helper, {"input": source, "output": self.address(scratch)})
