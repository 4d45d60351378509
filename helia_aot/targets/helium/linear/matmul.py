"""BATCH_MATMUL of integers, by the kernel of the int16 layers."""

from functools import cached_property

from helia_aot.aot.operators.base import CtxBufUsage
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.aot.operators.linear.matmul import MatmulInt8, MatmulInt16
from helia_aot.targets.helium.linear.int16_kernel import Int16Product, Passes


class Int8Matmul(MatmulInt8):
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # weighted_s16 keeps its sums there, with Helium.

    @cached_property
    def product(self) -> Int16Product:
        return Int16Product(self.walk, Passes.over_rows(self.right), self.rescaling)

    def compute_scratch_size(self) -> int:
        return self.product.scratch_bytes

    def kernel_calls(self) -> list[KernelCall]:
        return [self.product.call(self.left, self.ctx)]


class Int16Matmul(Int8Matmul, MatmulInt16):
    pass
