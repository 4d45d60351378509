import zipfile

import pytest

from packager.base.errors import InputError
from packager.card.label_files import find_labels, parse_labels

LABELS = ["idle", "wave hand", "หกล้ม"]


@pytest.mark.parametrize(
    "text",
    [
        "idle\nwave hand\nหกล้ม",
        "\r\nidle \r\n\r\n wave hand\r\nหกล้ม\r\n\r\n",
        "idle, wave hand, หกล้ม\n",
        "idle;wave hand;หกล้ม;",
        "idle\twave hand\tหกล้ม",
        '"idle",\n"wave hand",\n"หกล้ม",\n,\n',
        "# Gestures, second try\nidle\nwave hand\nหกล้ม",
        "Label\nidle\nwave hand\nหกล้ม",
        "Our gestures\n\nLABELS:\nidle\nwave hand\nหกล้ม",
        "Our gestures\nidle,wave hand,หกล้ม",
        "Our gestures, week 2\n\nidle\nwave hand\nหกล้ม",
        "labels\nidle,wave hand,หกล้ม",
        "0 idle\n1 wave hand\n2 หกล้ม",
        "1. idle\n2. wave hand\n3. หกล้ม",
        "Our gestures\n2: หกล้ม\n0: idle\n1: wave hand",
        "idle,0\nหกล้ม,2\nwave hand,1",
        "sep=;\nOur gestures;\nIndex;Label\n0;idle\n1;wave hand\n2;หกล้ม\n;",
        ",label\n0,idle\n1,wave hand\n2,หกล้ม",
        "count,Class Name,ID\n40,wave hand,1\n55,idle,0\n12,หกล้ม,2",
    ],
)
def test_text_as_people_save_it(text):
    assert parse_labels(text, "labels.txt", 3) == LABELS


@pytest.mark.parametrize(
    "text",
    [
        '["idle", "wave hand", "หกล้ม"]',
        '{"Labels": ["idle", "wave hand", "หกล้ม"]}',
        '{"1": "wave hand", "0": "idle", "2": "หกล้ม"}',
        '{"หกล้ม": 2, "idle": 0, "wave hand": 1}',
    ],
)
def test_json(text):
    assert parse_labels(text, "labels.json", 3) == LABELS


@pytest.mark.parametrize(
    "labels",
    [["0", "1", "2"], ["idle", "1 tap", "2 taps"], ["no", "name"], ["idle", "walk, fast", "run"]],
)
def test_labels_that_look_like_numbers_a_heading_or_a_table_stay(labels):
    assert parse_labels("\n".join(labels), "labels.txt", len(labels)) == labels


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 a\n2 b\n3 c", "numbers its labels"),
        ("a,x\nb,y\nc,z", "several values"),
        ("a\nb\nc,d,e", "several values"),
    ],
)
def test_an_ambiguous_file_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_labels(text, "labels.txt", 3)


def test_the_models_own_labels_come_before_the_folders(tmp_path):
    model = tmp_path / "fall [1].tflite"
    model.write_bytes(b"flatbuffer")
    assert find_labels(model, 2) is None
    (tmp_path / "Labels.txt").write_text("a\nb", encoding="utf-8-sig")
    assert find_labels(model, 2) == (["a", "b"], "Labels.txt")
    with zipfile.ZipFile(model, "a") as archive:
        archive.writestr("labels.txt", "c\nd")
    assert find_labels(model, 2) == (["c", "d"], "the model's metadata")
    (tmp_path / "fall [1]_labels.csv").write_text("e,f")
    assert find_labels(model, 2) == (["e", "f"], "fall [1]_labels.csv")
