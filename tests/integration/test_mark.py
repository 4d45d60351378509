"""`mark` on a class whose submissions are sound, odd, broken and hostile."""

import csv
import shutil
import zipfile

import numpy as np
import pytest

from packager.base.errors import InputError
from packager.base.flatbuffer import pack, unpack
from packager.card.schema import Card
from packager.commands.mark.run import Mark, Marks, mark
from packager.commands.mark.sheets import write_sheet
from tests.integration.test_verify import FALL, FALLING, KEYWORDS, SPEECH, on_host
from tests.support.cli import bento_pack
from tests.support.model_builder import GraphBuilder, options
from tests.support.packs import write_classifier

CARD = FALL.with_suffix(".yaml").read_text(encoding="utf-8")
PLAIN = "labels: [normal, fall]\nunits: feed\nnorm: none\n"


def hand_in(folder, card=CARD, model=FALL):
    folder.mkdir(parents=True)
    if model:
        shutil.copy(model, folder / "m.tflite")
    (folder / "m.yaml").write_text(card, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    root = tmp_path_factory.mktemp("marking")
    pile = root / "pile"
    hand_in(pile / "สมชาย")
    renamed = unpack(FALL.read_bytes())
    renamed.description = "All my own work"
    with zipfile.ZipFile(pile / "=cmd().zip", "w") as archive:
        archive.writestr("work/copy.tflite", pack(renamed))
        archive.writestr("work/copy.yaml", CARD.replace("hop:", "# hop:") + "\nhop: 5000\n")
    hand_in(pile / "swapped", CARD.replace("[normal, fall]", "[fall, normal]"))
    write_classifier(hand_in(pile / "short", PLAIN) / "m.tflite", (1, 30, 6), 2)
    write_classifier(hand_in(pile / "<b>bare", "") / "m.tflite", (1, 100, 6), 2)
    (hand_in(pile / "broken") / "m.tflite").write_bytes(FALL.read_bytes()[:999])
    hand_in(pile / "empty", model=None)
    with (hand_in(pile / "huge") / "m.tflite").open("wb") as file:
        file.truncate(1 << 30)
    hand_in(pile / "code", "custom: {source: a.c, function: f, frames: 5, step: 1, features: 6}")
    (root / "labels.txt").write_text("private\nwords\n")
    hand_in(pile / "peeks", f"labels: {root / 'labels.txt'}\nunits: sensors")
    (hand_in(pile / "links", "units: sensors") / "labels.txt").symlink_to(root / "labels.txt")
    hand_in(pile / "sound", KEYWORDS.with_suffix(".yaml").read_text(encoding="utf-8"), KEYWORDS)
    before = sorted(pile.rglob("*"))
    done = bento_pack(
        "mark", pile, "--data", FALLING, "--labels", "normal,fall", "-o", root / "m.csv"
    )
    assert done.returncode == 0 and sorted(pile.rglob("*")) == before, done.stderr
    with (root / "m.csv").open(encoding="utf-8-sig", newline="") as file:
        return root, {row["submission"]: row for row in csv.DictReader(file)}


def test_a_sound_submission_gets_what_verify_gives(marked):
    row, findings = marked[1]["สมชาย"], on_host(FALL, FALLING)
    assert (int(row["windows"]), float(row["accuracy"])) == (findings.runs, findings.accuracy)
    assert (row["events_found"], row["false_alarms"], row["problem"]) == ("1", "0", "")
    assert float(row["delay_s"]) == findings.events.plain.delay_s
    assert int(row["flash_bytes"]) > int(row["ram_bytes"]) > 600


def test_every_submission_is_scored_on_the_same_moments_with_its_own_labels(marked):
    rows = marked[1]
    assert {rows[name]["windows"] for name in ("'=cmd().zip", "short", "<b>bare")} == {"41"}
    assert (rows["'=cmd().zip"]["accuracy"], rows["swapped"]["accuracy"]) == ("1.0", "0.0")
    assert "ASSUMED: units" in rows["<b>bare"]["problem"] and not rows["short"]["problem"]


def test_a_copy_is_noted_however_it_is_renamed(marked):
    assert "same weights as =cmd().zip, swapped" in marked[1]["สมชาย"]["note"]
    assert "same weights" not in marked[1]["short"]["note"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("broken", "the file"),
        ("empty", "holds no model"),
        ("huge", "the limit is"),
        ("code", "no submission may run code"),
        ("peeks", "which is not in the submission"),
        ("links", "labels.txt is a link"),
        ("sound", "for the mic, not the imu"),
    ],
)
def test_a_bad_submission_costs_only_its_own_row(marked, name, words):
    assert words in marked[1][name]["problem"] and marked[1][name]["accuracy"] == ""


