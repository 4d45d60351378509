"""A float dense layer whose rows are each zero but for a short run, as a mel filter bank's are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from helia_aot.air.enums import BANDED, DType
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.signal.fft_plan import LANES

PRODUCT = KernelHelper("banded", headers=("float_bits", "float_sum")).taking(
    output="float *",
    input="const float *",
    runs="const int32_t *: For each four channels, the length of their runs and each one's start.",
    weights="const float *: For each four channels, their biases and then their interleaved runs.",
    channels="int32_t",
    depth="int32_t",
    rows="int32_t",
)
_BANDED_SHARE = 1 / 3  # A weight in a run costs up to three times one of a dense layer.


def runs_of(matrix: np.ndarray) -> np.ndarray:
    """For each four rows: the length that covers what is not zero in each, and each one's start."""
    used = np.pad(matrix != 0, ((0, -len(matrix) % LANES), (0, 0))).reshape(
        -1, LANES, matrix.shape[1]
    )
    starts = used.argmax(-1)
    lengths = np.where(used.any(-1), used.shape[-1] - used[..., ::-1].argmax(-1) - starts, 1)
    length = lengths.max(-1, keepdims=True)
    return np.hstack([length, np.minimum(starts, used.shape[-1] - length)]).astype(np.int32)


def is_banded(matrix: np.ndarray) -> bool:
    return bool(LANES * runs_of(matrix)[:, 0].sum() < _BANDED_SHARE * matrix.size)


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
        return -len(self.biases) % LANES * DType.FLOAT32.size

    def kernel_calls(self) -> list[KernelCall]:
        matrix = self.node.input(1).values
        (channels, depth), runs, parts = matrix.shape, runs_of(matrix), []
        whole = np.pad(np.column_stack([matrix, self.biases]), ((0, -channels % LANES), (0, 0)))
        for rows, (length, *starts) in zip(whole.reshape(len(runs), LANES, -1), runs, strict=True):
            parts += [
                rows.T[-1:],
                np.take_along_axis(rows.T, np.arange(length)[:, None] + starts, 0),
            ]
        fields = {
            "output": self.node.output,
            "input": self.node.input(),
            "runs": runs,
            "weights": np.concatenate(parts),
            "channels": channels,
            "depth": depth,
            "rows": self.node.output.size // channels,
        }
        return [KernelCall(PRODUCT, fields)]
