"""The routines that `dsp` has in assembly, by the name of their template."""

from helia_aot.targets.dsp import float_functions, float_maps, integer_layers, spectrum
from helia_aot.targets.dsp.code import DspCode
from helia_aot.targets.dsp.depthwise import DspDepthwiseWriter
from helia_aot.targets.dsp.fixed_fft import fixed_fft
from helia_aot.targets.dsp.float_layers import FloatWriter
from helia_aot.targets.dsp.products.layers import WRITERS as PRODUCT_WRITERS
from helia_aot.targets.thumb.routine import generators
from helia_aot.targets.thumb.routines import WRITERS

GENERATORS = generators(
    DspCode,
    {
        **WRITERS,
        **PRODUCT_WRITERS,
        "banded": spectrum.banded,
        "depthwise_words": lambda *given: DspDepthwiseWriter(*given).write(),
        "dequantize": float_maps.dequantize,
        "fft_first": spectrum.fft_first,
        "fft_last2": spectrum.fft_last2,
        "fft_last4": spectrum.fft_last4,
        "fft_pad": spectrum.fft_pad,
        "fft_radix4": spectrum.fft_radix4,
        "fft_split": spectrum.fft_split,
        "fft_square_roots": spectrum.fft_square_roots,
        "fixed_fft": fixed_fft,
        "float_function": float_functions.float_function,
        "paired_integers": lambda *given: integer_layers.PairedWriter(*given).write(),
        "plain_map": float_maps.plain_map,
        "pool": float_maps.pool,
        "pool_rows": float_maps.pool,
        "quantize": float_maps.quantize,
        "softmax_f32": float_functions.softmax_f32,
        "weighted_f32": lambda *given: FloatWriter(*given).write(),
        "weighted_integers": integer_layers.weighted_integers,
    },
)
