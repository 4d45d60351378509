"""The microphone's front end: a preset and the card's own steps become a `Spectrum`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from helia_aot.aot.operators.signal.fft_plan import kernels_fft_length
from packager.base.errors import InputError
from packager.card.front_end_sections import LONGEST_FFT, MicCard
from packager.card.section import TIME_FIRST
from packager.card.shape import long_axes
from packager.engine.contract import Sensor
from packager.engine.feed import MIC
from packager.frontends import filters
from packager.frontends.base import FrontEnd
from packager.frontends.deltas import Deltas
from packager.frontends.framed import Framing, fit_geometry
from packager.frontends.micro_speech import MicroSpeechFrontEnd
from packager.frontends.picked import UnchangedFrontEnd
from packager.frontends.spectral import SpectralFrontEnd
from packager.frontends.spectrum import NO_RANGE_DB, Loudness, Spectrum, logarithm

DEEPCRAFT_WINDOW, DEEPCRAFT_HOP = 60, 33


# What each library does unless it is told otherwise, where that differs from `MicCard`'s defaults.
PRESETS = {
    "tf.signal": MicCard(preset="tf.signal", high_hz=3800, log_offset=1e-6, dct="htk"),
    "deepcraft": MicCard(
        preset="deepcraft",
        frame_length=512,
        frame_step=160,
        periodic=False,
        low_hz=300,
        mel_slopes="bins",
        log_floor=10**-3.5,
    ),
    "librosa": MicCard(
        preset="librosa",
        frame_step=512,
        fft_length=2048,
        center=True,
        spectrum="power",
        mel_bands=128,
        low_hz=0,
        mel_scale="slaney",
        mel_slopes="hz",
        mel_norm="slaney",
        log="db",
        top_db=80,
        delta_width=9,
        delta_method="savgol",
    ).replace(layout=None),  # It gives [bands, time], which users transpose as often as not.
}


def mic_front_end(card: MicCard, input_shape: tuple[int, ...], any_rate: bool = False) -> FrontEnd:
    """`any_rate` is for a user who brings the samples, and so is not bound to the kit's feed."""
    if card.rate_hz != MIC.rate_hz and not (any_rate and card.rate_hz):
        raise InputError(
            f"The model was trained on sound at {card.rate_hz:g} Hz, not {MIC.rate_hz} Hz.",
            f"Train it again at the feed's rate: librosa.load(path, sr={MIC.rate_hz}).",
        )
    makers: dict[str, Callable[[MicCard, tuple[int, ...]], FrontEnd]] = {
        "waveform": _waveform,
        "micro_speech": MicroSpeechFrontEnd,
    }
    front_end = makers.get(card.preset, _spectral)(card, input_shape)
    front_end.rate_hz = card.rate_hz
    return front_end


def _spectral(card: MicCard, input_shape: tuple[int, ...]) -> FrontEnd:
    steps = settle(card)
    framing, spectrum = spectrum_of(steps)
    advice = "In the card's `mic` section, set `mel_bands` or `mfcc` to what the training used."
    sizes = long_axes(input_shape)
    if spectrum.deltas and sizes[1:] == [steps.mfcc or spectrum.bands, 1 + steps.deltas]:
        spectrum = replace(spectrum, deltas=replace(spectrum.deltas, as_channels=True))
        input_shape, steps = (sizes[0], spectrum.features), steps.replace(layout=TIME_FIRST)
    geometry = fit_geometry(input_shape, framing, spectrum.features, steps.layout, advice)
    if steps.deltas and steps.delta_method == "savgol" and geometry.window < steps.delta_width:
        raise InputError(
            f"delta_width is {steps.delta_width}, more than the window's {geometry.window} steps.",
            "Give the width that the training used.",
        )
    front_end = SpectralFrontEnd(Sensor.MIC, framing, geometry, spectrum, _summary(steps))
    if (steps.preset, geometry.window) == ("deepcraft", DEEPCRAFT_WINDOW):
        front_end.default_hop = DEEPCRAFT_HOP
    return front_end


def settle(card: MicCard) -> MicCard:
    """Fills what the card leaves out as the preset's library would."""
    given = card.given
    if card.preset == "librosa":
        given.setdefault("high_hz", card.rate_hz / 2)
    steps = PRESETS[card.preset].replace(**given)
    frame_length = steps.frame_length or (steps.fft_length if steps.preset == "librosa" else 0)
    if not frame_length or not steps.frame_step:
        raise InputError(
            f"{steps.preset} has no default for `frame_length` or `frame_step`.",
            "Add those of your call to stft() to the card's `mic` section.",
        )
    fft_length = steps.fft_length or 1 << (frame_length - 1).bit_length()
    steps = steps.replace(frame_length=frame_length, fft_length=fft_length)
    if steps.log != "db" and "top_db" not in given:
        steps = steps.replace(top_db=0)
    if steps.log == "db" and "log_floor" not in given and not steps.log_floor + steps.log_offset:
        steps = steps.replace(log_floor=1e-10 if steps.spectrum == "power" else 1e-5)
    _check(steps)
    return steps


def spectrum_of(steps: MicCard) -> tuple[Framing, Spectrum]:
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


def _summary(steps: MicCard) -> str:
    stages = [f"pre-emphasis {steps.preemphasis:g}"] if steps.preemphasis else []
    stages += [f"{steps.frame_length} samples every {steps.frame_step}", steps.spectrum]
    stages += [f"{steps.mel_bands} mel bands"] if steps.mel_bands else []
    stages += [steps.log] if steps.log != "none" else []
    stages += [f"{steps.mfcc} MFCCs"] if steps.mfcc else []
    stages += ["deltas", "their deltas"][: steps.deltas]
    return f"{steps.preset}: {', '.join(stages)}"


def _mel_bank(steps: MicCard) -> np.ndarray:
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


def _check(steps: MicCard) -> None:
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
