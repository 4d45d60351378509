"""Each preset against the library that it reproduces, on speech, a tone, noise and silence."""

import json
from pathlib import Path

import librosa
import numpy as np
import pytest
import scipy.signal

from helia_aot.air.enums import DType
from helia_aot.air.graph import Quantization, Tensor
from packager.card.front_end_sections import MicCard
from packager.frontends.mic import mic_front_end
from tests.support.front_ends import CPUS, compiled_windows, numpy_window

TF_SIGNAL = np.load(Path(__file__).with_name("tf_signal.npz"))
TF_CARDS = json.loads(str(TF_SIGNAL["cards"]))
SOUNDS = (TF_SIGNAL["sounds"] / 32768).astype(np.float32)
NAMES = ("speech", "tone", "noise", "silence")

# As a share of the largest value. A pure tone leaves bands 100 dB down, where float32 rounding
# shows after the log, in the libraries as much as here.
TOLERANCE = {"speech": 2e-5, "tone": 2e-3, "noise": 2e-5, "silence": 2e-5}


def assert_reproduces(card, expected, cpu):
    """`expected` is [sound, time, feature]."""
    front_end = mic_front_end(MicCard(layout="time-first", **card), expected.shape[1:])
    if cpu == "numpy":
        found = [numpy_window(front_end, sound) for sound in SOUNDS]
    else:
        found = compiled_windows(front_end, SOUNDS, cpu)
    for name, ours, theirs in zip(NAMES, found, expected, strict=True):
        allowed = TOLERANCE[name] * np.abs(theirs).max()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed, err_msg=name)


@pytest.mark.parametrize("cpu", ["numpy", *CPUS])
@pytest.mark.parametrize("case", TF_CARDS)
def test_tf_signal(case, cpu):
    assert_reproduces({"preset": "tf.signal", **TF_CARDS[case]}, TF_SIGNAL[case], cpu)


def mel(sound, **arguments):
    return librosa.feature.melspectrogram(y=sound, sr=16_000, **arguments)


SMALL = {"n_fft": 400, "hop_length": 160, "n_mels": 40}
INSET = {"n_fft": 1024, "win_length": 401, "hop_length": 256, "center": False, "fmin": 60}
UNROUND = {"n_fft": 500, "hop_length": 200, "n_mels": 24, "center": False}
LIBROSA = {
    "defaults": ({}, lambda y: librosa.power_to_db(mel(y))),
    "mfcc": (
        {"n_mfcc": 13, **SMALL},
        lambda y: librosa.feature.mfcc(y=y, sr=16_000, n_mfcc=13, **SMALL),
    ),
    "preemphasis": (
        {"preemphasis": 0.97, **UNROUND},
        lambda y: librosa.power_to_db(mel(librosa.effects.preemphasis(y, zi=0), **UNROUND)),
    ),
    "ref_max": (
        {"ref": "max", "n_fft": 512, "n_mels": 30},
        lambda y: librosa.power_to_db(mel(y, n_fft=512, n_mels=30), ref=np.max),
    ),
    "htk_amplitude": (
        {"mel_scale": "htk", "mel_norm": "none", "spectrum": "magnitude", "top_db": "none"} | INSET,
        lambda y: librosa.amplitude_to_db(
            mel(y, htk=True, norm=None, power=1, **INSET), top_db=None
        ),
    ),
}


@pytest.mark.parametrize("cpu", ["numpy", *CPUS])
@pytest.mark.parametrize("case", LIBROSA)
def test_librosa(case, cpu):
    card, library = LIBROSA[case]
    expected = np.array([library(sound).T for sound in SOUNDS])
    assert_reproduces({"preset": "librosa", **card}, expected, cpu)


def deepcraft_recipe(sound):
    """DEEPCRAFT Studio is not a library, so its recipe is spelt out with SciPy and librosa."""
    frames = librosa.util.frame(sound, frame_length=512, hop_length=160, axis=0)
    spectrum = np.abs(scipy.fft.rfft(frames * scipy.signal.windows.hann(512, sym=True)))
    edges = (513 * librosa.mel_frequencies(22, fmin=300, fmax=8000, htk=True) / 16_000).astype(int)
    bands = []
    for low, peak, high in zip(edges, edges[1:], edges[2:], strict=False):
        rising = spectrum[:, low:peak] @ np.linspace(0, 1, peak - low, endpoint=False)
        falling = spectrum[:, peak:high] @ np.linspace(1, 0, high - peak, endpoint=False)
        bands.append(rising + falling)
    return np.log(np.maximum(np.transpose(bands), 0.000316227766))


@pytest.mark.parametrize("cpu", ["numpy", *CPUS])
def test_deepcraft(cpu):
    assert_reproduces({"preset": "deepcraft"}, np.array([*map(deepcraft_recipe, SOUNDS)]), cpu)


def regression(features, reach=2):
    padded = np.pad(features, ((0, 0), (reach, reach), (0, 0)), "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=1)
    return windows @ np.arange(-reach, reach + 1) / (2 * sum(n * n for n in range(reach + 1)))


@pytest.mark.parametrize("cpu", ["numpy", *CPUS])
def test_librosa_s_deltas(cpu):
    arguments = {"n_mfcc": 13, "n_fft": 512, "hop_length": 160, "n_mels": 40}
    mfcc = np.array([librosa.feature.mfcc(y=y, sr=16_000, **arguments) for y in SOUNDS])
    stacked = np.hstack([mfcc, *(librosa.feature.delta(mfcc, order=n) for n in (1, 2))])
    assert_reproduces({"preset": "librosa", "deltas": 2, **arguments}, stacked.swapaxes(1, 2), cpu)


@pytest.mark.parametrize("cpu", ["numpy", *CPUS])
def test_deltas_by_regression_as_channels(cpu):
    case = next(name for name, card in TF_CARDS.items() if card.get("mfcc"))
    plain = TF_SIGNAL[case]
    expected = np.stack([plain, regression(plain), regression(regression(plain))], -1)
    card = MicCard(preset="tf.signal", deltas=2, **TF_CARDS[case])
    front_end = mic_front_end(card, expected.shape[1:])
    (found,) = (
        [numpy_window(front_end, SOUNDS[0])]
        if cpu == "numpy"
        else compiled_windows(front_end, SOUNDS[:1], cpu)
    )
    np.testing.assert_allclose(found.reshape(expected[0].shape), expected[0], atol=1e-3)


@pytest.mark.parametrize("cpu", ["numpy", *CPUS])
@pytest.mark.parametrize("scale", [0.10171568, 26 / 255, None])
def test_micro_speech_gives_tflite_micro_s_bytes(scale, cpu):
    expected = np.load(Path(__file__).with_name("micro_speech.npz"))["features"] + 128.0
    front_end = mic_front_end(MicCard(preset="micro_speech"), expected.shape)
    if scale:
        front_end.suit(Tensor("input", DType.INT8, expected.shape, Quantization((scale,), (-128,))))
    if cpu == "numpy":
        found = np.concatenate(
            [*map(front_end.stream(), np.array_split(SOUNDS.reshape(-1, 1), 99))]
        )
    else:
        (found,) = compiled_windows(front_end, [SOUNDS.ravel()], cpu)
    if scale:
        np.testing.assert_allclose(found / scale, expected, atol=1e-4)
    else:  # A float model gets the features before they are rounded to bytes.
        np.testing.assert_allclose((found * 25.6 * 256 / 666).clip(0, 255), expected, atol=0.501)
