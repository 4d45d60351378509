"""Copies a shallow image so that each window of a convolution is one run of bytes.

Each column of the output gets a *ribbon*: the bytes under its windows, row after row. A gathered
patch would copy each row again for every window that covers it.
"""

from dataclasses import dataclass

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.reach import WORD

_COPY = KernelHelper("copy_ribbons").taking(input="const int8_t *", output="int8_t *")
MOST_PITCH = 2 * WORD  # A longer row fills most of a vector as it is.


@dataclass(frozen=True)
class Ribbons:
    count: int
    rows: int
    pitch: int  # The bytes of a row, in whole words. Any spare ones are junk.
    ribbon_step: int  # In the input, like the next.
    row_step: int

    @property
    def size(self) -> int:
        return self.count * self.rows * self.pitch

    @property
    def cycles(self) -> int:
        return self.count * costs.RIBBON_START + self.size // WORD * costs.RIBBON_WORD

    def address(self, scratch: Tensor) -> Address:
        return Address(scratch, scratch.nbytes - self.size)

    def call(self, source: Tensor, scratch: Tensor) -> KernelCall:
        helper = _COPY.specialised(f"w{self.pitch}", ribbons=self)
        return KernelCall(helper, {"input": source, "output": self.address(scratch)})
