"""int8 depthwise convolution with 16 channels in the lanes, straight from the input.

It spends more on each product than the kernel with planes, but rearranges nothing. So it suits
small maps and short windows. Two products always fit 16 bits, so only their sum is widened.
"""

import math
from functools import cached_property

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.descriptor import CTX, Descriptor
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.arithmetic import ceil_div, least_from_each
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.depthwise.conv_depthwise import DepthwiseKernel
from helia_aot.targets.helium.linear.requantize import LOOK_UP, Scaling, scaling_of
from helia_aot.targets.helium.reach import VECTOR_BYTES

BY_LANES = "DEPTHWISE_CONV_2D_BY_LANES"
_MOST_POINTERS = 9  # One for each tap. With more taps, one pointer walks along them.
_MOST_TAPS = 27  # Whose weights and biases a load can reach.
_MOST_FOLDED = 128  # Channels. Each has its own copy of the weights and constants.
_RUN = Descriptor(
    "lanes_run",
    "Neighbouring outputs. A window with taps in the padding is a run by itself.",
    input="int32_t: The offset of the first window.",
    count="uint16_t",
    padded="uint16_t: A bit for each tap that lies in the padding.",
)
_KERNEL = KernelHelper("depthwise_lanes", headers=("fixed_point", "requantize", _RUN)).taking(
    taps=f"int32_t[{_MOST_POINTERS}]: Their offsets in a window. If a pointer walks, the first two "
    "and then its step from the last tap to the next group.",
    input="const int8_t *",
    output="int8_t *: Written in whole groups of 16, each pixel over the excess of the last.",
    runs="const int32_t *: Each is a lanes_run_t. A count of 0 ends them.",
    ctx=CTX.field("A pixel of zero points, if there is padding."),
    input_zero_point="int32_t",
    weights="const int32_t *: For each group: biases, [tap][16], and 16 of each constant. "
    "It points at the first constants.",
    zero_point="int32_t",
    groups="uint32_t",
    input_skip="int32_t: From the end of a window's last group to the next window.",
    output_skip="int32_t",
    look_up=LOOK_UP,
)
# Widening splits the channels into even and odd twice, and narrowing joins them again.
_SUMS_ORDER = np.arange(VECTOR_BYTES).reshape(4, 4).T[[0, 2, 1, 3]].reshape(-1)


