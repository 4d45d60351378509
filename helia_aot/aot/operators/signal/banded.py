"""A float dense layer whose rows are each zero but for a short run, as a mel filter bank's are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from helia_aot.air.enums import BANDED, DType
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper

PRODUCT = KernelHelper("banded", headers=("float_bits", "float_sum")).taking(
    output="float *",
    input="const float *",
    runs="const int32_t *: For each group of channels, the length of its runs and their starts.",
    weights="const float *: For each group, its biases and then its interleaved runs.",
    channels="int32_t",
    depth="int32_t",
    rows="int32_t",
)
_BANDED_SHARE = 1 / 3  # A weight in a run costs up to three times one of a dense layer.


def runs_of(matrix: np.ndarray, group: int) -> np.ndarray:
    """Gives each group of rows one length that covers what is not zero in each, and the starts."""
    used = np.pad(matrix != 0, ((0, -len(matrix) % group), (0, 0)))
    used = used.reshape(-1, group, matrix.shape[1])
    starts = used.argmax(-1)
    lengths = np.where(used.any(-1), used.shape[-1] - used[..., ::-1].argmax(-1) - starts, 1)
    length = lengths.max(-1, keepdims=True)
    return np.hstack([length, np.minimum(starts, used.shape[-1] - length)]).astype(np.int32)


def is_banded(matrix: np.ndarray, group: int) -> bool:
    return bool(group * runs_of(matrix, group)[:, 0].sum() < _BANDED_SHARE * matrix.size)


class Banded(AotOperator):
    """Its inputs are those of FULLY_CONNECTED. `transforms/spectra.py` makes it."""

    TYPES = (BANDED,)
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # banded, on every target.

    @property
    def biases(self) -> np.ndarray:
        bias = self.node.optional_input(2)
        return bias.values.ravel() if bias else np.zeros(self.node.input(1).shape[0], np.float32)

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        return [inputs[0].reshape(-1, inputs[1].shape[1]) @ inputs[1].T + self.biases]

    def macs(self) -> int:
        weights = self.node.input(1)
        return int(np.count_nonzero(weights.values)) * self.node.output.size // weights.shape[0]

    def output_slack(self) -> int:
        return -len(self.biases) % self.target.float_sums * DType.FLOAT32.size

    def kernel_calls(self) -> list[KernelCall]:
        matrix, group = self.node.input(1).values, self.target.float_sums
        (channels, depth), runs, parts = matrix.shape, runs_of(matrix, group), list[np.ndarray]()
        whole = np.pad(np.column_stack([matrix, self.biases]), ((0, -channels % group), (0, 0)))
        for rows, (length, *starts) in zip(whole.reshape(len(runs), group, -1), runs, strict=True):
            places = np.arange(length)[:, None] + starts
            parts += rows.T[-1:], np.take_along_axis(rows.T, places, 0)
        return self.one_call(
            PRODUCT.specialised(f"by{group}", group=group),
            runs=runs,
            weights=np.concatenate(parts),
            channels=channels,
            depth=depth,
            rows=self.node.output.size // channels,
        )
