"""uint8 FULLY_CONNECTED, with Helium's matrix product."""

from helia_aot.targets.helium.linear.lane_sums import LaneSums
from helia_aot.targets.portable.linear import unsigned_dense


class RoundedDense(LaneSums, unsigned_dense.RoundedDense):
    pass
