"""The microphone's front end: a preset and the card's own steps become a `Spectrum`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from helia_aot.aot.operators.signal.fft_plan import kernels_fft_length
from packager.base.errors import InputError
from packager.card.front_end_sections import LONGEST_FFT, MicCard
from packager.engine.contract import Sensor
from packager.engine.feed import FEEDS
from packager.frontends import filters
from packager.frontends.base import FrontEnd
from packager.frontends.deltas import Deltas
from packager.frontends.framed import TIME_FIRST, Framing, fit_geometry
from packager.frontends.micro_speech import MicroSpeechFrontEnd
from packager.frontends.picked import UnchangedFrontEnd
from packager.frontends.spectral import SpectralFrontEnd
from packager.frontends.spectrum import NO_RANGE_DB, Loudness, Spectrum, logarithm

RATE_HZ = FEEDS[Sensor.MIC].rate_hz
DEEPCRAFT_WINDOW, DEEPCRAFT_HOP = 60, 33


@dataclass(frozen=True)
class MicSteps:
    """Every key of `MicCard`, settled. A length of 0 has no default, or follows from the other."""

    preset: str
    frame_length: int
    frame_step: int
    fft_length: int
    mel_bands: int
    low_hz: float
    high_hz: float
    mel_slopes: str
    gain: float = 1.0
    preemphasis: float = 0.0
    center: bool = False
    window: str = "hann"
    periodic: bool = True
    spectrum: str = "magnitude"
    mel_scale: str = "htk"
    mel_norm: str = "none"
    log: str = "ln"
    log_offset: float = 0.0
    log_floor: float = 0.0
    top_db: float = 0.0
    ref: str = "1"
    mfcc: int = 0
    dct: str = "ortho"
    deltas: int = 0
    delta_width: int = 5
    delta_method: str = "regression"
    layout: str | None = TIME_FIRST
    rate_hz: float = RATE_HZ

    def summary(self) -> str:
        stages = [f"pre-emphasis {self.preemphasis:g}"] if self.preemphasis else []
        stages += [f"{self.frame_length} samples every {self.frame_step}", self.spectrum]
        stages += [f"{self.mel_bands} mel bands"] if self.mel_bands else []
        stages += [self.log] if self.log != "none" else []
        stages += [f"{self.mfcc} MFCCs"] if self.mfcc else []
        stages += ["deltas", "their deltas"][: self.deltas]
        return f"{self.preset}: {', '.join(stages)}"


PRESETS = {
    steps.preset: steps
    for steps in (
        MicSteps("tf.signal", 0, 0, 0, 20, 125, 3800, "mel", log_offset=1e-6, dct="htk"),
        MicSteps(
            "deepcraft", 512, 160, 0, 20, 300, 8000, "bins", periodic=False, log_floor=10**-3.5
        ),
        MicSteps(
            "librosa",
            frame_length=0,
            frame_step=512,
            fft_length=2048,
            center=True,
            spectrum="power",
            mel_bands=128,
            low_hz=0,
            high_hz=RATE_HZ / 2,
            mel_scale="slaney",
            mel_slopes="hz",
            mel_norm="slaney",
            log="db",
            top_db=80,
            delta_width=9,
            delta_method="savgol",
            layout=None,  # It gives [bands, time], which users transpose as often as not.
        ),
    )
}


def mic_front_end(card: MicCard, input_shape: tuple[int, ...], any_rate: bool = False) -> FrontEnd:
    """`any_rate` is for a user who brings the samples, and so is not bound to the kit's feed."""
    if card.rate_hz not in (None, RATE_HZ) and not (any_rate and card.rate_hz):
        raise InputError(
            f"The model was trained on sound at {card.rate_hz:g} Hz; the feed gives {RATE_HZ} Hz.",
            f"Train it again at {RATE_HZ} Hz: librosa.load(path, sr={RATE_HZ}).",
        )
    makers: dict[str, Callable[[MicCard, tuple[int, ...]], FrontEnd]] = {
        "waveform": _waveform,
        "micro_speech": MicroSpeechFrontEnd,
    }
    front_end = makers.get(card.preset, _spectral)(card, input_shape)
    front_end.rate_hz = card.rate_hz or RATE_HZ
    return front_end


def _spectral(card: MicCard, input_shape: tuple[int, ...]) -> FrontEnd:
    steps = settle(card)
    framing, spectrum = spectrum_of(steps)
    advice = "In the card's `mic` section, set `mel_bands` or `mfcc` to what the training used."
    sizes = tuple(size for size in input_shape if size != 1)
    if spectrum.deltas and sizes[1:] == (steps.mfcc or spectrum.bands, 1 + steps.deltas):
        spectrum = replace(spectrum, deltas=replace(spectrum.deltas, as_channels=True))
        input_shape, steps = (sizes[0], spectrum.features), replace(steps, layout=TIME_FIRST)
    geometry = fit_geometry(input_shape, framing, spectrum.features, steps.layout, advice)
    if steps.deltas and steps.delta_method == "savgol" and geometry.window < steps.delta_width:
        raise InputError(
            f"delta_width is {steps.delta_width}, more than the window's {geometry.window} steps.",
            "Give the width that the training used.",
        )
    front_end = SpectralFrontEnd(Sensor.MIC, framing, geometry, spectrum, steps.summary())
    if (steps.preset, geometry.window) == ("deepcraft", DEEPCRAFT_WINDOW):
        front_end.default_hop = DEEPCRAFT_HOP
    return front_end


