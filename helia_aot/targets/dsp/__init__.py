"""Cortex-M4, M33 and M7: two 16-bit products in one instruction, and an FPU."""

from helia_aot.targets import thumb
from helia_aot.targets.dsp.routines import GENERATORS
from helia_aot.targets.portable.costs import ScalarCosts
from helia_aot.targets.target import Assembly, Feature, Target

_DSP = "defined(__ARM_FEATURE_DSP) && defined(__thumb2__)"
_FEATURES = Feature("DSP", _DSP), Feature("FPU", f"{_DSP} && defined(__ARM_FP)", r"\.f32\b")

TARGET = Target(
    "dsp",
    ScalarCosts(mac_cycles=1, output_cycles=8, byte_cycles=4),
    thumb.TARGET,
    Assembly(_FEATURES, generators=GENERATORS),
)
