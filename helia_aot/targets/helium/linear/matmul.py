"""BATCH_MATMUL of integers. The kernel of the int16 layers takes what `byte_matmul` does not."""

from functools import cached_property

from helia_aot.air.enums import DType
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.aot.operators.linear.matmul import MatmulInt8, MatmulInt16
from helia_aot.targets.helium.linear.byte_matmul import ByteMatmul
from helia_aot.targets.helium.linear.int16_kernel import Int16Product, Passes
from helia_aot.targets.helium.linear.requantize import GROUP


class Int8Matmul(MatmulInt8):
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # byte_matmul and weighted_s16 both use it, with Helium.

    @cached_property
    def in_bytes(self) -> ByteMatmul | None:
        kernel = ByteMatmul(self)
        return kernel if self.left.dtype is DType.INT8 and kernel.suits else None

    @cached_property
    def product(self) -> Int16Product:
        return Int16Product(self.walk, Passes.over_rows(self.right), self.rescaling)

    def output_slack(self) -> int:
        return -self.channels % GROUP if self.in_bytes else 0

    def overlap(self, input_index: int) -> Overlap | None:
        whole = super().overlap(input_index)
        return whole and Overlap(at_most=(whole.at_most or 0) - self.output_slack())

    def compute_scratch_size(self) -> int:
        return (self.in_bytes or self.product).scratch_bytes

    def kernel_calls(self) -> list[KernelCall]:
        return [self.in_bytes.call() if self.in_bytes else self.product.call(self.left, self.ctx)]


class Int16Matmul(Int8Matmul, MatmulInt16):
    pass