def test_the_files_open_rightly_and_leak_nothing(marked):
    sheet, page = (marked[0] / "m.csv").read_bytes(), (marked[0] / "m.html").read_text("utf-8")
    assert sheet.startswith(b"\xef\xbb\xbf") and b"private" not in sheet
    assert "<b>bare" not in page and page.count('<table class="matrix">') == 5


@pytest.mark.parametrize("name", ["007", "6401234567890", "1-2", "1e5", "May 5", "TRUE", " @a"])
def test_a_name_that_a_spreadsheet_would_change_stays_text(tmp_path, name):
    write_sheet(Marks(tmp_path, [Mark(name), Mark("may"), Mark("s01")], []), tmp_path / "m.csv")
    lines = (tmp_path / "m.csv").read_text("utf-8").splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == [f"'{name}", "may", "s01"]


def test_a_teachers_own_file_is_not_overwritten(tmp_path):
    (sheet := tmp_path / "marks.csv").write_text("name,grade\n")
    done = bento_pack("mark", tmp_path, "--data", FALLING, "--labels", "normal,fall", "-o", sheet)
    assert done.returncode == 2 and sheet.read_text() == "name,grade\n"


def test_data_with_none_of_the_labels_is_refused(tmp_path):
    hand_in(tmp_path / "a")
    with pytest.raises(InputError, match="has normal, fall, and none of --labels"):
        mark(tmp_path, FALLING, Card(labels="idle,wave"))


@pytest.mark.slow
def test_a_model_that_takes_too_long_is_stopped_and_the_next_is_marked(tmp_path):
    graph, size = GraphBuilder(), 1024
    values = graph.op(
        "FULLY_CONNECTED",
        [graph.input((1, 100, 6), "float32"), graph.constant(np.ones((size, 6)), "float32"), None],
        graph.tensor((100, size), "float32"),
        options("FullyConnected"),
    )
    square = graph.constant(np.eye(size), "float32")
    for _ in range(8):
        wide = graph.tensor((100, size), "float32")
        values = graph.op(
            "FULLY_CONNECTED", [values, square, None], wide, options("FullyConnected")
        )
    last, logits = (
        graph.constant(np.ones((2, 100 * size)), "float32"),
        graph.tensor((1, 2), "float32"),
    )
    graph.op("FULLY_CONNECTED", [values, last, None], logits, options("FullyConnected"))
    graph.op("SOFTMAX", [logits], graph.output((1, 2), "float32"), options("Softmax", beta=1))
    (hand_in(tmp_path / "a", PLAIN) / "m.tflite").write_bytes(graph.build())
    hand_in(tmp_path / "b")
    slow, sound = mark(tmp_path, FALLING, Card(labels="normal,fall"), time_limit_s=3).marks
    assert slow.problems == ["it did not finish in 3 s"] and sound.confusion.accuracy == 1


@pytest.mark.slow
def test_sound_is_marked_as_verify_scores_it(tmp_path):
    hand_in(tmp_path / "a", KEYWORDS.with_suffix(".yaml").read_text(encoding="utf-8"), KEYWORDS)
    (found,) = mark(tmp_path, SPEECH, Card(labels="unlabelled,yes,no")).marks
    assert found.confusion.counts == on_host(KEYWORDS, SPEECH).confusion.counts
