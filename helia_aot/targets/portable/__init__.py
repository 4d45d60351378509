"""Plain C, for any core. Every other target starts from these templates."""

from helia_aot.targets.portable.costs import ScalarCosts
from helia_aot.targets.target import Target

TARGET = Target("portable", ScalarCosts(mac_cycles=3, output_cycles=15, byte_cycles=8))
