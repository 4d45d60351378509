"""The int8 recurrent layers, with this target's matrix product."""

from helia_aot.targets.dsp.products.layers import KERNELS
from helia_aot.targets.portable.recurrent import lstm, svdf


class Step(lstm.Step):
    KERNELS = KERNELS


class Int8Svdf(svdf.Int8Svdf):
    KERNELS = KERNELS
