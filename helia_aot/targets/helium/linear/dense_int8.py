"""int8 FULLY_CONNECTED with one row of input: sums go to the scratch, and are then requantised."""

import numpy as np

from helia_aot.air.graph import Node, Tensor
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.aot.operators.linear.int8_layer import DenseInt8
from helia_aot.aot.operators.linear.int8_lowering import lower_dense
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.helium.linear.dense_sums import SUMS_OFFSET, dense_sums_calls
from helia_aot.targets.helium.linear.requantize import GROUP, Scaling, scaling_of

_LEAST_PAIRED = 8  # Groups that are worth the code to requantise two at a time.
# The byte that each of 16 sums ends in, if four plain loads are narrowed into one vector.
_SHUFFLE = [4 * lane + byte for byte in (0, 2, 1, 3) for lane in range(4)]

REQUANTIZE_ROW = KernelHelper(
    "requantize_row_s8", "requantize_row", headers=("fixed_point", "requantize")
).taking(
    sums="const int32_t *",
    output="int8_t *: Written in whole groups of 8.",
    more_turns="uint32_t: After the first. Each does one or two groups.",
    zero_point="int32_t",
    constants="const int32_t *: Of each group; or one of each kind, if all channels share them.",
)


def requantize_call(
    scaling: Scaling, sums: Address, output: Tensor | Address, count: int, is_shuffled: bool = False
) -> KernelCall:
    """For `count` sums that have their biases, and a scaling with one channel or with that many.

    With `is_shuffled`, each 16 sums lie in the order of `_SHUFFLE`.
    """
    form, groups, is_uniform = scaling.form, ceil_div(count, GROUP), _is_uniform(scaling)
    if is_uniform:
        constants = np.array([scaling.constants[name][0] for name in form.constants])
    else:
        each = {name: np.broadcast_to(row, count) for name, row in scaling.constants.items()}
        constants = Scaling(form, each, scaling.fields).grouped()
    in_turn = 2 if _goes_in_pairs(scaling, groups) else 1
    helper = REQUANTIZE_ROW.specialised(
        "uniform" if is_uniform else "by_channel",
        form=form,
        is_uniform=is_uniform,
        groups=in_turn,
        loops=groups > 1,
        shuffle=_SHUFFLE if is_shuffled else None,
    )
    fields = {"sums": sums, "output": output, "more_turns": groups // in_turn - 1, **scaling.fields}
    return KernelCall(helper, fields | {"constants": constants})


def _is_uniform(scaling: Scaling) -> bool:
    names = scaling.form.constants
    return "left" not in names and not any(np.ptp(scaling.constants[name]) for name in names)


def _goes_in_pairs(scaling: Scaling, groups: int) -> bool:
    return _is_uniform(scaling) and groups % 2 == 0 and groups >= _LEAST_PAIRED


class DenseRow(DenseInt8):
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # dense_sums_s8 keeps its sums there, on every CPU.

    def lower(self) -> list[Node] | None:
        return lower_dense(self)

    def overlap(self, input_index: int) -> Overlap | None:
        return Overlap(at_most=self.node.input().nbytes)  # All is read before any is written.

    def output_slack(self) -> int:
        return -self.channels % GROUP

    def compute_scratch_size(self) -> int:
        return SUMS_OFFSET + 4 * align_up(self.channels, GROUP)

    def kernel_calls(self) -> list[KernelCall]:
        scaling = scaling_of(self.requantization, self.folded_bias)
        scratch, output = self.named_tensors["scratch"], self.node.output
        order, sums = np.arange(self.channels), Address(scratch, SUMS_OFFSET)
        groups, rest = divmod(self.channels, GROUP)
        is_shuffled = not rest and _goes_in_pairs(scaling, groups)
        if is_shuffled:
            order = order.reshape(-1, len(_SHUFFLE))[:, _SHUFFLE].reshape(-1)
        return [
            *dense_sums_calls(self.node.input(), self.rows[order], scaling.bias[order], scratch),
            requantize_call(scaling, sums, output, self.channels, is_shuffled),
        ]
