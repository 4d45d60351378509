"""Cortex-M55: 16-byte vectors. Each routine has a twin in C, so its modules build for any core."""

from helia_aot.aot.operators import Helium
from helia_aot.targets.helium.costs import HeliumCosts
from helia_aot.targets.helium.scheduler import interleaved, overlapped, pipelined
from helia_aot.targets.target import Assembly, Feature, Target

_FEATURES = (
    Feature(Helium.INTEGER, "defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 1)"),
    Feature(Helium.FLOAT, "defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)", r"\.f(16|32)\b"),
)

TARGET = Target(
    "helium",
    HeliumCosts(mac_cycles=1 / 8, output_cycles=3, byte_cycles=1 / 2),
    assembly=Assembly(_FEATURES, {f.__name__: f for f in (interleaved, overlapped, pipelined)}),
)
