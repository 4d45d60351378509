"""int8 sums and means of all pixels, as in a global pool, or of each row, as in a layer norm."""

from functools import cached_property

from helia_aot.air.enums import DType
from helia_aot.aot.operators.base import CtxBufUsage
from helia_aot.aot.operators.elementwise.scaled import Ends
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.aot.operators.reduction import pool, reduce
from helia_aot.aot.operators.reduction.windows import MAX_UNROLLED_TAPS, WindowOperator
from helia_aot.arithmetic import align_up
from helia_aot.fixed_point import Gain
from helia_aot.targets.helium.linear.dense_int8 import requantize_call
from helia_aot.targets.helium.linear.one_scale import one_scale
from helia_aot.targets.helium.linear.requantize import GROUP

BYTE_SUMS = KernelHelper("byte_sums").taking(
    input="const int8_t *",
    sums="int32_t *",
    taps="uint32_t",
    stretch="uint32_t: Each sum is multiplied by this, and then gets the bias.",
    bias="int32_t",
    count="uint32_t: Of sums.",
)
_MOST_PIXELS = 256  # Whose sum fits a 16-bit lane.
_LONGEST_ROW = 64  # Each of a row's vectors has code of its own.
_MOST_SUMS = 256  # They take 4 bytes of scratch each.


class _ByteMeans(WindowOperator):
    INPUT_TYPES = {0: (DType.INT8,)}
    CTX_BUF_USAGE = CtxBufUsage.CONDITIONAL  # byte_sums leaves its sums there; pool needs none.

    @cached_property
    def _is_summed_apart(self) -> bool:
        windows, count = self.windows, self.node.output.size
        taps = windows.largest[1]
        if windows.are_plain_rows:
            return taps <= _LONGEST_ROW and 1 < count <= _MOST_SUMS
        is_whole = count == windows.channels and taps * count == self.node.input().size
        return is_whole and MAX_UNROLLED_TAPS < taps <= _MOST_PIXELS and count <= _MOST_SUMS

    def ctx_buf_required(self) -> bool:
        return self._is_summed_apart

    def compute_scratch_size(self) -> int:
        return 4 * align_up(self.node.output.size, GROUP) if self._is_summed_apart else 0

    def output_slack(self) -> int:
        return -self.node.output.size % GROUP if self._is_summed_apart else 0

    def kernel_calls(self) -> list[KernelCall]:
        if not self._is_summed_apart:
            return super().kernel_calls()
        taps, channels, output = self.windows.largest[1], self.windows.channels, self.node.output
        finish, sums = self.finish(taps), Address(self.named_tensors["scratch"])
        bias, stretch = finish.shared.get("bias", 0), 1 << finish.shared["left_shift"]
        least, most = ((limit * taps + bias) * stretch for limit in DType.INT8.limits)
        ends = Ends((), finish.shared.get("zero_point", 0), *map(int, self.bounds()))
        gain = Gain(int(finish.multiplier), -finish.right_shift)
        scaling = one_scale(gain, (least, most), ends, bias * stretch)
        helper = BYTE_SUMS.specialised("s8", channels=channels, row=taps if channels == 1 else None)
        fields = {"input": self.node.input(), "sums": sums, "taps": taps, "stretch": stretch}
        return [
            KernelCall(helper, fields | {"bias": scaling.bias[0], "count": output.size}),
            requantize_call(scaling, sums, output, output.size),
        ]


class AveragePool(_ByteMeans, pool.AveragePool):
    pass


class QuantizedSum(_ByteMeans, reduce.QuantizedSum):
    pass
