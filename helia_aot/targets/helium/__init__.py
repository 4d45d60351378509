"""Cortex-M55: 16-byte vectors. Each routine has a twin in C, so its modules build for any core."""

from helia_aot.aot.operators import Helium
from helia_aot.targets.helium.copies import row_kernel
from helia_aot.targets.helium.costs import HeliumCosts
from helia_aot.targets.helium.reach import VECTOR_BYTES
from helia_aot.targets.helium.scheduling.filters import interleaved, overlapped, pipelined
from helia_aot.targets.helium.scheduling.long_loops import rotated_loop
from helia_aot.targets.target import Assembly, Feature, Target

_FEATURES = (
    Feature(Helium.INTEGER, "defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 1)"),
    Feature(Helium.FLOAT, "defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)", r"\.f(16|32)\b"),
)
_FILTERS = interleaved, overlapped, pipelined, rotated_loop

TARGET = Target(
    "helium",
    HeliumCosts(mac_cycles=1 / 8, output_cycles=3, byte_cycles=1 / 2, speed_for_flash=0.1),
    assembly=Assembly(_FEATURES, {f.__name__: f for f in _FILTERS}),
    alignment=VECTOR_BYTES,
    read_slack=2 * VECTOR_BYTES,
    vector_bytes=VECTOR_BYTES,
    float_sums=4,
    row_kernel=row_kernel,
)
