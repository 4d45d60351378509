"""Cortex-M0+: 16-bit Thumb, with no long multiply and no unaligned access."""

from helia_aot.targets import thumb
from helia_aot.targets.armv6m.routines import GENERATORS
from helia_aot.targets.portable.costs import ScalarCosts
from helia_aot.targets.target import Assembly, Feature, Target

TARGET = Target(
    "armv6m",
    ScalarCosts(mac_cycles=3, output_cycles=25, byte_cycles=8),
    thumb.TARGET,
    Assembly((Feature("ARMV6M", "defined(__thumb__)"),), generators=GENERATORS),
)
