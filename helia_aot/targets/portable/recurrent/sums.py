"""What the recurrent layers share: int8 matrix products, and the rescaling of their sums."""

from typing import ClassVar

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall
from helia_aot.aot.operators.recurrent.base import row_of
from helia_aot.arithmetic import align_up
from helia_aot.fixed_point import Gain, wrap32
from helia_aot.targets.portable.products.layers import row_call
from helia_aot.targets.portable.products.product import Filters

SCALING = Descriptor(
    "scaling",
    factor="uint32_t: A shift to the left, as a power of 2.",
    multiplier="int32_t",
    rounds="int32_t: 1 if shift is not 0.",
    shift="int32_t: To the right, negated.",
)


def scaling_words(real: float) -> dict[str, int]:
    """The fields of a SCALING."""
    multiplier, shift = Gain.of(real)
    return {
        "factor": 1 << max(shift, 0),
        "multiplier": multiplier,
        "rounds": int(shift < 0),
        "shift": min(shift, 0),
    }


def scales_down(real: float) -> bool:
    """Whether its shift is to the right."""
    return scaling_words(real)["rounds"] == 1


class UsesSums(AotOperator):
    """Multiplies int8 matrices by the rows of its inputs, one row of the batch at a time."""

    # The matrix products leave their sums there, on every target.
    CTX_BUF_USAGE: ClassVar[CtxBufUsage | None] = CtxBufUsage.REQUIRED
    CTX_BUF_BACKING_TENSOR_NAMES = ("scratch",)
    SUMS_OFFSET: ClassVar[int] = 0  # Bytes before the sums that the product may overwrite.

    @property
    def sum_count(self) -> int:
        raise NotImplementedError

    def compute_scratch_size(self) -> int:
        return self.SUMS_OFFSET + 4 * align_up(self.sum_count, self.target.lanes)

    def sums_place(self, name: str = "scratch") -> Address:
        """Each further name gets working memory of the same size."""
        scratch = self.named_tensors.setdefault(name, self.named_tensors["scratch"].like(name))
        return Address(scratch, self.SUMS_OFFSET)

    def sums_calls(
        self, source: Tensor, row: int, weights: np.ndarray, bias: np.ndarray | int, sums: Address
    ) -> list[KernelCall]:
        folded = wrap32(bias - source.zero_point * weights.sum(axis=1, dtype=np.int64))
        return self.product_calls(row_of(source, row), weights, folded, sums)

    def product_calls(
        self, row: Address, weights: np.ndarray, bias: np.ndarray, sums: Address
    ) -> list[KernelCall]:
        """The bias has the input's zero point folded in."""
        filters = Filters(weights, bias, row.tensor.zero_point, None)
        return [row_call(filters, self.target.products, self.node.budget, row, sums)]
