"""Cortex-M0+: 16-bit Thumb, with no long multiply and no unaligned access."""

from functools import partial

from helia_aot.targets import thumb
from helia_aot.targets.armv6m.code import Armv6mCode
from helia_aot.targets.armv6m.costs import COSTS
from helia_aot.targets.armv6m.products.dotted import Dotted
from helia_aot.targets.armv6m.products.stacked import Stacked
from helia_aot.targets.target import Assembly, Feature, Target
from helia_aot.targets.thumb.copies import row_kernel
from helia_aot.targets.thumb.routine import generate

_FEATURES = (Feature("ARMV6M", "defined(__thumb__)"),)

TARGET = Target(
    "armv6m",
    COSTS,
    thumb.TARGET,
    Assembly(_FEATURES, generate=partial(generate, Armv6mCode, __name__)),
    products=(Dotted, Stacked),
    row_kernel=row_kernel,
)
