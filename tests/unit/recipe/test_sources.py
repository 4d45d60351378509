"""Where the normalisation, units and labels come from, and what happens when sources disagree."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from packager.base.errors import InputError
from packager.card.files import read_card
from packager.commands.demo import examples_folder
from packager.engine.contract import PackOptions
from packager.recipe.resolve import resolve_recipe
from tests.support.classifiers import end_in_classifier
from tests.support.model_builder import GraphBuilder, options
from tests.support.packs import Person, draft_of, write_classifier

MODELS = Path(__file__).parents[2] / "models"
LABELS, FEED = {"labels": "idle,a,b"}, {"labels": "idle,a,b", "units": "feed"}
PLAIN = {"units": "feed", "norm": "none"}
MEAN, STD = [0.1, 0.2, 9.7, 0, 0, 0], [2, 2, 2, 40, 40, 40]
GUESSING = PackOptions(allow_guesses=True)


@pytest.fixture
def model(tmp_path):
    return write_classifier(tmp_path / "web.tflite")


def recipe_of(model, flags=None, card=None, person=None):
    if card is not None:
        model.with_suffix(".yaml").write_text(card)
    return resolve_recipe(draft_of(model, flags, person) if person else draft_of(model, flags))


def test_the_courses_model_needs_one_answer(tmp_path):
    for file in MODELS.glob("imu_course_int8.*"):
        shutil.copy(file, tmp_path)
    person = Person("idle,circle,shaking")
    assert not recipe_of(tmp_path / "imu_course_int8.tflite", person=person).assumptions
    assert len(person.questions) == 1


def test_a_float_model_is_asked_and_offered_its_siblings_norm(model, tmp_path):
    np.savez(sibling := tmp_path / "int8.tflite.norm.npz", mean=MEAN, std=STD)
    np.savez(tmp_path / "unfit.norm.npz", mean=[0, 0, 1], std=[1, 1, 1])
    flags = LABELS | {"units": "sensors"}
    with pytest.raises(InputError, match=r"--norm \S*int8.tflite.norm.npz or --norm none"):
        recipe_of(model, flags)
    assert resolve_recipe(draft_of(model, flags), GUESSING).assumptions[0].startswith("norm is")
    recipe_of(model, flags, person=Person(f"'{sibling}' "))
    assert read_card(model.with_suffix(".yaml")).norm == sibling.name
    np.testing.assert_allclose(1 / recipe_of(model).norm.scale, STD)


@pytest.mark.parametrize(
    ("quant", "is_proof"),
    [((2.0, 0), True), ((0.03, 5), False), ((1.0, -128), False), ((256.0, 0), False)],
    ids=["deg/s", "standardised", "0 to 255", "ADC counts"],
)
def test_only_a_range_of_raw_readings_proves_that_there_is_no_norm(model, quant, is_proof):
    write_classifier(model, dtype="int8", quant=quant)
    assert bool(resolve_recipe(draft_of(model, FEED), GUESSING).assumptions) != is_proof


def test_a_graph_that_normalises_is_not_asked():
    assert recipe_of(MODELS / "imu_mlp_norm_int8_fio.tflite", FEED).norm.is_identity


@pytest.mark.parametrize(
    ("kind", "constant", "is_proof"),
    [
        ("MUL", [0.4, 0.4, 0.4, 0.02, 0.02, 0.02], True),
        ("MUL", [0.9, 1.1, 1, 1, 1, 1], False),
        ("ADD", np.arange(120).reshape(20, 6), False),
    ],
    ids=["raw data", "standardised data", "a positional code"],
)
def test_not_every_first_layer_with_constants_is_a_normalisation(model, kind, constant, is_proof):
    graph = GraphBuilder()
    operands = [graph.input([1, 20, 6], "float32"), graph.constant(constant, "float32")]
    graph.op(kind, operands, graph.output([1, 20, 6], "float32"), options(kind.title()))
    end_in_classifier(model, graph, 120)
    assert bool(resolve_recipe(draft_of(model, FEED), GUESSING).assumptions) != is_proof


def test_sound_is_asked_too_unless_its_range_starts_at_silence():
    keywords = examples_folder() / "keywords.tflite"
    assert recipe_of(keywords).norm.is_identity
    mic = read_card(keywords.with_suffix(".yaml")).mic.given | {"log_offset": 1e-6}
    with pytest.raises(InputError, match="--norm"):
        recipe_of(keywords, {"mic": mic})


def test_a_range_that_cannot_hold_gravity_is_an_error_under_norm_none(model):
    write_classifier(model, dtype="int8")
    with pytest.raises(InputError, match="cannot hold gravity"):
        resolve_recipe(draft_of(model, LABELS | {"units": "sensors", "norm": "none"}), GUESSING)


@pytest.mark.parametrize("norm", [f"{{mean: {MEAN}, std: 3}}", "none"])
def test_a_card_and_a_norm_file_that_disagree_stop_the_command(model, norm):
    np.savez(f"{model}.norm.npz", mean=MEAN, std=STD)
    with pytest.raises(InputError, match=r"web.yaml and web.tflite.norm.npz give different"):
        recipe_of(model, LABELS, f"norm: {norm}")
    recipe_of(model, LABELS | {"norm": "none"}, person=(person := Person()))
    assert "overrides web.tflite.norm.npz" in person.notes[0]


def test_a_card_may_round_the_numbers_of_the_norm_file(model):
    np.savez(f"{model}.norm.npz", mean=np.add(MEAN, 1e-3), std=np.add(STD, 1e-3))
    assert recipe_of(model, LABELS, f"norm: {{mean: {MEAN}, std: {STD}}}").norm.is_statistics


def test_two_norm_files_must_agree(model):
    np.savez(f"{model}.norm.npz", mean=MEAN, std=STD)
    np.savez(model.with_suffix(".norm.npz"), mean=MEAN, std=3)
    with pytest.raises(InputError, match="give different"):
        recipe_of(model, LABELS)


def test_the_cards_imu_section_cannot_undo_the_units_flag(model):
    with pytest.raises(InputError, match=r"--units feed means `accel: g`.*`accel: m/s2`"):
        recipe_of(model, LABELS | PLAIN, "imu: {accel: m/s2, gyro: deg/s, signs: board}")
    assert recipe_of(model, LABELS | PLAIN, "imu: {gyro: rad/s}").front_end.gyro == "rad/s"
    amended = recipe_of(model, LABELS | PLAIN, "units: feed\nimu: {accel: m/s2}")
    assert amended.front_end.accel == "m/s2"


@pytest.mark.parametrize("is_flag", [True, False])
def test_a_labels_file_is_saved_by_its_path(model, tmp_path, is_flag):
    (file := tmp_path / "classes.txt").write_text("idle\na\nb")
    flags, answers = ({"labels": str(file)}, []) if is_flag else ({}, [str(file)])
    recipe_of(model, flags | {"units": "feed"}, person=Person(*answers, "none"))
    assert "labels: classes.txt" in model.with_suffix(".yaml").read_text()
    file.write_text("b\na\nidle")
    assert recipe_of(model).scores.model_labels == ("b", "a", "idle")


def test_a_card_may_rename_a_files_labels_but_not_reorder_them(model):
    model.with_name("labels.txt").write_text("idle\nwave\nshake")
    assert recipe_of(model, PLAIN, "labels: [idle, hello, no]").scores.labels[1] == "hello"
    with pytest.raises(InputError, match=r"labels.txt has idle, wave, shake"):
        recipe_of(model, PLAIN, "labels: [idle, Shake, Wave]")


def test_two_labels_files_must_agree(model):
    model.with_name("web.labels.txt").write_text("idle\nwave\nshake")
    model.with_name("web_labels.csv").write_text("wave,idle,shake")
    with pytest.raises(InputError, match=r"web_labels.csv has wave, idle"):
        recipe_of(model, PLAIN)


@pytest.mark.parametrize(
    "labels", ["helmet,no_helmet", "no entry,stop,yield", "not worn,worn", "known,unknown"]
)
def test_a_label_that_may_be_the_alarm_is_not_taken_for_the_negative_class(model, labels):
    write_classifier(model, classes=labels.count(",") + 1)
    with pytest.raises(InputError, match="--negative"):
        recipe_of(model, PLAIN | {"labels": labels})


def test_a_card_that_the_first_release_saved_still_opens(model):
    saved = "version: 1\nlabels: [up, down, flat]\nnegative: flat\nunits: sensors\nnorm: none\n"
    recipe = recipe_of(model, card=saved + "imu: {window: 20}\nhop: 4\n")
    assert (recipe.scores.labels, recipe.hop) == (("flat", "up", "down"), 4)
