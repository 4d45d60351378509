import librosa
import numpy as np
import pytest

from packager.commands.verify.preset_search import MATCH, Sample, search_presets, undecided
from tests.unit.frontends.test_presets import SOUNDS, TF_SIGNAL, deepcraft_recipe, mel

SPEECH = SOUNDS[0]
TRAININGS = {
    "tf.signal": (
        lambda: TF_SIGNAL["defaults"][0],
        {"preset": "tf.signal", "frame_length": 400, "frame_step": 160, "mel_bands": 20},
    ),
    "tf.signal mfcc": (
        lambda: TF_SIGNAL["mfcc"][0],
        {"preset": "tf.signal", "mel_bands": 40, "mfcc": 10, "low_hz": 20, "high_hz": 7600},
    ),
    "tf.signal spectrogram": (
        lambda: TF_SIGNAL["spectrogram"][0],
        {"preset": "tf.signal", "frame_length": 255, "mel_bands": 0, "log": "none"},
    ),
    "librosa": (
        lambda: librosa.power_to_db(mel(SPEECH, n_fft=512, hop_length=160, n_mels=40), ref=np.max),
        {"preset": "librosa", "fft_length": 512, "frame_step": 160, "ref": "max"},
    ),
    "librosa mfcc": (
        lambda: librosa.feature.mfcc(y=SPEECH, sr=16_000, n_mfcc=13),
        {"preset": "librosa", "frame_step": 512, "mfcc": 13},
    ),
    "deepcraft": (lambda: deepcraft_recipe(SPEECH), {"preset": "deepcraft", "frame_step": 160}),
}


@pytest.mark.parametrize(("features", "expected"), TRAININGS.values(), ids=TRAININGS)
def test_the_training_is_recognised_from_its_features(features, expected):
    card, error = search_presets(Sample(SPEECH[:, None], features()), known={})
    assert error <= MATCH, card
    assert card.items() >= expected.items()


def test_features_of_another_clip_match_nothing():
    _, error = search_presets(Sample(SPEECH[:, None], TF_SIGNAL["defaults"][2]), known={})
    assert error > 100 * MATCH


def test_a_clip_that_cannot_tell_gets_the_librarys_default_and_the_doubt_is_named():
    """Its noise is within 80 dB of its peak, so librosa's `top_db` never acts."""
    clip = np.float32(SPEECH + np.random.default_rng(0).normal(0, 0.02, len(SPEECH)))
    features = librosa.power_to_db(mel(clip, n_fft=512, hop_length=160, n_mels=40))
    sample = Sample(clip[:, None], features)
    card, _ = search_presets(sample, known={})
    assert card == {"preset": "librosa", "fft_length": 512, "frame_step": 160, "mel_bands": 40}
    assert undecided(card, sample) == ["top_db: 0"]
    assert undecided(card | {"top_db": 0}, sample) == ["top_db: 80"]


def test_a_clip_with_silence_decides_top_db():
    clip = np.float32([*np.zeros(4000), *SPEECH])
    features = librosa.power_to_db(mel(clip, n_fft=512, hop_length=160, n_mels=40), top_db=None)
    card, _ = search_presets(sample := Sample(clip[:, None], features), known={})
    assert (card["top_db"], undecided(card, sample)) == (0, [])
