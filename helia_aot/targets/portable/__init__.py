"""Plain C, for any core. Every other target starts from these templates."""

from helia_aot.targets.portable.costs import COSTS
from helia_aot.targets.target import Target

TARGET = Target("portable", COSTS)
