"""TFLite-Micro's speech front end: integer mel bands, less their noise, with a gain and a log."""

from collections.abc import Callable

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.custom_options import LogOptions, SubtractionOptions
from helia_aot.air.enums import CustomOp, DType, OpType
from helia_aot.air.graph import Graph, Model, Node, Quantization, Tensor, lasting_state
from helia_aot.aot.operators.signal.noise import SNR_BITS
from helia_aot.registry import RegistryContext
from packager.base.errors import InputError
from packager.card.front_end_sections import MicCard
from packager.engine.contract import Sensor
from packager.engine.feed import MIC_FULL_SCALE
from packager.frontends.compiled import CompiledFrontEnd, inferred
from packager.frontends.framed import Framing, fit_geometry, split_frames

_TAPER_BITS = _BANK_BITS = 12  # Fraction bits, like the next three.
_FACTOR_BITS, _NOISE_BITS, _GAIN_BITS = 14, 10, 21
_SMOOTHING, _LEAST_LEFT = (0.025, 0.06), 0.05  # See SubtractionOptions.
_GAIN_STRENGTH, _GAIN_OFFSET = 0.95, 80  # The gain is (noise + offset) ^ -strength.
_LOG_SCALE = 64
_TRAINING_DIVISOR = 25.6  # It brings the features to about 0 to 26.
_TRAINING_RANGE = 26
_BYTE_STEPS = 256
_LIKE_SCALE = 0.01  # An input whose scale is within this share of 26 / 256 takes those bytes.
_SHORTEST_FFT, _LONGEST_FFT = 128, 2048  # For others, the gain's shifts would be out of range.
_PRESET = MicCard(
    preset="micro_speech", frame_length=480, frame_step=320, mel_bands=40, high_hz=7500
)
_KEYS = {*_PRESET.given, "rate_hz", "low_hz", "gain", "layout"}  # Those that this preset takes.


