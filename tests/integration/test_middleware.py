"""Imported models that call Infineon's ML middleware, on the virtual board."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import packager
from firmware_stubs import STUBS
from packager.boards.virtual import board
from packager.engine.feed import IMU_FEED_TO_SENSORS
from packager.native import toolchain
from packager.outputs.npu.vela import run_vela
from tests.support.cli import MODELS
from tests.support.exports import HARD_FLOAT, LOOKALIKES, ready_model, studio_export
from tests.support.oracles import tflm

NETWORK = MODELS / "imu_cnn_int8.tflite"
INPUT_SCALE = 0.02937953732907772  # Its zero point is 0. The scores' are 1/256 and -128.
FRAME = np.array([0.3, -0.5, 0.8, 1.0, -2.0, 0.5])
ON_THE_BOARD = {"port": "virtual", "data": "still.csv", "name": "wave", "sensor": "imu"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.tile(FRAME * IMU_FEED_TO_SENSORS, (200, 1))
    np.savetxt("still.csv", rows, "%.5f", ",", header="ax,ay,az,gx,gy,gz", comments="")


def export_of(network):
    source = studio_export(Path("export"))
    text = (LOOKALIKES / "middleware_model.c").read_text()
    source.write_text(text.replace("NETWORK", ",".join(map(str, network))))
    return source


def archive_of(source):
    flags = [*HARD_FLOAT, f"-I{STUBS}/lib/ml_middleware", "-DCOMPONENT_ML_TFLM"]
    subprocess.run(["arm-none-eabi-gcc", *flags, "-c", source, "-o", "model.o"], check=True)
    subprocess.run(["arm-none-eabi-ar", "rcs", "wave_lib.a", "model.o"], check=True)
    return "wave_lib.a"


def assert_scores_are_the_networks(model):
    window = np.tile(np.trunc(FRAME / INPUT_SCALE), (1, 100, 1)).astype(np.int8)
    ((quantised,),) = tflm(NETWORK.read_bytes(), [[window]])
    added = packager.add_model(model, labels="unlabelled,wave,knock", **ON_THE_BOARD)
    assert added.result["scores"] == pytest.approx((quantised[0] + 128.0) / 256, abs=0.01)


@pytest.mark.qemu
@pytest.mark.parametrize("compiler", [toolchain.arm_gcc, toolchain.zig])
def test_a_studio_export_runs_on_qemu(monkeypatch, compiler):
    monkeypatch.setattr(board, "find_compiler", compiler)
    assert_scores_are_the_networks(export_of(NETWORK.read_bytes()))


def test_a_studio_export_runs_without_qemu(monkeypatch):
    monkeypatch.setattr(board, "default_cpu", lambda: "host")
    assert_scores_are_the_networks(export_of(NETWORK.read_bytes()))


@pytest.mark.qemu
def test_a_ready_model_runs_on_qemu():
    assert_scores_are_the_networks(archive_of(export_of(NETWORK.read_bytes())))


@pytest.mark.arm_gcc
def test_a_ready_model_says_that_it_needs_qemu(monkeypatch):
    monkeypatch.setattr(board, "default_cpu", lambda: "host")
    with pytest.raises(packager.PackError, match="Arm code, which needs QEMU"):
        packager.add_model(ready_model(Path("cough_lib.a")), port="virtual")


def test_a_network_that_cannot_run_here_says_why():
    with pytest.raises(packager.PackError, match="compiled for the Ethos-U55"):
        packager.add_model(export_of(run_vela(NETWORK).flatbuffer), **ON_THE_BOARD)
    with pytest.raises(packager.PackError, match="LiteRT cannot load its network"):
        packager.add_model(export_of(b"no model"), **ON_THE_BOARD)
