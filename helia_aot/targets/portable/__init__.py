"""Plain C, for any core. Every other target starts from these templates."""

from helia_aot.targets import helium
from helia_aot.targets.costs import Costs
from helia_aot.targets.target import Target

# Layers with no class of their own here borrow the C form of the Cortex-M55's.
TARGET = Target("portable", Costs(mac_cycles=5, output_cycles=30, byte_cycles=8), helium.TARGET)
