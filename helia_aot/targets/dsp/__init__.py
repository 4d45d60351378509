"""Cortex-M4, M33 and M7: two 16-bit products in one instruction, and an FPU."""

from functools import partial

from helia_aot.targets import thumb
from helia_aot.targets.dsp.code import DspCode
from helia_aot.targets.dsp.costs import COSTS
from helia_aot.targets.dsp.floats import LANES
from helia_aot.targets.dsp.products.paired import Paired
from helia_aot.targets.dsp.products.streamed import Streamed
from helia_aot.targets.target import Assembly, Feature, Target
from helia_aot.targets.thumb.copies import row_kernel
from helia_aot.targets.thumb.routine import generate

_DSP = "defined(__ARM_FEATURE_DSP) && defined(__thumb2__)"
_FEATURES = Feature("DSP", _DSP), Feature("FPU", f"{_DSP} && defined(__ARM_FP)", r"\.f32\b")

TARGET = Target(
    "dsp",
    COSTS,
    thumb.TARGET,
    Assembly(_FEATURES, generate=partial(generate, DspCode, __name__)),
    float_sums=LANES,
    products=(Paired, Streamed),
    row_kernel=partial(row_kernel, any_address=True),
)
