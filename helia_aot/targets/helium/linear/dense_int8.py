"""int8 FULLY_CONNECTED. Loading weights bounds one row, so the input stays in registers."""

from dataclasses import replace

import numpy as np

from helia_aot.air.graph import Node, Tensor
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.aot.operators.linear.int8_layer import DenseInt8
from helia_aot.aot.operators.linear.int8_lowering import lower_dense
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium.linear.conv_windows import VECTOR
from helia_aot.targets.helium.linear.requantize import GROUP, scaling_of

SUMS_OFFSET = 8
_HELD_VECTORS = 7  # The eighth register takes the weights.
_WORD = 4
_LEAST_TRIMMED = 1024  # Bytes of zeros that are worth a kernel of their own.
_LEAST_PAIRED = 128  # Channels that are worth the code to requantise two groups at a time.
_QUAD = 4  # Channels in each iteration.


DENSE_SUMS = KernelHelper("dense_sums_s8", "dense_sums", headers=("dot_s8",)).taking(
    input="const int8_t *",
    start="const int32_t *: The biases, or the sums so far.",
    weights="const int8_t *: [pass][pair of channels][vector][2][16, or fewer in the last]",
    ctx=CTX.field("Two spare words, and then the sums."),
    quads="uint32_t: Of channels.",
    passes="uint32_t",
)
REQUANTIZE_ROW = KernelHelper(
    "requantize_row_s8", "requantize_row", headers=("fixed_point", "requantize")
).taking(
    sums="const int32_t *",
    output="int8_t *: Written in whole groups of 8.",
    more_turns="uint32_t: After the first. Each does one or two groups.",
    zero_point="int32_t",
    constants="const int32_t *",
)


def dense_sums_calls(
    source: Tensor, rows: np.ndarray, bias: np.ndarray, scratch: Tensor
) -> list[KernelCall]:
    """Leaves bias + rows · source at SUMS_OFFSET in `scratch`, as int32 in whole fours."""
    spare = -len(rows) % _QUAD
    vectors = np.pad(rows, ((0, spare), (0, -rows.shape[1] % VECTOR)))
    vectors = vectors.reshape(len(vectors), -1, VECTOR)
    total = vectors.shape[1]
    passes = ceil_div(total, _HELD_VECTORS)
    fewer, longer_passes = divmod(total, passes)
    groups = [(fewer + 1, longer_passes, VECTOR), (fewer, passes - longer_passes, VECTOR)]
    unused = -rows.shape[1] % VECTOR // _WORD * _WORD
    if unused * len(rows) > max(_LEAST_TRIMMED, rows.size // 32):  # The last pass leaves them out.
        groups[1:] = (fewer, passes - longer_passes - 1, VECTOR), (fewer, 1, VECTOR - unused)
    start: Address | np.ndarray = np.pad(bias, (0, spare)).astype(np.int32)
    calls, done = [], 0
    for held, count, last_bytes in groups:
        if not count:
            continue
        taken = vectors[:, done : done + held * count].reshape(-1, 2, count, held, VECTOR)
        kept = np.ones((held, 2, VECTOR), bool)
        kept[-1, :, last_bytes:] = False
        fields = {
            "input": Address(source, done * VECTOR),
            "start": start,
            "weights": np.ascontiguousarray(taken.transpose(2, 0, 3, 1, 4)[:, :, kept]),
            "ctx": {"buf": scratch},
            "quads": len(vectors) // _QUAD,
            "passes": count,
        }
        # Up to four registers need no saving.
        values = {
            "held": held,
            "last_bytes": last_bytes,
            "weights": f"q{held}",
            "saved": f"d8-d{2 * held + 1}" if held > 3 else None,
        }
        key = f"dense_sums_s8_x{held}" + (f"_{last_bytes}" if last_bytes < VECTOR else "")
        helper = replace(DENSE_SUMS, key=key, template=DENSE_SUMS.key, values=values)
        calls.append(KernelCall(helper, fields))
        start, done = Address(scratch, SUMS_OFFSET), done + held * count
    return calls


class DenseRow(DenseInt8):
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # dense_sums_s8 keeps its sums there, on every CPU.

    def lower(self) -> list[Node] | None:
        return lower_dense(self)

    def overlap(self, input_index: int) -> Overlap | None:
        return Overlap(at_most=self.node.input().nbytes)  # All is read before any is written.

    def output_slack(self) -> int:
        return -self.channels % GROUP

    def compute_scratch_size(self) -> int:
        return SUMS_OFFSET + 4 * (self.channels + -self.channels % GROUP)

    def kernel_calls(self) -> list[KernelCall]:
        scaling = scaling_of(self.requantization, self.folded_bias)
        scratch, form, constants = self.named_tensors["scratch"], scaling.form, scaling.grouped()
        uniform = bool((constants == constants[0]).all())
        in_pairs = uniform and len(constants) % 2 == 0 and self.channels >= _LEAST_PAIRED
        groups = 2 if in_pairs else 1
        finish = REQUANTIZE_ROW.specialised(
            "uniform" if uniform else "by_channel", form=form, by_channel=not uniform, groups=groups
        )
        fields = {
            "sums": Address(scratch, SUMS_OFFSET),
            "output": self.node.output,
            "more_turns": len(constants) // groups - 1,
            **scaling.fields,
            "constants": constants[:1] if uniform else constants,
        }
        sums = dense_sums_calls(self.node.input(), self.rows, scaling.bias, scratch)
        return [*sums, KernelCall(finish, fields)]
