"""What `dsp` and `armv6m` share: routines that are written once, and assembled for either."""

from helia_aot.targets import portable
from helia_aot.targets.target import Target

TARGET = Target("thumb", portable.TARGET.costs, portable.TARGET)
