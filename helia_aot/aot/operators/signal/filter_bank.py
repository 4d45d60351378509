"""The Signal operators that turn a spectrum's power into bands."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.air.enums import CustomOp, DType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.curves.fixed_point_functions import bit_length
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.signal.base import WORD_MASK, FrameOperator
from helia_aot.errors import Unsupported

_LOG_BITS, _LOG_SEGMENTS = 16, 128  # The fraction bits of a logarithm, and its table's steps.
_FRACTIONS = np.linspace(0, 1, _LOG_SEGMENTS + 1)
_LOG_BOW = np.rint((np.log2(1 + _FRACTIONS) - _FRACTIONS) * 2**_LOG_BITS).astype(np.int64)
_LN_2 = round(math.log(2) * 2**_LOG_BITS)

# A uint64 is read and written as two words, because tensors start only on a word boundary.
FILTER_BANK = KernelHelper("signal_filter_bank").taking(
    input="const uint32_t *",
    output="uint32_t *",
    bands="const uint16_t *: For each, its first bin, its count of weights and the weights.",
    channels="int32_t",
)
SQUARE_ROOT = KernelHelper("signal_square_root", headers=("bit_length",)).taking(
    input="const uint32_t *", output="uint32_t *", shift="const int32_t *", channels="int32_t"
)
LOG = KernelHelper(
    "signal_log",
    headers=("bit_length",),
    values={"bits": _LOG_BITS, "segment": 2**_LOG_BITS // _LOG_SEGMENTS, "ln_2": _LN_2},
).taking(
    input="const uint32_t *",
    output="int16_t *",
    bow="const uint16_t *: log2(1 + f) - f, at the ends of each segment of f.",
    channels="int32_t",
    input_shift="int32_t",
    output_scale="uint32_t",
)


class FilterBank(FrameOperator):
    """The file cuts the bins into runs. Band n rises over run n, and falls over run n + 1."""

    TYPES = (CustomOp.FILTER_BANK,)
    INPUT_TYPES = {0: (DType.UINT32,), **dict.fromkeys(range(1, 6), (DType.INT16,))}
    REQUIRED_INPUTS = 6
    CONSTANT_INPUTS = (1, 2, 3, 4, 5)
    OUTPUT_TYPES = (DType.UINT64,)

    @classmethod
    def signature(cls) -> str:
        return "uint32 with int16"

    @cached_property
    def bands(self) -> list[tuple[int, np.ndarray]]:
        """Each one's first bin and its weights."""
        tables = (tensor.values.ravel().astype(int) for tensor in self.node.present_inputs[1:6])
        falling, rising, starts, offsets, widths = tables
        if not (
            len(starts) == len(offsets) == len(widths) == self.node.options + 1
            and np.concatenate([falling, rising, starts, offsets, widths]).min() >= 0
            and (starts + widths).max() <= self.length
            and (offsets + widths).max() <= min(len(falling), len(rising))
        ):
            raise Unsupported(f"its tables do not make {self.node.options} bands of its input")
        bands = []
        for band in range(self.node.options):
            row = np.zeros((starts + widths)[band : band + 2].max(), np.uint16)
            for run, slope in (band, rising), (band + 1, falling):
                row[starts[run] :][: widths[run]] += slope[offsets[run] :][: widths[run]].astype(
                    "H"
                )
            weights = np.trim_zeros(row, "f")
            bands.append((len(row) - len(weights), np.trim_zeros(weights)))
        return bands

    def infer_shapes(self) -> Sequence[Shape]:
        return [(len(self.bands),)]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        power = inputs[0].astype(np.uint64)
        sums = [power[..., first : first + len(row)] @ row for first, row in self.bands]
        return [np.stack(sums, -1)]

    def kernel_calls(self) -> list[KernelCall]:
        table = np.concatenate([[first, len(row), *row] for first, row in self.bands])
        return self.one_call(FILTER_BANK, bands=table.astype(np.uint16), channels=len(self.bands))


class SquareRoot(FrameOperator):
    """Rounds the root, and takes back the shift that the frame had before its FFT."""

    TYPES = (CustomOp.SQUARE_ROOT,)
    INPUT_TYPES = {0: (DType.UINT64,), 1: (DType.INT32,)}
    REQUIRED_INPUTS = 2
    OUTPUT_TYPES = (DType.UINT32,)

    def infer_shapes(self) -> Sequence[Shape]:
        return self.check_length(1, self.node.input(1).size == 1)

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        values = inputs[0]
        roots = np.minimum(np.sqrt(values.astype(np.float64)), WORD_MASK).astype(np.uint64)
        roots -= roots * roots > values  # A float64 may have rounded the value up.
        most = np.where(values > WORD_MASK, WORD_MASK, 2**16 - 1).astype(np.uint64)
        rounded = np.minimum(roots + (values - roots * roots > roots), most)
        return [rounded >> (inputs[1].reshape(-1, 1) % 32).astype(np.uint64)]

    def kernel_calls(self) -> list[KernelCall]:
        return self.one_call(SQUARE_ROOT, shift=self.node.input(1), channels=self.length)


class Log(FrameOperator):
    TYPES = (CustomOp.LOG,)
    INPUT_TYPES = {0: (DType.UINT32,)}
    OUTPUT_TYPES = (DType.INT16,)

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        options, half = self.node.options, 2 ** (_LOG_BITS - 1)
        values = np.maximum((inputs[0].astype(np.int64) << options.input_shift) & WORD_MASK, 1)
        octaves = bit_length(values) - 1
        fraction = ((values << _LOG_BITS) >> octaves) - 2**_LOG_BITS
        segment, within = np.divmod(fraction, LOG.values["segment"])
        # TFLite-Micro scales this slope as if a segment were the whole octave.
        bow = _LOG_BOW[segment] + ((np.diff(_LOG_BOW)[segment] * within) >> _LOG_BITS)
        natural = (_LN_2 * ((octaves << _LOG_BITS) + fraction + bow) + half) >> _LOG_BITS
        scaled = ((options.output_scale * natural + half) & WORD_MASK) >> _LOG_BITS
        return [np.minimum(scaled, DType.INT16.limits[1])]

    def kernel_calls(self) -> list[KernelCall]:
        bow = _LOG_BOW.astype(np.uint16)
        return self.one_call(LOG, bow=bow, channels=self.length, **vars(self.node.options))
