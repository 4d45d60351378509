"""`add-model`, `remove` and `demo` as a user runs them, and the Python API beside them."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import soundfile

import packager
from packager.boards import kit
from packager.commands.demo import copy_examples
from packager.sdk.tree import CM55, MAIN, Tree
from tests.support.boards import MODUSTOOLBOX
from tests.support.exports import studio_export
from tests.support.fake_kits import Bench
from tests.support.trees import make_build, new_tree, remove, snapshot, text_of

PROJECT = Path(__file__).parents[2]
BENTO_PACK = [sys.executable, "-m", "packager"]
VIRTUAL = ("--port", "virtual")  # Whatever is plugged in.


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    copy_examples(folder := tmp_path / "แล็บ 1")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PYTHONPATH", str(PROJECT))
    return folder


def run(*arguments, status=0):
    command = [*BENTO_PACK, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def titles():
    return [model["name"] for model in json.loads(run("list", *VIRTUAL, "--json"))]


def test_the_registry_goes_from_six_rows_to_seven_and_back():
    report = json.loads(run("add-model", "fall.tflite", *VIRTUAL, "--json"))
    assert [model["name"] for model in report["models"][6:]] == ["Fall Detection"]
    assert (report["result"]["index"], report["result"]["label"]) == (6, "normal")
    assert report["known_answer_test"] and report["version_confirmed"]
    assert "has 6 rows" in run("remove", "Fall Detection", *VIRTUAL)
    assert len(titles()) == 6


def test_the_main_job_needs_neither_litert_nor_soxr(monkeypatch, tmp_path):
    """An Intel Mac and Windows on Arm have no build of them."""
    hide = "import sys; sys.modules.update(ai_edge_litert=None, soxr=None)"
    (tmp_path / "sitecustomize.py").write_text(hide)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert "Verdict from" in run("add-model", "fall.tflite", "--data", "fall_sample.csv", *VIRTUAL)
    assert "pip install ai-edge-litert" in run("stage", "fall.tflite", "-o", "f.bstg", status=1)
    soundfile.write("fast.wav", [0.0] * 99, 44_100)
    assert "pip install soxr" in run("sim", "--replay", "fast.wav", "--once", status=1)


def test_two_commands_at_once_both_land():
    def add(name):
        run("add-model", studio_export(Path(name)), "--name", name, *VIRTUAL)

    with ThreadPoolExecutor() as pool:
        [*pool.map(add, ["one", "two"])]
    assert sorted(titles()[6:]) == ["One", "Two"]


def test_a_model_that_does_not_build_is_taken_out_again():
    needs_dsp = studio_export(Path("audio"), {"cy_retarget_io.h": "arm_math.h"})
    assert "CMSIS-DSP" in run("add-model", needs_dsp, *VIRTUAL, status=1)
    assert "bento-pack" not in text_of(Tree(Path(".bento/firmware")), MAIN)


def test_a_failed_build_is_reported_even_if_the_user_edited_the_tree_meanwhile(tmp_path):
    tree = new_tree(tmp_path)
    edit_and_fail = f"echo '/* mine */' >> {MAIN}; echo 'error: no luck'; false"
    (tree.root / "Makefile").write_text(f".PHONY: build\nbuild:\n\t@{edit_and_fail}\n")
    with pytest.raises(packager.PackError, match=r"(?s)no luck.*The install stays"):
        packager.add_model(studio_export(Path("wave")), sdk=tree.root, flash=False)
    assert text_of(tree, MAIN).endswith("/* mine */\n")


def test_dry_runs_and_refusals_write_nothing(folder):
    before = snapshot(Tree(folder))
    assert "+    (void)fall_register();" in run("add-model", "fall.tflite", *VIRTUAL, "--dry-run")
    assert "does not fit" in run("add-model", "fall.tflite", *VIRTUAL, "--slot=cough", status=2)
    assert "installed nothing" in run("remove", "fall", *VIRTUAL, status=2)
    assert snapshot(Tree(folder)) == before


def test_a_guess_reaches_the_virtual_board_and_never_an_sdk(tmp_path):
    shutil.copy("fall.tflite", "bare.tflite")
    tree = new_tree(tmp_path)
    original = snapshot(tree)
    assert "--labels" in run("add-model", "bare.tflite", "--sdk", tree.root, "--no-build", status=2)
    assert snapshot(tree) == original
    assert "ASSUMED" in run("add-model", "bare.tflite", *VIRTUAL, "--no-build")
    assert not Path("bare.yaml").exists()
    onto_a_kit = ("--sdk", ".bento/firmware", "--port", "a-kit", "--yes")
    assert "cannot go on a kit" in run("flash", *onto_a_kit, status=2)


def test_two_names_that_make_one_prefix_are_refused(tmp_path):
    where = {"sdk": new_tree(tmp_path).root, "build": False, "yes": True}
    for _ in range(2):
        assert packager.add_model("fall.tflite", name="fall-2", **where).name == "fall_2"
    with pytest.raises(packager.InputError, match=r"'fall-2'.*'fall 2'.*prefix, AIM_FALL_2_"):
        packager.add_model("fall.tflite", name="fall 2", **where)


def test_a_cards_c_code_needs_consent_on_the_virtual_board():
    Path("copy.c").write_text(
        "void copy(const float *in, float *out) { for (int i = 0; i < 6; i++) out[i] = in[i]; }"
    )
    shutil.copy("fall.tflite", "own.tflite")
    Path("own.yaml").write_text(
        "labels: normal, fall\nsensor: imu\n"
        "custom: {source: copy.c, function: copy, frames: 1, step: 1, features: 6}\n"
    )
    with pytest.raises(packager.InputError, match="--allow-user-code"):
        packager.add_model("own.tflite", port="virtual")
    assert packager.add_model("own.tflite", port="virtual", allow_user_code=True).result


def test_a_recording_that_contradicts_the_units_stops_the_install():
    wrong = ("--units", "feed", "--data", "fall_sample.csv")
    assert "gravity" in run("add-model", "fall.tflite", *VIRTUAL, *wrong, status=1).lower()
    assert not Path(".bento").exists()


def test_the_sdk_is_found_from_the_working_folder(tmp_path, folder, monkeypatch):
    tree = new_tree(tmp_path)
    original = snapshot(tree)
    monkeypatch.chdir(tree.root / CM55)
    assert "(route register)" in run("add-model", folder / "fall.tflite", "--no-build")
    assert "-    (void)fall_register();" in run("remove", "fall", "--dry-run")
    assert "bento-pack flash" in run("remove", "fall")
    assert snapshot(tree) == original


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_build_leaves_a_whole_install_and_no_lock(
    tmp_path, monkeypatch, interruption
):
    monkeypatch.setenv("CY_TOOLS_PATHS", str(MODUSTOOLBOX))
    tree = new_tree(tmp_path)
    (tree.root / "Makefile").write_text(".PHONY: build\nbuild:\n\techo > ../started; sleep 60\n")
    original = snapshot(tree)
    arguments = ["add-model", studio_export(Path("wave")), "--sdk", tree.root, "--no-flash"]
    with subprocess.Popen([*BENTO_PACK, *arguments], stderr=subprocess.PIPE) as command:
        while not (tmp_path / "started").exists():
            assert command.poll() is None, command.stderr.read()
            time.sleep(0.02)
        command.send_signal(interruption)
        assert command.wait() and b"Traceback" not in command.stderr.read()
    assert "model_register();" in text_of(tree, MAIN)
    remove(tree, "model")
    shutil.rmtree(tree.root / "build")
    assert snapshot(tree) == original


def test_demo_keeps_a_file_that_the_user_changed(folder):
    card = folder / "fall.yaml"
    card.write_text(card.read_text().replace("Fall Detection", "My Fall"))
    assert 'Verdict from "My Fall"' in run("demo", ".")


@pytest.mark.qemu
def test_a_kit_is_flashed_only_with_consent(tmp_path, monkeypatch):
    monkeypatch.setattr(kit, "SETTLE_SECONDS", 0)
    with closing(Bench(tmp_path, monkeypatch)) as bench:
        tree = Tree(bench.sdk)
        bench.plug_in("KIT1", make_build(tree))
        original = snapshot(tree)
        with pytest.raises(packager.InputError, match="--yes"):
            packager.add_model("fall.tflite", sdk=bench.sdk)
        assert snapshot(tree) == original
        added = packager.add_model("fall.tflite", sdk=bench.sdk, yes=True)
    assert (len(added.models), added.result["label"]) == (7, "normal")
    assert added.reports[0].version_confirmed


class TestPythonApi:
    def test_compile_and_pack_write_what_the_commands_write(self, capsys):
        run("compile", "fall.tflite", "-o", "command/c", "--prefix", "net")
        run("pack", "fall.tflite", "-o", "command/pack", "--labels", "idle,trip", "--hop", "20")
        assert "net_model.h" in packager.compile("fall.tflite", "api/c", prefix="net").files
        made = packager.pack(Path("fall.tflite"), "api/pack", labels=["idle", "trip"], hop=20)
        assert made.row.labels == ("idle", "trip")
        assert snapshot(Tree(Path("api"))) == snapshot(Tree(Path("command")))
        assert capsys.readouterr() == ("", "")

    def test_the_manuals_example_runs_inside_an_event_loop_as_a_notebooks_cell_does(self, capsys):
        page = (PROJECT / "docs/python-api.md").read_text(encoding="utf-8")
        example = page.split("```python")[1].split("```")[0]

        async def cell():
            exec(example, {})

        asyncio.run(cell())
        assert capsys.readouterr().out.splitlines() == re.findall("  # (.*)", example)

    @pytest.mark.parametrize(
        ("model", "keywords", "words"),
        [
            ("none.tflite", {}, "no file"),
            ("fall.tflite", {"lables": "a,b"}, "did you mean labels"),
            ("fall.tflite", {"cpu": "m55"}, "cortex-m55"),
        ],
    )
    def test_bad_arguments_raise_input_error(self, model, keywords, words):
        with pytest.raises(packager.InputError, match=words):
            packager.pack(model, **keywords)
