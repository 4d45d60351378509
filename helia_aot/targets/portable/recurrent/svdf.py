"""int8 SVDF."""

import numpy as np

from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.aot.operators.movement.moves import COPY
from helia_aot.aot.operators.recurrent.base import row_of
from helia_aot.aot.operators.recurrent.svdf import QuantizedSvdf
from helia_aot.targets.portable.recurrent.sums import SCALING, UsesSums, scales_down, scaling_words

STORE = KernelHelper("svdf_store", headers=("fixed_point", SCALING, "scaling")).taking(
    sums="const int32_t *",
    output="char *",
    count="int32_t",
    stride="int32_t: In bytes.",
    zero_point="int32_t",
    scaling=SCALING,
)
WEIGH = KernelHelper("svdf_weigh").taking(
    memory="const void *",
    weights="const void *",
    bias="const int32_t *",
    sums="int32_t *",
    units="int32_t",
)


class Int8Svdf(UsesSums, QuantizedSvdf):
    @property
    def sum_count(self) -> int:
        return self.node.input(2).shape[0]

    def kernel_calls(self) -> list[KernelCall]:
        source, output, memory = self.node.input(), self.node.output, self.memory
        (filters, length), size = self.node.input(2).shape, memory.dtype.size
        into_memory, into_output = self.multipliers
        ageing = {"input": Address(memory, size), "output": memory, "bytes": memory.nbytes - size}
        calls, sums = [KernelCall(COPY, ageing)], self.sums_place()
        for row in range(source.shape[0]):
            newest = Address(memory, row_of(memory, row).offset + (length - 1) * size)
            calls += self.sums_calls(source, row, self.node.input(1).values, 0, sums)
            calls += [
                self._store(newest, filters, length, into_memory),
                self._weigh(row),
                self._store(row_of(output, row), self.units, 1, into_output),
            ]
        return calls

    def _store(self, target: Address, count: int, stride: int, multiplier: float) -> KernelCall:
        dtype, scaling = target.tensor.dtype, scaling_words(multiplier)
        kernel = STORE.specialised(
            dtype,
            bits=8 * dtype.size,
            into_memory=target.tensor is self.memory,
            down=scales_down(multiplier),
        )
        fields = {
            "sums": self.sums_place(),
            "output": target,
            "count": count,
            "stride": stride * dtype.size,
            "zero_point": target.tensor.zero_point,
            "scaling": scaling,
        }
        return KernelCall(kernel, fields)

    def _weigh(self, row: int) -> KernelCall:
        dtype, weights = self.memory.dtype, self.time_weights
        kernel = WEIGH.specialised(
            dtype, bits=8 * dtype.size, length=weights.shape[1], even_units=self.units % 2 == 0
        )
        fields = {
            "memory": row_of(self.memory, row),
            "weights": weights,
            "bias": self.folded_bias.astype(np.int32),
            "sums": self.sums_place(),
            "units": self.units,
        }
        return KernelCall(kernel, fields)
