"""The int8 convolution and dense layer of this target, and the writers of their routines."""

from helia_aot.targets.dsp.products import winograd, winograd_routines
from helia_aot.targets.dsp.products.paired import DspGatherWriter, Paired, PairedWriter
from helia_aot.targets.dsp.products.streamed import Streamed, StreamedWriter
from helia_aot.targets.portable.products import layers
from helia_aot.targets.portable.products.geometry import Geometry
from helia_aot.targets.portable.products.product import Filters
from helia_aot.targets.thumb.products.gather import GATHER_PAIRS

KERNELS = Paired, Streamed
WRITERS = {
    Paired.ROUTINE.key: PairedWriter.run,
    Streamed.ROUTINE.key: StreamedWriter.run,
    GATHER_PAIRS.key: DspGatherWriter.run,
    winograd.PATCH_TERMS.key: winograd_routines.write_patch_terms,
    winograd.FILTER_TERMS.key: winograd_routines.write_filter_terms,
    winograd.PRODUCTS.key: winograd_routines.WinogradWriter.run,
}


class Conv(layers.Conv):
    KERNELS = KERNELS

    def plans(self, geometry: Geometry, filters: Filters) -> list[layers.Schedule]:
        return [
            *super().plans(geometry, filters),
            *winograd.winograd_plans(geometry, filters, self.node.budget),
        ]


class Dense(layers.Dense):
    KERNELS = KERNELS
