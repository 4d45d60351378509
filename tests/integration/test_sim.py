"""`sim` with no browser, as a teacher runs it."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from packager.boards.virtual.stand_ins import FOLDER as STAND_INS
from tests.support.cli import EXAMPLES, bento_pack

LAB = ["--run", "fall_screen.py", "--replay", "fall_sample.csv"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("sim") / "แล็บ")
    assert bento_pack("add-model", "fall.tflite", "--port", "virtual", cwd=folder).returncode == 0
    return folder


@pytest.fixture
def sim(folder):
    def run(*arguments, status=0):
        done = bento_pack("sim", *arguments, cwd=folder)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def verdicts(done):
    changes = map(json.loads, done.stdout.splitlines())
    return [(change["seconds"], change["result"]["label"]) for change in changes]


def test_the_example_lab_counts_the_samples_fall_and_the_benchs(sim):
    cues = ["--tap", "Start@1", "--bench", "still@10", "--bench", "fall@13", "--tap", "Exit@15"]
    outcome = json.loads(sim(*LAB, *cues, "--for", "20", "--json").stdout)
    assert (outcome["output"], outcome["error"]) == (["Falls counted: 2"], None)
    assert [w["text"] for w in outcome["widgets"] if w["type"] == "Seg7"] == ["FALL", "2"]
    assert outcome["console"] == ["Fall alarm", "Fall number 1", "Fall number 2"]
    assert [tone["seconds"] for tone in outcome["tones"]] == pytest.approx([6.7, 14.2], abs=0.2)
    assert outcome["leds"] == [0, 0, 100, 0, 0]


def test_a_tap_that_finds_nothing_lists_the_screen(sim):
    done = sim(*LAB, "--tap", "Begin@1", "--for", "5", "--json", status=1)
    assert 'The tap on "Begin" at 1 s found nothing' in json.loads(done.stdout)["error"]
    assert 'Button#1   "Start"' in done.stderr


def test_each_sensor_plays_its_own_recording_and_written_files_are_named(sim, folder):
    soundfile.write(folder / "steady.wav", np.full(16000, 0.25), 16000)
    (folder / "log.py").write_text(
        "import machine, sensors, time\n"
        "time.sleep(9)\n"
        "level = machine.PDM_PCM(0, sck=0, data=0).stats(bytearray(64))[2]\n"
        "open('/log.txt', 'w').write('%d %d' % (level, sensors.bmi270.motion()[2] < 5))\n"
        "time.sleep(3600)\n"
    )
    done = sim("--run", "log.py", *LAB[2:], "--replay", "steady.wav", "--for", "10")
    assert "The script wrote .bento/files/log.txt" in done.stderr
    assert (folder / ".bento/files/log.txt").read_text() == "8192 1"


def test_a_script_that_waits_by_the_computers_clock_gets_real_time(sim, folder):
    script = "import asyncio, time\nasync def wait():\n  await asyncio.sleep(0.3)\n"
    (folder / "waits.py").write_text(script + "asyncio.run(wait())\nprint(time.ticks_ms() >= 300)")
    done = sim("--run", "waits.py", "--for", "100")
    assert done.stdout == "True\n"
    assert "waits.py, line 1: the kit's MicroPython has no asyncio" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("--replay fall_sample.csv --replay fall_sample.csv", "a sensor plays only one"),
        ("--run fall_screen.py --tap Start", "does not say what to do and when"),
        ("--run fall_screen.py --tap Start@5 --for 5", "after the run ends"),
        ("--replay keywords_sample.wav --once --select fall", "takes imu data"),
    ],
)
def test_wrong_input_is_refused(sim, arguments, problem):
    assert problem in sim(*arguments.split(), status=2).stderr


def test_a_recording_that_ends_before_a_verdict_is_refused(sim, folder):
    rows = (folder / "fall_sample.csv").read_text().splitlines()
    (folder / "short.csv").write_text("\n".join(rows[:51]))
    refusal = sim("--replay", "short.csv", "--once", status=2).stderr
    assert "ended after 1 s, before the model's first verdict" in refusal


def test_no_stand_in_is_picked_from_several(sim):
    refusal = sim("--replay", "keywords_sample.wav", "--once", status=1).stderr
    assert "no model of yours for mic data" in refusal and '"Cough Detection"' in refusal


@pytest.mark.slow
@pytest.mark.qemu
def test_a_long_recording_gives_the_same_verdicts_without_qemu(sim, folder):
    heading, *rows = (folder / "fall_sample.csv").read_text().splitlines()
    (folder / "long.csv").write_text("\n".join([heading, *rows * 61]))
    short, long = (sim("--replay", name, "--once", "--json") for name in (LAB[3], "long.csv"))
    assert "in place of QEMU" in long.stderr and "in place of QEMU" not in short.stderr
    assert verdicts(long)[:3] == verdicts(short) == [(2, "normal"), (5.6, "fall"), (7.6, "normal")]
    assert verdicts(long)[-1] == (607.6, "normal")


@pytest.mark.slow
def test_a_model_in_a_slot_replaces_the_stand_in(tmp_path):
    """The cough model is given the siren's row, so a cough shows who answers."""
    for suffix in ".tflite", ".yaml":
        shutil.copy(STAND_INS / f"cough{suffix}", tmp_path)
    slot = ["--labels", "unlabelled,sirens", "--slot", "siren", "--port", "virtual"]
    assert bento_pack("add-model", "cough.tflite", *slot, cwd=tmp_path).returncode == 0
    (tmp_path / "wait.py").write_text("import time\ntime.sleep(3)")
    listen = ["--select", "Siren Detection", "--run", "wait.py", "--bench", "cough@1", "--for", "5"]
    done = bento_pack("sim", *listen, cwd=tmp_path)
    assert "Siren Detection: sirens" in done.stdout and "stand-in" not in done.stderr