class MicroSpeechFrontEnd(CompiledFrontEnd):
    is_normalised = True

    def __init__(self, card: MicCard, input_shape: tuple[int, ...]) -> None:
        self.steps = steps = _settle(card)
        framing, advice = Framing(steps.frame_length, steps.frame_step), "Check `mel_bands`."
        geometry = fit_geometry(input_shape, framing, steps.mel_bands, steps.layout, advice)
        super().__init__(Sensor.MIC, framing, geometry)
        self._byte_scale: float | None = None

    def suit(self, model_input: Tensor) -> None:
        """TFLite-Micro gives a quantised model bytes from a fixed formula, whatever its scale."""
        dtype, likeness = model_input.dtype, model_input.scale * _BYTE_STEPS / _TRAINING_RANGE
        if dtype in (DType.INT8, DType.UINT8) and model_input.zero_point == dtype.limits[0]:
            self._byte_scale = model_input.scale if abs(likeness - 1) < _LIKE_SCALE else None

    def describe(self) -> str:
        steps = self.steps
        return (
            f"micro_speech: {steps.frame_length} samples every {steps.frame_step}, "
            f"{steps.mel_bands} mel bands, noise reduction, gain control, ln"
        )

    def add_steps(self, steps: Builder, frames: Tensor) -> Tensor:
        bands, shift = self._add_bands(steps, steps.reshape(frames, (self.steps.frame_length,)))
        bands = steps.add(CustomOp.SQUARE_ROOT, bands, shift, result=DType.UINT32)
        signal, noise = bands.like("signal"), bands.like("noise")
        estimate = Tensor("noise estimate", DType.UINT32, (self.steps.mel_bands,), is_state=True)
        outputs = [signal, noise, estimate]
        steps.nodes.append(
            Node(CustomOp.SPECTRAL_SUBTRACTION, [bands, estimate], outputs, _subtraction())
        )
        lost_bits = _fft_bits(self.steps) - _BANK_BITS // 2  # The FFT scales down, and the bank up.
        gains, snr_shift = _gain_table(_NOISE_BITS - lost_bits), _GAIN_BITS - lost_bits - SNR_BITS
        levelled = steps.add(CustomOp.PCAN, signal, noise, gains, options=snr_shift)
        logs = steps.add(
            CustomOp.LOG, levelled, options=LogOptions(lost_bits, _LOG_SCALE), result=DType.INT16
        )
        if not self._byte_scale:
            return steps.add(OpType.MUL, steps.cast(logs, DType.FLOAT32), 1 / _TRAINING_DIVISOR)
        divisor = round(_TRAINING_DIVISOR * _TRAINING_RANGE)
        wide = steps.add(OpType.MUL, steps.cast(logs, DType.INT32), _BYTE_STEPS)
        rounded = steps.add(OpType.DIV, steps.add(OpType.ADD, wide, divisor // 2), divisor)
        stored = steps.cast(steps.add(OpType.MINIMUM, rounded, _BYTE_STEPS - 1), DType.FLOAT32)
        return steps.add(OpType.MUL, stored, self._byte_scale)

    def _add_bands(self, steps: Builder, frame: Tensor) -> tuple[Tensor, Tensor]:
        """The power in each band, and the shift that the frame had before its FFT."""
        recipe, length = self.steps, self.steps.frame_length
        counts = steps.add(OpType.QUANTIZE, frame, result=DType.INT16)
        counts.quant = Quantization((1 / (MIC_FULL_SCALE * recipe.gain),), (0,))
        hann = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
        taper = np.rint(hann * 2**_TAPER_BITS).astype(np.int16)
        tapered = steps.add(CustomOp.WINDOW, counts, taper, options=_TAPER_BITS)
        scaled, shift = tapered.like("scaled"), Tensor("shift", DType.INT32, ())
        steps.nodes.append(Node(CustomOp.FFT_AUTO_SCALE, [tapered], [scaled, shift]))
        bins = steps.add(CustomOp.RFFT, scaled, options=2 ** _fft_bits(recipe))
        used, tables = _filter_bank(recipe)
        power = steps.add(CustomOp.ENERGY, bins, options=used, result=DType.UINT32)
        bands = steps.add(
            CustomOp.FILTER_BANK, power, *tables, options=recipe.mel_bands, result=DType.UINT64
        )
        return bands, shift

    def columns(self, frames: np.ndarray) -> np.ndarray:
        return self.stream()(frames)

    def stream(self) -> Callable[[np.ndarray], np.ndarray]:
        """Runs the graph's own arithmetic, on all the frames of a call at once."""
        row, steps = Tensor("frames", DType.FLOAT32, (self.steps.frame_length,)), Builder()
        column = self.add_steps(steps, row)
        _, *nodes = inferred(Model({"model": Graph("steps", [row], [column], steps.nodes)})).nodes
        operators = [*map(RegistryContext.default().operator_for, nodes)]
        values = {state: state.initial_value() for state in lasting_state(nodes)}
        waiting = np.empty((0, 1))

        def push(frames: np.ndarray) -> np.ndarray:
            nonlocal waiting
            waiting = np.concatenate([waiting, frames])
            values[nodes[0].input()] = rows = split_frames(waiting, self.framing)
            waiting = waiting[len(rows) * self.framing.step :]
            for operator in operators if len(rows) else ():
                inputs = (
                    t.values if t.is_constant else values[t] for t in operator.node.present_inputs
                )
                for tensor, result in zip(
                    operator.node.outputs, operator.evaluate(*inputs), strict=True
                ):
                    values[tensor] = result.astype(tensor.dtype.numpy)
            return (
                values[column].astype(float) if len(rows) else np.empty((0, self.steps.mel_bands))
            )

        return push


def _settle(card: MicCard) -> MicCard:
    if unused := card.given.keys() - _KEYS:
        raise InputError(
            f"`preset: micro_speech` has no step for {', '.join(sorted(unused))}.",
            "Delete that from the card's `mic` section, or name the training's own library.",
        )
    steps = _PRESET.replace(**card.given)
    if not (
        _SHORTEST_FFT <= 2 ** _fft_bits(steps) <= _LONGEST_FFT
        and steps.frame_step <= steps.frame_length
        and steps.mel_bands
        and steps.low_hz + 1 <= steps.high_hz < steps.rate_hz / 2
    ):
        raise InputError(
            f"micro_speech cannot make {steps.mel_bands} bands from {steps.low_hz:g} Hz to "
            f"{steps.high_hz:g} Hz of {steps.frame_length} samples every {steps.frame_step}.",
            f"A frame has {_SHORTEST_FFT // 2 + 1} to {_LONGEST_FFT} samples, a step is no "
            "longer than a frame, and the bands end below half the rate.",
        )
    return steps


def _fft_bits(steps: MicCard) -> int:
    return (steps.frame_length - 1).bit_length()


def _subtraction() -> SubtractionOptions:
    one = 2**_FACTOR_BITS
    even, odd = (int(share * one) for share in _SMOOTHING)
    least = int(_LEAST_LEFT * one)
    return SubtractionOptions(
        (even, odd), (one - even, one - odd), least, _FACTOR_BITS, _NOISE_BITS, clamps=False
    )


def _filter_bank(steps: MicCard) -> tuple[range, list[np.ndarray]]:
    """The bins that are used, and the tables of SignalFilterBank. float32 decides the last bit."""

    def mel(hz: np.ndarray) -> np.ndarray:
        return np.float32(1127) * np.log1p(np.float32(hz) / np.float32(700), dtype=float).astype(
            np.float32
        )

    bin_hz, runs = steps.rate_hz / 2 ** _fft_bits(steps), steps.mel_bands + 1
    low, high = mel(np.array([steps.low_hz, steps.high_hz]))
    edges = low + (high - low) / np.float32(runs) * np.arange(runs + 1, dtype=np.float32)
    first = round(1 + steps.low_hz / bin_hz)
    mels = mel(np.arange(first, 2 ** _fft_bits(steps) // 2 + 1) * bin_hz)
    mels = mels[mels <= edges[-1]]
    run = np.searchsorted(edges[1:], mels)
    falling = (edges[run + 1] - mels) / (edges[run + 1] - edges[run])
    widths = np.bincount(run, minlength=runs)
    offsets = np.cumsum(widths) - widths
    tables = (
        falling * 2**_BANK_BITS,
        (1 - falling) * 2**_BANK_BITS,
        first + offsets,
        offsets,
        widths,
    )
    return range(first, first + len(mels)), [table.astype(np.int16) for table in tables]


def _gain_table(noise_bits: int) -> np.ndarray:
    """The gains at the noises 0 and 1, and then a parabola through three points of each octave."""

    def gain(noise: np.ndarray) -> np.ndarray:
        real = 2**_GAIN_BITS * (noise / 2**noise_bits + _GAIN_OFFSET) ** -_GAIN_STRENGTH
        return np.minimum(np.floor(real + 0.5), DType.INT16.limits[1])

    start, middle, end = gain(np.outer([1, 1.5, 2], 2.0 ** np.arange(1, 32)))
    slope = 4 * (middle - start) - (end - start)
    parabolas = np.stack([start, slope, end - start - slope, 0 * start], 1)
    return np.concatenate([gain(np.arange(2)), parabolas.ravel()[:-1]]).astype(np.int16)
