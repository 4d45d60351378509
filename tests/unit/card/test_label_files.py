import zipfile
from dataclasses import astuple

import pytest

from packager.base.errors import InputError
from packager.card.label_files import parse_labels
from packager.card.label_search import agreed_labels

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
        "class_index,label\n1,wave hand\n0,idle\n2,หกล้ม",
        "name;code;count\nwave hand;2;1\nหกล้ม;3;2\nidle;1;3",
        "label,รหัส\nหกล้ม,2\nidle,0\nwave hand,1",
        ",code,label\n0,1.0,wave hand\n1,0.0,idle\n2,2.0,หกล้ม",
        "label,name\n2,หกล้ม\n0,idle\n1,wave hand",
        "class,activity\n2,หกล้ม\n0,idle\n1,wave hand",
        "label,notes\nidle,sitting\nwave hand,\nหกล้ม,on a mat",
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
        '{"classes": ["หกล้ม", "idle", "wave hand"], "class_ids": [2, 0, 1]}',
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
        ("code,label\n30,a\n10,b\n20,c", "numbers its labels"),
        ("id,code,label\n1,1,a\n2,0,b\n3,2,c", "different ways, under id and code"),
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
    assert agreed_labels(model, 2) is None
    (tmp_path / "Labels.txt").write_text("a\nb", encoding="utf-8-sig")
    assert astuple(agreed_labels(model, 2)) == (["a", "b"], "Labels.txt")
    with zipfile.ZipFile(model, "a") as archive:
        archive.writestr("labels.txt", "c\nd")
    assert astuple(agreed_labels(model, 2)) == (["c", "d"], "the model's metadata")
    (tmp_path / "fall [1]_labels.csv").write_text("e,f")
    assert astuple(agreed_labels(model, 2)) == (["e", "f"], "fall [1]_labels.csv")
