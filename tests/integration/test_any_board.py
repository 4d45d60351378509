"""The commands on a board that is no kit: real MicroPython, behind a serial port."""

import json
import subprocess
import sys

import pytest

from tests.support.any_board import needs_x64, plugged_in
from tests.support.cli import EXAMPLES, MODELS, ROOT, bento_pack

pytestmark = needs_x64

SCRIPT = """
import edge_ai, json
told = []
edge_ai.on_result(lambda result: told.append(result["label"]))
assert edge_ai.result() is None and edge_ai.active() == -1
edge_ai.select(0)
for line in list(open("fall_sample.csv"))[1:]:
    edge_ai.feed([float(value) for value in line.split(",")[1:]])
print(json.dumps([edge_ai.result(), told]))
"""


def test_a_model_goes_on_gives_verdicts_to_a_script_and_comes_off(tmp_path):
    def run(*arguments):
        done = bento_pack(*arguments, "--port", port, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def mpremote(*arguments):
        command = [sys.executable, "-m", "mpremote", "connect", port, "resume", *arguments]
        return subprocess.check_output(command, text=True, timeout=120)

    board = tmp_path / "board"
    board.mkdir()
    with plugged_in(board) as port:
        added = json.loads(run("add-model", EXAMPLES / "fall.tflite", "--json"))
        (row,) = added["models"]
        assert row == {
            "index": 0,
            "name": "Fall Detection",
            "sensor": 0,
            "labels": ["normal", "fall"],
        }
        assert (added["arch"], added["known_answer_test"]) == ("x64", True)
        assert added["result"]["label"] in row["labels"]
        assert added["inference_ms"] > 0
        assert sorted(path.name for path in board.iterdir()) == ["edge_ai.py", "fall.mpy"]

        mpremote("cp", EXAMPLES / "fall_sample.csv", ":fall_sample.csv")
        result, told = json.loads(mpremote("exec", SCRIPT))
        assert result["seq"] == 41
        assert result["scores"][result["top"]] == result["conf"] and result["running"]
        assert told[0] == "normal" and "fall" in told

        mpremote("exec", "import sys; del sys.modules['edge_ai']")  # As a reset would.
        page = (ROOT / "docs/pico.md").read_text(encoding="utf-8")
        assert f"```text\n{mpremote('run', EXAMPLES / 'fall_pico.py')}```" in page

        assert json.loads(run("list", "--json")) == added["models"]
        assert "On the board, an inference takes" in run("check", "Fall Detection")
        assert "fall.mpy and" in run("remove", "fall")
        assert [path.name for path in board.iterdir()] == ["fall_sample.csv"]
    assert not (tmp_path / ".bento").exists()


def test_mpy_writes_the_file_that_is_named(tmp_path):
    arguments = EXAMPLES / "fall.tflite", "--arch", "x64", "-o", "out/m.mpy", "--edge-ai", "--json"
    done = bento_pack("mpy", *arguments, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["file_bytes"] == (tmp_path / "out/m.mpy").stat().st_size
    with plugged_in(tmp_path / "out") as port:  # As if both files were copied by hand.
        checked = bento_pack("check", "m", "--port", port, "--json", cwd=tmp_path)
    assert json.loads(checked.stdout)["known_answer_test"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        MODELS / "misc_unet_int8.tflite",
        ROOT / "tests/keras_exports/two_inputs_three_outputs_int8.tflite",
    ],
    ids=["an image out", "several inputs"],
)
def test_a_model_that_is_no_classifier_is_added_too(model, tmp_path):
    with plugged_in(tmp_path) as port:
        done = bento_pack("add-model", model, "--port", port, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "starts with:" in done.stdout
    assert "The known-answer test passed" in done.stdout
