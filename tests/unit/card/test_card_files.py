import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packager.base.errors import InputError
from packager.card.files import read_card
from packager.card.names import c_name
from packager.card.saving import save_answers
from packager.card.schema import Card
from packager.recipe.resolve import resolve_recipe
from tests.support.packs import draft_of, write_classifier


def read(tmp_path, text):
    (tmp_path / "m.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_card(tmp_path / "m.yaml")


def test_a_card_as_people_type_it(tmp_path):
    typed = "\ufeff# Ours\r\n\r\nLabels: idle; wave\r\nSENSOR: IMU\r\nPeriod-ms: 200\r\ntitle:\r\n"
    assert read(tmp_path, typed) == Card(labels=["idle", "wave"], sensor="imu", period_ms=200)


def test_a_card_from_powershell(tmp_path):
    assert read(tmp_path, "title: ล้ม\r\n".encode("utf-16")) == Card(title="ล้ม")


def test_two_cards_for_one_model_must_agree(tmp_path):
    (tmp_path / "m.yml").write_text("hop: 2")
    with pytest.raises(InputError, match="two cards"):
        read(tmp_path, "hop: 1")


def test_labels_that_yaml_would_reinterpret_stay_as_typed(tmp_path):
    labels = ("no", "yes", "off", "null", "007", "1.10", "12:30")
    assert read(tmp_path, f"labels: [{', '.join(labels)}]").labels == labels


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lables: [a, b]", "did you mean labels"),
        ("hop: 0", "hop is '0'"),
        ("hop: 1\nhop: 2", "line 2.*twice"),
        ("hop: 1\nHop: 2", "twice"),
        ("version: 2", "upgrade"),
        ("norm: {mean: [nan], std: 1}", "norm.mean.0"),
        ("norm: {mean: 1, scale: 2}", "or else scale"),
        ("norm:\n  mean: 9,81\n  std: 1", "norm.mean.0 is '9,81'"),
        ("imu: {accel: ft/s2}", "imu.accel.*'g' or 'm/s2'"),
        ("My card\nhop: 1", "start a title with #"),
        ("imu:\n\taccel: g", "indent with spaces"),
        ("- a", "not a model card"),
        ("a: &a [x, x]\nb: [*a, *a]", "aliases"),
        ("a: " + "[" * 5000, "levels"),
        (bytes(range(256)), "not a text file"),
        ("imu: {rate_hz:25}", "'rate_hz:25' with a colon and a space"),
        ("imu:\n  rate_hz:25", "space after the colon"),
        ("{hop:5}", "'hop:5' with a colon and a space"),
        ("norm: {scale: 0,125}", "comma before '125'"),
        ("norm:\n  mean: 1\n  std:", "'std' has no value"),
    ],
)
def test_a_bad_card_names_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"(?s){cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize("before", ["# Mine\r\nhop: 5 # Quick", "{hop: 5}", "hop: 5\nlabels:\n"])
def test_saving_adds_to_what_the_user_wrote(tmp_path, before):
    read(tmp_path, before)
    save_answers(tmp_path / "m.yaml", {"labels": ["no", "ล้ม: #1"], "units": "feed"})
    assert read_card(tmp_path / "m.yaml") == Card(hop=5, labels=["no", "ล้ม: #1"], units="feed")
    if "#" in before:
        assert (tmp_path / "m.yaml").read_bytes().startswith(before.encode() + b"\r\n")


def test_saving_into_a_blank_key_keeps_every_comment_and_spelling(tmp_path):
    rest = "# Between\nkeep:\n  - TRUE  # Upper case\n  - 007\ntitle:\nname: 'x'  # Last\n"
    read(tmp_path, f"# Top\nLabels:  # To do\n{rest}")
    save_answers(tmp_path / "m.yaml", {"labels": ["TRUE", "007"], "hop": 5})
    top, labels, *others = (tmp_path / "m.yaml").read_text().splitlines(keepends=True)
    assert (top, "".join(others)) == ("# Top\n", f"{rest}hop: 5\n")
    assert labels.split() == ["Labels:", "[TRUE,", "007]", "#", "To", "do"]


def test_saving_keeps_a_card_that_is_all_comments(tmp_path):
    read(tmp_path, "# Mine")
    save_answers(tmp_path / "m.yaml", {"hop": 5})
    assert (tmp_path / "m.yaml").read_text() == "# Mine\nversion: 1\nhop: 5\n"


@given(st.text())
def test_any_name_makes_a_c_identifier(text):
    name = c_name(text)
    assert name.isascii() and name.isidentifier() and name[0].isalpha() and c_name(name) == name


def test_thai_names_make_different_prefixes():
    assert c_name("ล้ม") != c_name("เดิน")


KEYS = st.sampled_from([*Card.model_fields, "mean", "std", "scale", "rate_hz", "window", "layout"])
WORDS = 'a|b|c|0|-1|6|1e999|1e-320|999999|none|feed|imu|mic|keep|ax|-|..|x.txt|~|"\\0"|"\\ud800"|ก'
VALUES = st.recursive(
    st.sampled_from(WORDS.split("|")) | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=6).map(lambda items: f"[{', '.join(items)}]")
        | st.lists(st.tuples(KEYS, inner).map(": ".join), max_size=3).map(
            lambda items: "{" + ", ".join(items) + "}"
        )
    ),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_classifier(tmp_path_factory.mktemp("fuzz") / "m.tflite")


@settings(max_examples=300)
@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_card_is_taken_or_refused_clearly(model, changes):
    card = {"labels": "[idle, a, b]", "units": "feed", "norm": "none"} | changes
    text = "".join(f"{key}: {value}\n" for key, value in card.items())
    model.with_suffix(".yaml").write_text(text, encoding="utf-8")
    with contextlib.suppress(InputError):
        recipe = resolve_recipe(draft_of(model))
        assert 2 <= len(recipe.scores.labels) <= 8 and recipe.title.encode()
