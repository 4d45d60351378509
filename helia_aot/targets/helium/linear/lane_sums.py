"""Helium's matrix product, for the layers that finish int32 sums in their own way."""

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall
from helia_aot.aot.operators.movement.moves import COPY
from helia_aot.targets.helium.linear.dense_sums import SUMS_OFFSET, dense_sums_calls
from helia_aot.targets.portable.recurrent.sums import UsesSums


class LaneSums(UsesSums):
    SUMS_OFFSET = SUMS_OFFSET

    def product_calls(
        self, row: Address, weights: np.ndarray, bias: np.ndarray, sums: Address
    ) -> list[KernelCall]:
        source, depth, calls = row.tensor, weights.shape[1], []
        if row.offset:  # The sums need their input on a word boundary.
            source = Tensor("row", DType.INT8, (depth,))
            source = self.named_tensors.setdefault(f"row_of_{depth}", source)
            calls = [KernelCall(COPY, {"input": row, "output": source, "bytes": depth})]
        return calls + dense_sums_calls(source, weights, bias, sums.tensor)