def settle(card: MicCard) -> MicSteps:
    """Fills what the card leaves out as the preset's library would."""
    given = card.model_dump(exclude_none=True)
    if card.preset == "librosa" and card.rate_hz:
        given.setdefault("high_hz", card.rate_hz / 2)
    steps = replace(PRESETS[card.preset], **given)
    frame_length = steps.frame_length or (steps.fft_length if steps.preset == "librosa" else 0)
    if not frame_length or not steps.frame_step:
        raise InputError(
            f"{steps.preset} has no default for `frame_length` or `frame_step`.",
            "Add those of your call to stft() to the card's `mic` section.",
        )
    fft_length = steps.fft_length or 1 << (frame_length - 1).bit_length()
    steps = replace(steps, frame_length=frame_length, fft_length=fft_length)
    if steps.log != "db" and card.top_db is None:
        steps = replace(steps, top_db=0)
    if steps.log == "db" and card.log_floor is None and not steps.log_floor + steps.log_offset:
        steps = replace(steps, log_floor=1e-10 if steps.spectrum == "power" else 1e-5)
    _check(steps)
    return steps


def spectrum_of(steps: MicSteps) -> tuple[Framing, Spectrum]:
    # tf.signal's windows of odd length are symmetric, whatever `periodic` says.
    periodic = steps.periodic and not (steps.preset == "tf.signal" and steps.frame_length % 2)
    taper = steps.gain * filters.taper(steps.window, steps.frame_length, periodic)
    if steps.preset == "librosa":  # Its frame is as long as the FFT, with the window in the middle.
        spare = steps.fft_length - steps.frame_length
        taper = np.pad(taper, (spare // 2, spare - spare // 2))
    loudness = Loudness(steps.top_db or NO_RANGE_DB, relative=steps.ref == "max")
    dct = filters.cosine_transform(steps.mfcc or 1, steps.mel_bands or 1, steps.dct == "ortho")
    spectrum = Spectrum(
        taper,
        steps.fft_length,
        steps.spectrum,
        steps.preemphasis,
        mel=_mel_bank(steps) if steps.mel_bands else None,
        log=logarithm(steps.log, steps.spectrum, steps.log_offset, steps.log_floor),
        loudness=loudness if steps.top_db or loudness.relative else None,
        dct=dct if steps.mfcc else None,
        deltas=Deltas(steps.deltas, steps.delta_width, steps.delta_method)
        if steps.deltas
        else None,
    )
    earlier, centring = int(steps.preemphasis > 0), len(taper) // 2 if steps.center else 0
    return Framing(earlier + len(taper), steps.frame_step, earlier + centring), spectrum


def _mel_bank(steps: MicSteps) -> np.ndarray:
    edges = filters.mel_edges_hz(steps.mel_scale, steps.low_hz, steps.high_hz, steps.mel_bands)
    # tf.signal takes the last bin to be at half the rate, even for an odd length.
    fft_length = steps.fft_length // 2 * 2 if steps.preset == "tf.signal" else steps.fft_length
    bank = filters.mel_bank(edges, steps.mel_scale, steps.mel_slopes, fft_length, steps.rate_hz)
    if not bank.any():
        raise InputError(
            f"No bin of the FFT lies between {steps.low_hz:g} Hz and {steps.high_hz:g} Hz.",
            "Check `low_hz` and `high_hz` in the card's `mic` section.",
        )
    return bank * (2 / (edges[2:] - edges[:-2]))[:, None] if steps.mel_norm == "slaney" else bank


def _check(steps: MicSteps) -> None:
    bins, highest_hz = steps.fft_length // 2 + 1, steps.rate_hz / 2
    rules = {
        f"fft_length is {steps.fft_length}, and one so long must be a multiple of 16": (
            kernels_fft_length(steps.fft_length) <= LONGEST_FFT
        ),
        f"frame_length is {steps.frame_length}, more than the fft_length of {steps.fft_length}": (
            steps.frame_length <= steps.fft_length
        ),
        f"mel_bands is {steps.mel_bands}, more than the FFT's {bins} bins": steps.mel_bands <= bins,
        f"the bands run from {steps.low_hz:g} Hz to {steps.high_hz:g} Hz, and must rise by 1 Hz "
        f"or more, to {highest_hz:g} Hz at most": steps.low_hz + 1 <= steps.high_hz <= highest_hz,
        f"mfcc is {steps.mfcc}, more than the {steps.mel_bands} mel_bands": (
            steps.mfcc <= steps.mel_bands
        ),
        f"delta_width is {steps.delta_width}, and must be odd": steps.delta_width % 2 == 1,
        f"top_db and ref need `log: db`, and log is {steps.log}": (
            steps.log == "db" or (not steps.top_db and steps.ref == "1")
        ),
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise InputError(
            f"In the card's `mic` section, {'; '.join(broken)}.",
            "Give the values that the training used.",
        )


def _waveform(card: MicCard, input_shape: tuple[int, ...]) -> FrontEnd:
    if unused := card.model_fields_set - {"preset", "rate_hz"}:
        raise InputError(
            f"`preset: waveform` has no steps, and the card sets {', '.join(sorted(unused))}.",
            "Delete them. To scale the samples, use `norm`.",
        )
    advice = "A waveform model has one long axis. For a spectrogram, name another preset."
    return UnchangedFrontEnd(Sensor.MIC, fit_geometry(input_shape, Framing(), 1, None, advice))
