import pytest

from packager.base.errors import InputError
from packager.engine.contract import PackOptions
from packager.outputs.micropython.blueprint import settle_blueprint
from tests.support.cli import MODELS
from tests.support.packs import draft_of, write_classifier

LABELS = {"labels": "idle,a,b"}


def blueprint(folder, flags, shape=(1, 20, 6), **model):
    path = write_classifier(folder / "m.tflite", shape, **model)
    return settle_blueprint(draft_of(path, flags), PackOptions())


@pytest.mark.parametrize(
    ("shape", "flags", "streams"),
    [
        ((1, 20, 6), {}, False),
        ((1, 20, 9), LABELS | {"norm": "none"}, True),
        ((1, 28, 28), LABELS, False),  # A grey image is no window, unless the card says so.
        ((1, 32, 28), LABELS | {"hop": 4, "norm": "none"}, True),
        ((1, 8, 8, 3), LABELS, False),
    ],
)
def test_a_stream_is_made_only_for_a_window_of_frames(tmp_path, shape, flags, streams):
    made = blueprint(tmp_path, flags, shape)
    assert bool(made.recipe) == streams
    assert made.labels == (("idle", "a", "b") if flags else ())


def test_a_window_s_normalisation_is_never_guessed(tmp_path):
    with pytest.raises(InputError, match="--norm"):
        blueprint(tmp_path, LABELS | {"hop": 5})
    unasked = blueprint(tmp_path, LABELS)
    assert not unasked.recipe
    assert "--norm" in unasked.settings[-1].origin


def test_a_model_with_only_a_norm_file_gets_predict_and_no_guessed_labels():
    made = settle_blueprint(draft_of(MODELS / "imu_course_int8.tflite"), PackOptions())
    assert (made.recipe, made.labels) == (None, ())
    assert made.settings[-1].value == "not applied"


def test_a_regression_with_a_card_gets_predict_and_says_what_is_left_out(tmp_path):
    (tmp_path / "m.yaml").write_text("sensor: imu\nnorm: {mean: 1, std: 2}\n")
    made = blueprint(tmp_path, {}, head=None)
    shown = {setting.key: f"{setting.value} ({setting.origin})" for setting in made.settings}
    assert not made.recipe
    assert "as a regression does" in shown["stream"]
    assert shown["norm"].startswith("not applied")
    with pytest.raises(InputError, match="--hop is for a classifier"):
        blueprint(tmp_path, {"hop": 5}, head=None)


@pytest.mark.parametrize("name", ["main", "edge_ai", "class"])
def test_a_name_that_could_not_be_imported_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="--name"):
        blueprint(tmp_path, {"name": name})
