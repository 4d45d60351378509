"""The C of each front end against NumPy and SciPy, over awkward sizes, and the card's refusals."""

import numpy as np
import pytest
import scipy.fft
import scipy.signal

from packager.base.errors import InputError
from packager.card.front_end_sections import MicCard, RadarCard
from packager.frontends.mic import mic_front_end
from packager.frontends.radar import radar_front_end
from packager.native import toolchain
from tests.support.front_ends import CPUS, compiled_windows, first_window_frames, numpy_window

SLOW_CORES = [
    pytest.param(cpu, marks=[pytest.mark.qemu, pytest.mark.slow])
    for cpu in ("cortex-m4", "cortex-m0plus")
]
NOISE = np.random.default_rng(0).normal(0, 0.2, 12_000)
CHIRPS = np.random.default_rng(0).integers(1000, 3000, (4, 128)).astype(float)


def microphone(shape, **card):
    return mic_front_end(MicCard(**{"preset": "tf.signal", **card}), shape)


def assert_c_is_numpy(front_end, frames, cpu):
    (found,) = compiled_windows(front_end, [frames], cpu)
    allowed = front_end.rounding(first_window_frames(front_end, frames))
    assert (np.abs(found - numpy_window(front_end, frames)) <= allowed).all()
    assert np.median(allowed) < 1e-3 * np.abs(found).max()


@pytest.mark.parametrize("cpu", [*CPUS, *SLOW_CORES])
@pytest.mark.parametrize(
    ("fft_length", "frame_length", "frame_step"),
    [(16, 16, 16), (48, 31, 7), (224, 200, 301), (4096, 4001, 2000), (5, 5, 3), (255, 201, 99)],
)
def test_any_framing_and_any_factors(fft_length, frame_length, frame_step, cpu):
    front_end = microphone(
        (4, fft_length // 2 + 1),
        fft_length=fft_length,
        frame_length=frame_length,
        frame_step=frame_step,
        mel_bands=0,
        window="blackman",
        log="log10",
        gain=32768,
    )
    assert_c_is_numpy(front_end, NOISE, cpu)


@pytest.mark.qemu
def test_the_helium_code_also_builds_with_zig(monkeypatch):
    monkeypatch.setattr(toolchain, "find_compiler", toolchain.zig)
    front_end = microphone((5, 7), frame_length=400, fft_length=400, frame_step=160, mfcc=7)
    assert_c_is_numpy(front_end, NOISE, "cortex-m55")


def range_profile(chirps):
    centred = scipy.signal.detrend(chirps, type="constant") * scipy.signal.windows.hann(128)
    return 20 * np.log10(np.abs(scipy.fft.rfft(centred))[:, :30])


RADAR = {
    "raw": ({"range_fft": "none"}, lambda chirps: chirps),
    "real": ({"range_fft": "real"}, lambda chirps: scipy.fft.rfft(chirps).real),
    "imaginary": ({"range_fft": "imaginary"}, lambda chirps: scipy.fft.rfft(chirps).imag),
    "profile": (
        {"range_fft": "magnitude", "remove_mean": True, "window": "hann", "bins": 30, "log": "db"},
        range_profile,
    ),
}


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("case", RADAR)
def test_radar(case, cpu):
    card, oracle = RADAR[case]
    expected = oracle(CHIRPS)
    front_end = radar_front_end(RadarCard(**card), (1, *expected.shape))
    for found in numpy_window(front_end, CHIRPS), *compiled_windows(front_end, [CHIRPS], cpu):
        np.testing.assert_allclose(found, expected, atol=0.02, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "layout", "window", "time_first"),
    [
        ((1, 49, 20, 1), None, 49, True),
        ((1, 20, 49), None, 49, False),
        ((1, 980), None, 49, True),
        ((1, 20, 20), "channels-first", 20, False),
    ],
)
def test_the_inputs_shape_shows_the_time_axis(shape, layout, window, time_first):
    geometry = microphone(shape, frame_length=480, frame_step=320, layout=layout).geometry
    assert (geometry.window, geometry.time_first) == (window, time_first)
    assert geometry.frames_to_first_verdict == 480 + (window - 1) * 320


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ({"frame_step": None}, "no default"),
        ({"sr": 22_050}, "22050 Hz"),
        ({"fft_length": 1023}, "multiple of 16"),
        ({"fft_length": 256}, "more than the fft_length"),
        ({"high_hz": 11_025}, "8000 Hz at most"),
        ({"mfcc": 41}, "more than the 40 mel_bands"),
        ({"top_db": 80}, "need `log: db`"),
        ({"low_hz": 1, "high_hz": 3}, "No bin"),
        ({"mel_bands": 32}, r"32 values .* \[1, 40, 40\]"),
        ({"preset": "librosa"}, "which axis is time"),
        ({"deltas": 1, "delta_width": 4}, "must be odd"),
        ({"preset": "micro_speech", "mfcc": 13}, "no step for mfcc"),
        ({"preset": "micro_speech", "high_hz": 8000}, "below half the rate"),
        ({"preset": "waveform"}, "has no steps"),
    ],
)
def test_a_card_that_cannot_be_right_is_refused(card, message):
    with pytest.raises(InputError, match=message):
        microphone((1, 40, 40), **{"frame_length": 480, "frame_step": 320, "mel_bands": 40, **card})
