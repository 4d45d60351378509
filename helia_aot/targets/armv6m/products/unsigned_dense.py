"""uint8 FULLY_CONNECTED, with this target's matrix product."""

from helia_aot.targets.armv6m.products.layers import KERNELS
from helia_aot.targets.portable.linear import unsigned_dense


class RoundedDense(unsigned_dense.RoundedDense):
    KERNELS = KERNELS
