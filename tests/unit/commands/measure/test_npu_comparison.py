"""Which of the CPU and the NPU `inspect` recommends."""

import numpy as np
import pytest

from packager.base.errors import PackError
from packager.commands.measure import npu_comparison as comparison
from packager.native.build import building
from packager.native.toolchain import find_compiler
from packager.outputs.module import make_module
from tests.support.cli import MODELS
from tests.support.model_builder import GraphBuilder, options

pytest.importorskip("ethosu.vela", reason="needs Vela: pip install ethos-u-vela")


def compare(name, folder=MODELS):
    module = make_module(path := folder / f"{name}.tflite")
    with building(module.files, find_compiler("cortex-m55")) as build:
        return comparison.compare(path, module, build)


@pytest.mark.qemu
def test_the_npu_is_recommended_where_it_saves_a_millisecond(tmp_path):
    graph, shape = GraphBuilder(), [1, 24, 24, 32]
    weights = np.random.default_rng(0).integers(-127, 128, [32, 3, 3, 32])
    inputs = [
        graph.input(shape, "int8", (0.1, 0)),
        graph.constant(weights, "int8", (0.01, 0)),
        None,
    ]
    window = options("Conv2D", strideW=1, strideH=1)
    graph.op("CONV_2D", inputs, graph.output(shape, "int8", (1, 0)), window)
    (tmp_path / "large.tflite").write_bytes(graph.build())
    found = compare("large", tmp_path)
    assert found.recommended == "npu" and found.cpu.milliseconds > found.npu.milliseconds + 1


def test_without_an_emulator_the_cpus_figure_is_called_a_guess(monkeypatch):
    def no_emulator():
        raise PackError("no QEMU")

    monkeypatch.setattr(comparison, "open_meter", no_emulator)
    found = compare("imu_attention_int8")
    assert (found.recommended, found.cpu.method) == ("cpu", "guessed from the MACs")
    assert any(reason.startswith("CONV_2D: ") for reason in found.left_on_cpu)


def test_with_no_estimate_the_reason_is_given(monkeypatch):
    assert "Float32" in compare("imu_cnn_f32").reason
    monkeypatch.setattr(comparison, "has_vela", lambda: False)
    assert "Vela is not installed" in compare("imu_cnn_int8").reason
