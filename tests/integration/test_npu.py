"""`--npu` as a user gives it."""

import json
import shutil
from pathlib import Path

import pytest

import packager
from packager.outputs.npu.vela import run_vela
from tests.support.cli import MODELS, bento_pack

pytest.importorskip("ethosu.vela", reason="needs Vela: pip install ethos-u-vela")

ORIGINAL, COMPILED = Path("model_int8.tflite"), Path("output/model_int8_vela.tflite")
LABELS = "--labels=idle,circle,shaking"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "แล็บ 1").joinpath("output").mkdir(parents=True)
    monkeypatch.chdir(folder)
    for suffix in "", ".norm.npz":
        shutil.copyfile(MODELS / f"imu_course_int8.tflite{suffix}", f"{ORIGINAL}{suffix}")
    COMPILED.write_bytes(run_vela(ORIGINAL).flatbuffer)


def test_the_virtual_board_runs_the_cpu_build_and_says_so():
    done = bento_pack("add-model", COMPILED, "--npu", LABELS, "--port=virtual", "--json", cwd=".")
    assert "has no NPU, so it runs the same model's CPU build" in done.stderr
    report = json.loads(done.stdout)
    assert report["models"][-1]["name"] == "Model Int8"
    assert report["result"]["label"] == "idle"


def test_pack_says_what_has_not_been_tried():
    done = bento_pack("pack", ORIGINAL, "--npu", LABELS, "-o", "pack", cwd=".")
    assert "1 job on the Ethos-U55" in done.stdout and "never run on a real kit" in done.stderr
    assert "ethosu_invoke_v3" in Path("pack/model_int8_npu.c").read_text()


def test_compile_and_the_python_api_take_a_vela_file_only_for_the_npu():
    refused = bento_pack("compile", COMPILED, "-o", "c", cwd=".")
    assert refused.returncode == 2 and "Vela" in refused.stderr
    assert (
        bento_pack("compile", COMPILED, "-o", "c", "--prefix=m", "--npu", cwd=".").returncode == 0
    )
    assert "m_npu_weights.c" in Path("c/CMakeLists.txt").read_text()
    assert packager.compile(ORIGINAL, prefix="m", npu=True).files["m_npu.c"] == (
        Path("c/m_npu.c").read_text()
    )
    moved = ORIGINAL.rename("other.tflite")
    card = {"labels": "idle,b,c", "units": "sensors", "norm": f"{ORIGINAL}.norm.npz"}
    assert "other_npu.c" in packager.pack(COMPILED, npu=True, original=moved, **card).files


def test_inspect_shows_both_estimates_and_keeps_a_small_model_on_the_cpu():
    report = json.loads(bento_pack("inspect", COMPILED, "--npu", "--json", cwd=".").stdout)
    assert 0 < report["npu"]["npu"]["cycles"] < report["npu"]["cpu"]["cycles"]
    assert report["npu"]["recommended"] == "cpu"
    assert abs(report["pack"]["weights_section_bytes"] - report["board"]["weights_section"]) < 128