class DepthwiseByLanes(DepthwiseKernel):
    TYPES = (BY_LANES,)
    CTX_BUF_USAGE = CtxBufUsage.CONDITIONAL  # depthwise_lanes reads padding from it, on every CPU.

    def is_feasible(self) -> bool:
        """Two weights of -128 would overflow 16 bits. A walk needs even steps and no padding."""
        is_line = 1 in self.weights.shape[1:3] and not self.is_padded
        return (
            self.rows.shape[1] <= (_MOST_TAPS if is_line else _MOST_POINTERS)
            and self.rows.min() > -128
        )

    def takes_padding(self) -> bool:
        return self.rows.shape[1] <= _MOST_POINTERS

    @cached_property
    def _fold(self) -> int:
        """Pixels that count as one, so that no lane is idle. Their windows must be neighbours."""
        fold = VECTOR_BYTES // math.gcd(self.channels, VECTOR_BYTES)
        starts = self._all_windows[0][:, 0]
        if self.is_padded or len(starts) % fold or fold * self.channels > _MOST_FOLDED:
            return 1
        return fold if (np.diff(starts.reshape(-1, fold)) == self.channels).all() else 1

    @property
    def _pixel_bytes(self) -> int:
        return self._fold * self.channels

    @property
    def _groups(self) -> int:
        return ceil_div(self._pixel_bytes, VECTOR_BYTES)

    @property
    def _windows(self) -> tuple[np.ndarray, np.ndarray]:
        offsets, padded = self._all_windows
        return offsets[:: self._fold], padded[:: self._fold]

    @cached_property
    def _all_windows(self) -> tuple[np.ndarray, np.ndarray]:
        """For each output pixel and tap: the input's offset, and whether that is padding."""
        batch, height, width, depth = self.node.input().shape
        y, x = (
            np.add.outer(a.stride * np.arange(a.outputs), a.dilation * np.arange(a.taps))
            - a.pads[0]
            for a in self.axes
        )
        y, x = np.broadcast_arrays(y[:, None, :, None], x[None, :, None, :])
        offsets = np.add.outer(np.arange(batch) * height * width, y * width + x) * depth
        padded = np.broadcast_to((y < 0) | (y >= height) | (x < 0) | (x >= width), offsets.shape)
        return offsets.reshape(-1, self.rows.shape[1]), padded.reshape(-1, self.rows.shape[1])

    @property
    def _step(self) -> int:
        rows, columns = self.axes
        _, _, width, depth = self.node.input().shape
        return self._fold * depth * (columns.stride if columns.outputs > 1 else rows.stride * width)

    @cached_property
    def _runs(self) -> list[tuple[int, int]]:
        offsets, padded = self._windows
        masks = padded @ (1 << np.arange(padded.shape[1]))
        breaks = (np.diff(offsets[:, 0]) != self._step) | (masks[1:] > 0) | (masks[:-1] > 0)
        firsts = np.flatnonzero(np.r_[True, breaks] | (np.arange(len(masks)) % 2**15 == 0))
        counts = np.diff(firsts, append=len(masks))
        return [*zip(offsets[firsts, 0], counts | masks[firsts] << 16, strict=True)]

    def cycles(self) -> int:
        taps, pixels = self.rows.shape[1], len(self._windows[0])
        per_pixel = (
            costs.LANES_PIXEL + taps + self._groups * (costs.LANES_GROUP + costs.LANES_TAP * taps)
        )
        return pixels * per_pixel + len(self._runs) * (costs.LANES_RUN + 3 * taps)

    def flash(self) -> int:
        per_tap = costs.LANES_TAP_CODE + VECTOR_BYTES * self._groups
        return costs.LANES_CODE + self.rows.shape[1] * per_tap + _RUN.size * len(self._runs)

    def ctx_buf_required(self) -> bool:
        return bool(self._windows[1].any())

    def compute_scratch_size(self) -> int:
        return VECTOR_BYTES * self._groups if self.is_padded else 0

    def output_slack(self) -> int:
        return -self._pixel_bytes % VECTOR_BYTES

    def overlap(self, input_index: int) -> Overlap:
        """A pixel must end below all that it and the later pixels read."""
        offsets, padded = self._windows
        reads = np.where(padded, self.node.input().nbytes, offsets).min(axis=1)
        ends = self._pixel_bytes * np.arange(len(reads)) + VECTOR_BYTES * self._groups
        return Overlap(at_most=int((least_from_each(reads) - ends).min()))

    def kernel_calls(self) -> list[KernelCall]:
        taps, whole = self.rows.shape[1], VECTOR_BYTES * self._groups
        scaling, padded = scaling_of(self.requantization, self.folded_bias), self.ctx_buf_required()
        first_window, walks = self._windows[0][0], taps > _MOST_POINTERS
        offsets = (first_window - first_window[0]).tolist()
        offsets = [*offsets[:2], VECTOR_BYTES - offsets[-1]] if walks else offsets
        packed = Tensor.constant(self.weights.name, self._packed(scaling))
        fields = {
            "taps": offsets,
            "input": self.node.input(),
            "output": self.node.output,
            "runs": np.array([*self._runs, (0, 0)], np.int32),
            "ctx": self.ctx,
            "input_zero_point": self.node.input().zero_point,
            "weights": Address(packed, VECTOR_BYTES * (4 + taps)),
            "groups": self._groups,
            "input_skip": self._step - whole,
            "output_skip": self._pixel_bytes - whole,
        }
        registers = {f"r{n}": f"taps.{n}" for n in range(len(offsets))}
        helper = _KERNEL.specialised(
            f"k{taps}",
            taps=taps,
            walks=walks,
            registers=registers,
            form=scaling.form,
            padded=padded,
        )
        return [KernelCall(helper, fields | scaling.fields)]

    def _packed(self, scaling: Scaling) -> np.ndarray:
        def words(values: np.ndarray, order: np.ndarray, dtype: str) -> np.ndarray:
            grouped = np.resize(values, VECTOR_BYTES * self._groups).reshape(-1, VECTOR_BYTES)
            return np.ascontiguousarray(grouped[:, order].astype(dtype)).view("<i4")

        parts = [
            words(scaling.bias, _SUMS_ORDER, "<i4"),
            *(words(tap, np.arange(VECTOR_BYTES), "i1") for tap in self.rows.T),
            *(
                words(scaling.constants[name], _SUMS_ORDER, "<i4")
                for name in scaling.form.constants
            ),
        ]
        return np.concatenate(parts, axis=1)
