"""What `verify` says of a model's accuracy, beyond its agreement with the desktop."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from packager.commands.verify import diagnosis, stream
from packager.commands.verify.report import write_report
from packager.commands.verify.run import verify
from tests.integration.test_verify import (
    FALL,
    FALLING,
    KEYWORDS,
    ROWS,
    SPEECH,
    dense_model,
    on_host,
    save_log,
)
from tests.support.cli import bento_pack
from tests.support.packs import draft_of


def test_labels_in_another_order_fail_at_chance_and_the_order_is_named():
    flags = "--cpu", "host", "--labels", "fall,normal", "--negative", "normal"
    done = bento_pack("verify", FALL, "--data", FALLING, *flags)
    assert done.returncode == 1 and "no better than chance" in done.stderr
    assert "order --labels normal,fall, the balanced accuracy is 100%" in done.stdout
    assert done.stdout.splitlines()[-1] == "Failed. Agreement 100.0%; accuracy 0.0%."


def test_always_giving_the_common_label_is_chance_however_accurate(tmp_path):
    model = dense_model(tmp_path, (10, 6), "units: sensors")
    np.savez(tmp_path / "x.npz", x=np.zeros((20, 10, 6)), y=[0] * 19 + [1])
    findings = on_host(model, tmp_path / "x.npz", min_accuracy=0.9)
    assert findings.accuracy == 0.95 and "no better than chance" in findings.failures[0]
    findings.min_accuracy = 0
    assert findings.last_line().startswith("Passed")
    assert "the output never changed" in findings.lines()["Agreement"]


def test_a_state_that_drifts_only_after_the_examined_runs_fails():
    litert = SimpleNamespace(keep_state=True)
    found = diagnosis.Diagnosis(None, litert, None, list, list, "the outputs")
    for number in range(diagnosis.FIRST_RUNS + 1):
        found.consider(diagnosis.Run(0.5 * (number == diagnosis.FIRST_RUNS), number, [], []))
    assert not found.first_difference().is_rounding


def test_a_hop_that_skips_the_data_cannot_pass_min_accuracy():
    findings = on_host(FALL, FALLING, {"hop": 5000}, min_accuracy=0.9)
    assert (findings.runs, findings.accuracy) == (1, 1)
    assert "some of the data was never scored" in findings.failures[0]


@pytest.mark.parametrize("axes", ["az,ay,ax,gz,gy,gx", "ay,-az,ax,gy,-gz,gx"])
def test_the_axes_that_it_names_mend_the_accuracy(axes):
    (mending,) = [m for m in on_host(FALL, FALLING, {"axes": axes}).mendings if "--axes" in m]
    mended = on_host(FALL, FALLING, {"axes": mending.split("--axes=")[1].split(", ")[0]})
    assert mended.accuracy == 1 and not mended.mendings


def test_a_folder_of_clips_is_scored_clip_by_clip_and_heard_as_events(tmp_path):
    sound, rate = soundfile.read(SPEECH)
    for line in SPEECH.with_suffix(".txt").read_text().splitlines():
        start, stop, label = line.split()
        middle = int((float(start) + float(stop)) / 2 * rate)
        (tmp_path / label).mkdir()
        for name in "a.wav", "b.flac":
            soundfile.write(tmp_path / label / name, sound[middle - 8000 : middle + 8000], rate)
    findings = on_host(KEYWORDS, tmp_path)
    assert (findings.confusion.right, findings.accuracy) == (4, 1)
    assert (findings.events.best.found, findings.events.best.errors) == (4, 0)
    write_report(findings, page := tmp_path / "report.html")
    assert findings.events.best.rule.as_script() in page.read_text(encoding="utf-8")
    assert page.read_text(encoding="utf-8").count("<circle") > 1


def test_no_window_is_scored_across_two_files(tmp_path):
    logs = save_log(tmp_path / "a.csv", ROWS[:125]), save_log(tmp_path / "b.csv", ROWS[100:220])
    flags = "--cpu", "host", "--true-label", "normal", "--json"
    report = json.loads(bento_pack("verify", FALL, "--data", *logs, *flags).stdout)
    assert report["confusion"]["normal"] == [3 + 3, 0]
    assert report["events"]["false_alarms"] == 0


@pytest.mark.qemu
def test_a_long_recording_is_emulated_only_at_its_start(monkeypatch):
    monkeypatch.setattr(stream, "MOST_EMULATED_SECONDS", 5)
    monkeypatch.setattr(stream, "EMULATED_START_SECONDS", 2)
    findings = verify(draft_of(FALL), FALLING)
    assert (findings.runs, findings.emulated_runs, findings.accuracy) == (41, 11, 1)
    assert "the first 11 on QEMU's cortex-m55" in findings.lines()["Ran"]


@pytest.mark.qemu
def test_a_model_with_more_ram_than_the_kit_s_dtcm_is_verified(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((2, 70_000), np.float32))
    findings = verify(draft_of(dense_model(tmp_path, (70_000,))), tmp_path / "x.npy")
    assert (findings.cpu, findings.runs, findings.failures) == ("cortex-m55", 2, [])


@pytest.mark.parametrize(
    ("arguments", "words", "status"),
    [
        (["verify", FALL, "--data", "absent.csv"], "There is no file", 2),
        (["pack", FALL], "Missing option", 2),
        (["compile", FALLING, "-o", "out"], "not a .tflite", 2),
    ],
)
def test_with_json_every_failure_prints_json(arguments, words, status):
    done = bento_pack(*arguments, "--json")
    report = json.loads(done.stdout)
    assert (report["passed"], report["exit_status"], done.returncode) == (False, status, status)
    assert words in report["error"]
