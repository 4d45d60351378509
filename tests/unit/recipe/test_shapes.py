"""What a model's shape proves, and what must be asked."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import packager
from helia_aot.errors import CompileError
from packager.base.errors import InputError
from packager.engine.contract import PackOptions
from packager.recipe.resolve import resolve_recipe
from tests.support.cli import bento_pack
from tests.support.oracles import litert
from tests.support.packs import Person, draft_of, write_classifier

MODELS = Path(__file__).parents[2] / "models"
LABELLED = {"labels": "idle,a,b", "norm": "none"}
KNOWN = LABELLED | {"units": "feed"}
OPEN = KNOWN | {"labels": "idle,fall"}
GUESSING, OWN_FRAMES = PackOptions(allow_guesses=True), PackOptions(own_frames=True)


@pytest.fixture
def open_time(tmp_path):
    """Keras's `Input((None, 6))`."""
    return Path(shutil.copy(Path(__file__).with_name("open_time.tflite"), tmp_path))


def classifier(tmp_path, *shape, **more):
    return write_classifier(tmp_path / "m.tflite", (1, *shape), **more)


def window(recipe):
    return recipe.front_end.geometry.window, recipe.front_end.geometry.features


@pytest.mark.parametrize(
    "size",
    [
        {"window": 100},
        {"imu": {"window": 100}},
        {"input_shape": "1,100,6"},
        {"input_shape": "[1 x 100 x 6]"},
        {"input_shape": (1, 100, 6)},
    ],
)
def test_an_open_axis_takes_the_size_that_is_given(open_time, size):
    assert window(resolve_recipe(draft_of(open_time, OPEN | size))) == (100, 6)


def test_an_open_axis_is_never_guessed_but_is_asked_and_saved(open_time):
    with pytest.raises(InputError, match="--window STEPS"):
        resolve_recipe(draft_of(open_time, OPEN), GUESSING)
    with pytest.raises(InputError, match="--window STEPS"):
        packager.compile(open_time)
    resolve_recipe(draft_of(open_time, OPEN, Person("many", "100")))
    assert window(resolve_recipe(draft_of(open_time))) == (100, 6)
    assert packager.compile(open_time).model.main.inputs[0].shape == (1, 100, 6)


def test_a_size_that_does_not_fit_is_refused(open_time, tmp_path):
    with pytest.raises(InputError, match=r"cannot be \[1, 100, 3\]"):
        resolve_recipe(draft_of(open_time, OPEN | {"input_shape": "1,100,3"}))
    with pytest.raises(CompileError, match=r"cannot be \[1, 100, 3\]"):
        packager.compile(open_time, input_shape="1,100,3")
    with pytest.raises(InputError, match=r"window is 50 steps.*holds 100"):
        resolve_recipe(draft_of(open_time, OPEN | {"input_shape": "1,100,6", "window": 50}))
    with pytest.raises(InputError, match=r"window is 50 steps.*holds 20"):
        resolve_recipe(draft_of(classifier(tmp_path, 20, 6), KNOWN | {"window": 50}))
    with pytest.raises(InputError, match="window is 50 steps"):
        packager.compile(classifier(tmp_path, 20, 6), window=50)


def test_vela_is_not_given_an_open_axis(open_time):
    with pytest.raises(InputError, match="fixed shape"):
        packager.compile(open_time, npu=True, window=100)


def test_compile_ignores_a_yaml_file_that_is_no_card(tmp_path):
    (tmp_path / "m.yaml").write_text("epochs: 30")
    assert packager.compile(classifier(tmp_path, 20, 6)).files


@pytest.mark.parametrize(
    ("shape", "question"),
    [
        ((6,), "flat list of 6 values.*`features` section"),
        ((300,), "50 x 6 or 100 x 3"),
        ((300, 1), "50 x 6 or 100 x 3"),
        ((75,), r"--axes ax,ay,az\n.*25 x 3"),
        ((187, 1), "187 x 1"),
    ],
)
def test_a_flat_input_needs_its_axes(tmp_path, shape, question):
    with pytest.raises(InputError, match=question):
        resolve_recipe(draft_of(classifier(tmp_path, *shape), KNOWN))


def test_a_flat_input_is_cut_by_its_axes_or_by_its_own_reshape(tmp_path):
    model = classifier(tmp_path, 300)
    assert window(resolve_recipe(draft_of(model, KNOWN, Person("ax,ay,az")))) == (100, 3)
    assert window(resolve_recipe(draft_of(MODELS / "imu_flat_reshape_int8.tflite", KNOWN)))[1] == 6


def test_an_ecg_is_not_taken_for_the_imu_unmarked(tmp_path):
    model = classifier(tmp_path, 300, 1)
    np.savez(f"{model}.norm.npz", mean=0.0, std=1.0)
    recipe = resolve_recipe(draft_of(model, {"labels": "idle,a,b"}), GUESSING)
    guessed = [setting.key for setting in recipe.settings if "ASSUMED" in setting.origin]
    assert guessed == ["sensor", "axes", "window"]
    with pytest.raises(InputError, match=r"(?s)--sensor.*--axes"):
        resolve_recipe(draft_of(model, {"labels": "idle,a,b"}))


def test_a_spectrogram_gets_a_question_about_its_front_end(tmp_path):
    model, person = classifier(tmp_path, 49, 40, 1), Person("mic")
    with pytest.raises(InputError, match=r"(?s)like a spectrogram.*--sensor.*preset: tf.signal"):
        resolve_recipe(draft_of(model), GUESSING)
    with pytest.raises(InputError, match=r"preset: tf\.signal"):
        resolve_recipe(draft_of(model, person=person))
    assert "like a spectrogram" in person.questions[0]


def test_chirps_are_not_taken_to_be_raw_unasked(tmp_path):
    model, flags = classifier(tmp_path, 4, 128), LABELLED | {"sensor": "radar"}
    with pytest.raises(InputError, match="range_fft"):
        resolve_recipe(draft_of(model, flags), GUESSING)
    resolve_recipe(draft_of(model, flags, Person("y")))
    assert window(resolve_recipe(draft_of(model))) == (4, 128)


def test_a_square_window_needs_its_layout(tmp_path):
    with pytest.raises(InputError, match="which axis is time"):
        resolve_recipe(draft_of(classifier(tmp_path, 6, 6), KNOWN))


def test_a_board_with_no_feed_takes_any_channels_rate_and_classes(tmp_path):
    model = classifier(tmp_path, 128, 9, classes=12)
    flags = {"labels": ["idle", *"abcdefghijk"], "norm": "none", "imu": {"rate_hz": 119}}
    recipe = resolve_recipe(draft_of(model, flags), OWN_FRAMES)
    assert (recipe.front_end.frame_width, recipe.front_end.frames_per_second) == (9, 119)
    frames = np.random.default_rng(0).normal(size=(128, 9)).astype(np.float32)
    ((expected,),) = litert(model.read_bytes(), [[frames[None]]])
    ((found,),) = litert(
        model.read_bytes(), [[recipe.model_input(recipe.front_end.columns(frames))]]
    )
    np.testing.assert_allclose(recipe.scores.apply(found), expected[0])


@pytest.mark.parametrize("command", ["compile", "pack"])
def test_the_command_line_takes_a_window(open_time, command):
    card = ["--labels=idle,fall", "--units=feed", "--norm=none"] if command == "pack" else []
    arguments = command, open_time, "-o", open_time.parent / "out", *card
    assert bento_pack(*arguments).returncode == 2
    assert bento_pack(*arguments, "--window", "100").returncode == 0
