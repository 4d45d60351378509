"""What is inferred, what is asked for, and what is refused."""

import numpy as np
import pytest

from packager.base.errors import InputError
from packager.card.files import read_card
from packager.engine.contract import PackOptions
from packager.recipe.resolve import resolve_recipe
from tests.support.packs import Person, draft_of, write_classifier

KNOWN = {"labels": "idle,a,b", "units": "feed", "norm": "none"}
GUESSING = PackOptions(allow_guesses=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "wave.tflite"


def origins(recipe):
    return {setting.key: setting.origin for setting in recipe.settings}


def test_one_message_names_every_missing_flag(path):
    write_classifier(path, dtype="int8")
    with pytest.raises(InputError, match=r"(?s)--sensor.*--units.*--labels.*--norm"):
        resolve_recipe(draft_of(path))
    assert [*path.parent.iterdir()] == [path]


def test_the_virtual_board_marks_its_guesses_and_saves_none(path):
    recipe = resolve_recipe(draft_of(write_classifier(path)), GUESSING)
    assert [text.split()[0] for text in recipe.assumptions] == ["sensor", "units", "labels", "norm"]
    assert origins(recipe)["labels"] == "ASSUMED"
    assert [*path.parent.iterdir()] == [path]


def test_answers_are_checked_saved_and_not_asked_for_again(path):
    person = Person("imu", "sensors", "up,down", "up, down, flat", "flat", "none")
    first = resolve_recipe(draft_of(write_classifier(path), {"hop": 4}, person))
    assert "gives 2 labels" in person.notes[0]
    assert first.scores.labels == ("flat", "up", "down")
    again = resolve_recipe(draft_of(path, person=Person()))
    assert (again.scores.labels, again.hop, again.assumptions) == (first.scores.labels, 4, ())
    assert read_card(path.with_suffix(".yaml")).units == "sensors"


def test_flags_beat_the_card_which_beats_inference(path):
    path.with_suffix(".yaml").write_text("labels: [idle, a, b]\nhop: 3\nunits: feed\nnorm: none")
    path.with_name("labels.txt").write_text("x\ny\nz")
    recipe = resolve_recipe(draft_of(write_classifier(path), {"hop": 5}))
    assert (recipe.hop, recipe.period_ms, recipe.title) == (5, 100, "Wave")
    found = origins(recipe)
    assert (found["hop"], found["labels"]) == ("the command line", "wave.yaml")


def test_the_courses_norm_file_implies_the_units(path):
    np.savez(f"{path}.norm.npz", mean=np.full(6, 3.0), std=np.full(6, 2.0))
    recipe = resolve_recipe(draft_of(write_classifier(path, dtype="int8"), {"labels": "idle,a,b"}))
    assert origins(recipe)["units"] == origins(recipe)["norm"] == "wave.tflite.norm.npz"
    columns = recipe.norm.apply(recipe.front_end.columns(np.ones((1, 6))))
    np.testing.assert_allclose(columns[0] * 2 + 3, [-9.80665, -9.80665, 9.80665, -1, -1, 1])
    assert resolve_recipe(draft_of(path, KNOWN | {"norm": "none"})).norm.is_identity


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"mean": np.zeros(3), "std": np.ones(3)}, "3 values, but the model has 6"),
        ({"mean": np.zeros(6), "std": np.zeros(6)}, "must be above 0"),
        ({"mean": np.full(6, np.nan), "std": np.ones(6)}, "finite"),
        ({"mean": np.zeros(6)}, "it holds mean"),
        ({"mean": np.array([{}]), "std": np.ones(6)}, "not an .npz with mean and std"),
    ],
)
def test_a_bad_norm_file_names_its_cause(path, arrays, cause):
    np.savez(f"{path}.norm.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        resolve_recipe(draft_of(write_classifier(path), {"labels": "idle,a,b"}))


@pytest.mark.parametrize(
    ("model", "flags", "cause"),
    [
        ({}, {"labels": "idle,a"}, "gives 2 labels.*has 3"),
        ({}, {"labels": "idle,a,a"}, "twice"),
        ({}, {"labels": "idle,a," + "ก" * 16}, "48 bytes"),
        ({}, {"labels": "up,down,flat"}, "--negative"),
        ({}, {"negative": "idel"}, "not a label"),
        ({}, {"title": "a\x1b[2J"}, "control character"),
        ({}, {"scores": "logits"}, "last layer gives probabilities"),
        ({}, {"imu": {"rate_hz": 100}}, "100 Hz, which does not divide"),
        ({}, {"imu": {"rate_hz": 20}}, "20 Hz, which does not divide"),
        ({}, {"axes": "ax,ay,az,mx,my,mz"}, "no channel 'mx'"),
        ({"shape": (1, 20, 9)}, {}, "9 channels.*bento-pack compile"),
        ({"shape": (1, 20, 3)}, {}, "--axes ax,ay,az"),
        ({"shape": (1, 39)}, {"axes": "ax,ay"}, "not a window of 2"),
        ({"classes": 9}, {"labels": "idle,a,b,c,d,e,f,g,h"}, "--keep"),
        ({"also": 5}, {}, "--model-output"),
        ({"also": 5}, {"output": "best"}, "no output 'best'"),
    ],
)
def test_refusals(path, model, flags, cause):
    with pytest.raises(InputError, match=f"(?s){cause}"):
        resolve_recipe(draft_of(write_classifier(path, **model), KNOWN | flags))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"shape": (1, 16, 16, 3)}, "images"),
        ({"shape": (1, 49, 10, 1)}, "--sensor"),
        ({"classes": 1, "head": None}, "regression"),
        ({"classes": 120, "head": "LOGISTIC"}, "autoencoder"),
    ],
)
def test_other_kinds_of_model_are_not_dressed_up_even_for_the_virtual_board(path, model, cause):
    with pytest.raises(InputError, match=rf"(?s){cause}.*\d bytes of flash.*bento-pack compile"):
        resolve_recipe(draft_of(write_classifier(path, **model)), GUESSING)


def test_logits_get_a_softmax_once_the_user_confirms(path):
    write_classifier(path, head=None)
    with pytest.raises(InputError, match="--scores logits"):
        resolve_recipe(draft_of(path, KNOWN, Person("n")))
    assert resolve_recipe(draft_of(path, KNOWN, Person("y"))).scores.form == "logits"
    assert resolve_recipe(draft_of(path)).scores.form == "logits"
