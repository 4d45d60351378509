"""Float spectra. Every float FFT becomes a SPECTRUM, into which passes fuse its neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.custom_options import FrameOptions, Part, SpectrumOptions
from helia_aot.air.enums import SPECTRUM, CustomOp, DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.options import StridedSliceOptions
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.movement.mover import Selection, integers
from helia_aot.aot.operators.signal import fft_plan
from helia_aot.aot.operators.signal.fixed_fft import SignalFft
from helia_aot.aot.operators.signal.frames import frames_of
from helia_aot.arithmetic import align_up

_FLOAT, _COMPLEX = (DType.FLOAT32,), (DType.COMPLEX64,)
_FLOAT_BYTES = DType.FLOAT32.size
_LONGEST = 1 << 16
_PARTS: dict[Part, Callable[[np.ndarray], np.ndarray]] = {
    Part.COMPLEX: np.asarray,
    Part.REAL: np.real,
    Part.IMAGINARY: np.imag,
    Part.POWER: lambda bins: np.abs(bins) ** 2,
    Part.MAGNITUDE: np.abs,
}
TRANSFORM = KernelHelper("spectrum").taking(
    ctx=CTX,
    input="const float *",
    output="float *",
    taper="const float *: Halved, because the split doubles.",
    twiddles="const float *: Of the first pass, each later one and the split, in turn.",
    rows="int32_t",
    input_step="int32_t: Floats from one row to the next, like the next.",
    output_step="int32_t",
)


class Spectrum(AotOperator):
    """The FFT of each row times a taper, which is input 1. Zeros fill the FFT's length."""

    TYPES = (SPECTRUM,)
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # spectrum keeps its two buffers there, on every target.

    @property
    def options(self) -> SpectrumOptions:
        return self.node.options

    @property
    def size(self) -> int:
        return self.options.fft_length // 2

    def infer_shapes(self) -> Sequence[Shape]:
        as_pairs = self.options.part is Part.COMPLEX and self.node.output.dtype is DType.FLOAT32
        return [(*self.node.input().shape[:-1], self.options.bins * (1 + as_pairs))]

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        options, output = self.options, self.node.output
        frames = frames_of(inputs[0].ravel(), FrameOptions(inputs[1].size, options.step))
        bins = np.fft.rfft(frames.astype(np.float64) * inputs[1], options.fft_length)
        kept = _PARTS[options.part](bins[:, : options.bins])
        return [
            kept.astype(np.complex64).view(output.dtype.numpy) if np.iscomplexobj(kept) else kept
        ]

    @property
    def _buffer_floats(self) -> int:
        """A pass may load two vectors after the end of a buffer."""
        return 2 * self.size + 2 * self.target.vector_bytes // _FLOAT_BYTES

    def compute_scratch_size(self) -> int:
        return 2 * self._buffer_floats * _FLOAT_BYTES

    def output_slack(self) -> int:
        """It writes every bin of a row, and zeros up to a whole vector."""
        spare = self.size + self.target.lanes - self.options.bins
        return spare * _FLOAT_BYTES * (2 if self.options.part is Part.COMPLEX else 1)

    def kernel_calls(self) -> list[KernelCall]:
        options, taper, size = self.options, self.node.input(1).values, self.size
        tables, passes = [fft_plan.first_twiddles(size, self.target.points)], []
        for one in fft_plan.later_passes(size, self.target.points):
            start = None if one.twiddles is None else sum(map(len, tables))
            passes.append({"routine": one.routine, "twiddles": start, "numbers": one.numbers})
            tables += [] if one.twiddles is None else [one.twiddles]
        is_magnitude = options.part is Part.MAGNITUDE
        kernel = TRANSFORM.specialised(
            f"{options.fft_length}_{options.part}",
            size=size,
            buffer=self._buffer_floats,
            frame_length=taper.size,
            part=str(Part.POWER if is_magnitude else options.part),
            pad=fft_plan.PAD if taper.size < 2 * size else None,
            first=fft_plan.FIRST,
            passes=passes,
            split=fft_plan.split_routine(Part.POWER if is_magnitude else options.part),
            split_twiddles=sum(map(len, tables)),
            square_roots=fft_plan.SQUARE_ROOTS if is_magnitude else None,
            rooted=align_up(options.bins, self.target.lanes),
        )
        output_step = options.bins * (2 if options.part is Part.COMPLEX else 1)
        return self.one_call(
            kernel,
            ctx=self.ctx,
            taper=np.pad(taper / 2, (0, 2 * size - taper.size)),
            twiddles=np.concatenate([*tables, fft_plan.split_twiddles(size, self.target.lanes)]),
            rows=self.node.output.nbytes // (output_step * _FLOAT_BYTES),
            input_step=options.step,
            output_step=output_step,
        )


