"""The virtual board takes staged models with the kit's checks and codes."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from packager.boards.check import Expected, check_row
from packager.boards.virtual.power import start_engine
from packager.engine.contract import Sensor
from packager.recordings.recording import recording_in_memory
from tests.support.boards import boot
from tests.support.model_builder import GraphBuilder, options

FIELDS = {  # As (offset, format, a good value).
    "magic": (0, "4s", b"BSTG"),
    "version": (4, "I", 2),
    "model_offset": (8, "I", 512),
    "model_bytes": (12, "I", None),
    "model_crc32": (16, "I", None),
    "frame_bytes": (24, "I", 24),
    "window_depth": (28, "I", 3),
    "window_stride": (32, "I", 2),
    "in_elements": (36, "I", 18),
    "sensor": (40, "B", 0),
    "class_count": (41, "B", 2),
    "sample_rate_hz": (44, "I", 50),
    "axis_convention": (48, "B", 1),
    "name": (68, "48s", "ท่า".encode()),
    "label_0": (116, "48s", b"ax"),
    "label_1": (164, "48s", b"ay"),
}


def echo_model(dtype="float32"):
    """Its first two outputs are the oldest frame's ax and ay."""
    graph, quant = GraphBuilder(), (0.01, -28) if dtype == "int8" else None
    inputs = [graph.input([1, 3, 6], dtype, quant), graph.constant([1, 18], "int32")]
    graph.op("RESHAPE", inputs, graph.output([1, 18], dtype, quant), options("Reshape"))
    return graph.build()


def model_with(operator):
    graph = GraphBuilder()
    graph.op(operator, [graph.input([1, 18], "float32")], graph.output([1, 18], "float32"))
    return graph.build()


def container(model=None, **changes):
    model = model or echo_model()
    changes = {"model_bytes": len(model), "model_crc32": zlib.crc32(model), **changes}
    header = bytearray(512)
    for name, (offset, form, value) in FIELDS.items():
        struct.pack_into(f"<{form}", header, offset, changes.get(name, value))
    struct.pack_into("<I", header, 500, zlib.crc32(header[:500]))
    return bytes(header) + model


def load(engine, data):
    engine.call("stage_begin", len(data))
    engine.call("stage_write", data.hex())
    engine.call("stage_load")
    return engine.call("diag")["staged_last_rc"]


@pytest.fixture
def image(level_image):
    return level_image().read_bytes()


def test_each_fault_gets_its_code(image):
    good = container()
    faults = [
        (good[:-1], -1),
        (good[:70] + b"x" + good[71:], -1),
        (good[:-1] + b"x", -1),
        (container(magic=b"BSTX"), -1),
        (container(version=1), -1),
        (container(class_count=9), -1),
        (container(in_elements=17), -1),
        (container(b"no flatbuffer at all"), -1),
        (container(name=b"Level"), -2),
        (container(window_depth=4, in_elements=24), -3),
        (container(model_with("SIGN")), -3),
        (container(sensor=2), -4),
        (container(axis_convention=0), -5),
        (container(axis_convention=2), -5),
        (container(sample_rate_hz=100), -6),
        (container(frame_bytes=36, window_depth=2), -7),
    ]
    with start_engine(image) as engine:
        assert [load(engine, data) for data, _ in faults] == [code for _, code in faults]
        assert engine.call("diag")["staged_rejects"] == len(faults)
        assert engine.call("count") == 7
        assert load(engine, good) == 7


def test_the_registry_fills(image):
    with start_engine(image) as engine:
        codes = [load(engine, container(name=b"%d" % number)) for number in range(25)]
    assert codes == [*range(7, 30), -2, -2]


@pytest.mark.parametrize("int8_only", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_staged_model_gets_sliding_windows_of_the_feed(image, dtype, int8_only):
    ramp = np.arange(9)[:, None] * [0.1, 0.05, 0, 0, 0, 0]
    recording = recording_in_memory(Path("r"), Sensor.IMU, ramp)
    with start_engine(image, recording, int8_only=int8_only) as engine:
        scores = []
        engine.result_listeners.append(lambda result, seconds: scores.append(result["scores"]))
        assert engine.call("select", load(engine, container(echo_model(dtype))))
        for _ in range(8):
            engine.step()
    is_misread = int8_only and dtype == "float32"
    assert scores == ([[0, 0]] * 3 if is_misread else [[0, 0], [0.2, 0.1], [0.4, 0.2]])


@pytest.mark.qemu
def test_staging_from_micropython_on_the_cortex_m55(level_image):
    data = container()
    with boot(level_image("cortex-m55")) as repl:
        repl.call("import edge_ai")
        repl.call(f"edge_ai.stage_begin({len(data)})")
        for start in range(0, len(data), 200):
            repl.call(f"edge_ai.stage_write({data[start : start + 200]!r})")
        repl.call("edge_ai.stage_load()")
        assert repl.call("edge_ai.stage_info()")["sig_rc"] == -1
        assert check_row(repl, Expected("ท่า", ["ax", "ay"]))["index"] == 7
