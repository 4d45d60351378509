"""A `.bento/` that release 0.1.0 wrote still runs, and gains the screen and the stand-ins.

0.1.0-board.zip is what its `add-model fall.tflite` left on QEMU, less `proj_cm55/build`, with a
boot.py that prints "booted".
"""

import json
import shutil
from pathlib import Path

import pytest

from packager.boards.virtual import trust
from tests.support.cli import EXAMPLES, bento_pack


@pytest.mark.qemu
@pytest.mark.slow
def test_it_runs_a_lab_as_flashed_and_then_takes_another_model(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("0.1.0-board.zip"), tmp_path)
    trust.end_use(tmp_path / ".bento")  # As the release did for its own user.
    flashed = (tmp_path / ".bento/flash.bin").read_bytes()

    def run(*arguments):
        done = bento_pack(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    lab = ["sim", "--run", EXAMPLES / "fall_screen.py", "--replay", EXAMPLES / "fall_sample.csv"]
    lab += ["--tap", "Start@1", "--tap", "Exit@10", "--for", "12"]
    assert run(*lab).startswith("booted\nFalls counted: 1\n")
    assert 'Verdict from "Motion Detection": idle' in run("check", "motion", "--port", "virtual")
    assert (tmp_path / ".bento/flash.bin").read_bytes() == flashed
    added = run("add-model", EXAMPLES / "keywords.tflite", "--port", "virtual", "--json")
    assert [row["name"] for row in json.loads(added)["models"][6:]] == [
        "Fall Detection",
        "Yes or No",
    ]
    assert "Falls counted: 1\n" in run(*lab)