def _add_fft(steps: Builder, source: Tensor, width: int, length: int, dtype: DType) -> Tensor:
    """The bins of rows of `width`: complex64, or float32 in pairs."""
    longer = fft_plan.kernels_fft_length(length)
    options = SpectrumOptions(longer, Part.COMPLEX, longer // 2 + 1, width)
    taper = np.ones(min(width, length), np.float32)
    bins = steps.add(SPECTRUM, source, taper, options=options, result=dtype)
    if longer == length:
        return bins
    shape = (-1, options.bins, DType.COMPLEX64.size // dtype.size)
    bounds = np.array([(0, 0, 0), (0, 0, 0), (1, longer // length, 1)], np.int32)
    to_the_ends = StridedSliceOptions(end_mask=0b111)
    return steps.add(OpType.STRIDED_SLICE, steps.reshape(bins, shape), *bounds, options=to_the_ends)


class Rfft2d(AotOperator):
    TYPES = (OpType.RFFT2D,)
    INPUT_TYPES = {0: _FLOAT}
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (1,)
    LOWERED_ON_LOAD = True
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel of its own.

    @rule("It transforms one row at a time", "Use tf.signal.rfft or tf.signal.stft.")
    def one_row(self) -> object:
        heights = self.node.input().shape[-2:-1], integers(self.node.input(1), "lengths", 2)[0]
        return None if heights == ((1,), 1) else f"{self.node.input().describe()} by {heights[1]}"

    @rule(f"Its length is a power of 2 up to {_LONGEST}, and its output is complex64")
    def length_and_type(self) -> object:
        length, dtype = integers(self.node.input(1), "lengths", 2)[1], self.node.output.dtype
        fits = 0 < length <= _LONGEST and length.bit_count() == 1 and dtype is DType.COMPLEX64
        return None if fits else f"{length} and {dtype}"

    def infer_shapes(self) -> Sequence[Shape]:
        return [(*self.node.input().shape[:-1], self.node.input(1).values.flat[1] // 2 + 1)]

    def lower(self) -> list[Node]:
        source, length, steps = self.node.input(), int(self.node.input(1).values.flat[1]), Builder()
        bins = _add_fft(steps, source, source.shape[-1], length, DType.COMPLEX64)
        steps.store(bins, self.node.output)
        return steps.nodes


class FloatSignalFft(SignalFft):
    TYPES = (CustomOp.RFFT, CustomOp.IRFFT)
    INPUT_TYPES = {0: _FLOAT}
    LOWERED_ON_LOAD = True

    def lower(self) -> list[Node]:
        """The inverse goes through the Hartley transform, which is its own inverse."""
        source, length, steps = self.node.input(), self.node.options, Builder()
        if self.is_inverse:
            rows = self._hartley(steps, source, 1 / length)
            result = self._hartley(steps, _add_fft(steps, rows, length, length, source.dtype), 1)
        else:
            result = _add_fft(steps, source, self.length, length, source.dtype)
        steps.store(result, self.node.output)
        return steps.nodes

    def _hartley(self, steps: Builder, bins: Tensor, gain: float) -> Tensor:
        """The real part less the imaginary one, for every bin and its mirror image."""
        length = self.node.options
        places = np.arange(length, dtype=np.int32)
        stored = 2 * np.minimum(places, length - places)
        signs = np.sign(2 * places - length) * (places > 0)
        rows = steps.reshape(bins, (-1, length + 2))
        real, imaginary = (steps.add(OpType.GATHER, rows, stored + part) for part in (0, 1))
        signed = steps.add(OpType.MUL, imaginary, signs.astype(np.float32))
        return steps.add(OpType.MUL, steps.add(OpType.ADD, real, signed), gain)


class _OfComplex(AotOperator):
    INPUT_TYPES = {0: _COMPLEX}

    @rule("The output is float32")
    def same_type(self) -> object:
        dtype = self.node.output.dtype
        return None if dtype is DType.FLOAT32 else dtype


class ComplexPart(_OfComplex, Selection):
    TYPES = (OpType.REAL, OpType.IMAG)

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        return [source.real if self.node.type == OpType.REAL else source.imag]


class ComplexAbs(_OfComplex):
    """The magnitude. After an FFT, `transforms/spectra.py` fuses it instead of lowering it."""

    TYPES = (OpType.COMPLEX_ABS,)
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel of its own.

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        return [np.abs(inputs[0])]

    def lower(self) -> list[Node]:
        source, steps = self.node.input(), Builder()
        parts = (steps.add(part, source, result=DType.FLOAT32) for part in ComplexPart.TYPES)
        steps.add(OpType.SQRT, steps.add(OpType.ADD, *(steps.add(OpType.SQUARE, p) for p in parts)))
        return [*steps.nodes[:-1], replace(steps.nodes[-1], outputs=self.node.outputs)]
