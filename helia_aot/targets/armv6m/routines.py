"""The routines that `armv6m` has in assembly, by the name of their template."""

from helia_aot.targets.armv6m import conversions
from helia_aot.targets.armv6m.code import Armv6mCode
from helia_aot.targets.armv6m.depthwise import Armv6mDepthwiseWriter
from helia_aot.targets.armv6m.float_layers import weighted_f32
from helia_aot.targets.armv6m.products.layers import WRITERS as PRODUCT_WRITERS
from helia_aot.targets.thumb.routine import generators
from helia_aot.targets.thumb.routines import WRITERS

GENERATORS = generators(
    Armv6mCode,
    {
        **WRITERS,
        "weighted_f32": weighted_f32,
        **PRODUCT_WRITERS,
        "dequantize": conversions.dequantize,
        "quantize": conversions.quantize,
        "depthwise_words": lambda *given: Armv6mDepthwiseWriter(*given).write(),
    },
)
