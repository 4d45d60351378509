"""The int8 convolution and dense layer of this target, and the writers of their routines."""

from helia_aot.targets.armv6m.products.dotted import Armv6mGatherWriter, Dotted, DottedWriter
from helia_aot.targets.armv6m.products.stacked import Stacked, StackedWriter
from helia_aot.targets.portable.products import layers
from helia_aot.targets.thumb.products.gather import GATHER_PAIRS

KERNELS = Dotted, Stacked
WRITERS = {
    Dotted.ROUTINE.key: DottedWriter.run,
    Stacked.ROUTINE.key: StackedWriter.run,
    GATHER_PAIRS.key: Armv6mGatherWriter.run,
}


class Conv(layers.Conv):
    KERNELS = KERNELS


class Dense(layers.Dense):
    KERNELS = KERNELS
