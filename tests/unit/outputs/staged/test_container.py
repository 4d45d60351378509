"""What `stage` writes, against the firmware's header layout and TFLite-Micro."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tflite

from helia_aot.errors import CompileError
from packager.base.errors import InputError, PackError
from packager.base.flatbuffer import Flatbuffer
from packager.engine.feed import IMU_FEED_TO_SENSORS
from packager.outputs.staged import make, probe
from packager.outputs.staged.make import prepare
from packager.outputs.staged.runtime import objections
from packager.recipe.resolve import resolve_recipe
from tests.support.classifiers import end_in_classifier, write_lstm_classifier
from tests.support.cli import MODELS
from tests.support.model_builder import GraphBuilder
from tests.support.oracles import litert, tflm
from tests.support.packs import draft_of, write_classifier

COURSE, GESTURES = MODELS / "imu_course_int8.tflite", MODELS / "gestures.csv"
PLAIN = {"labels": "idle,b,c", "units": "feed", "norm": "none"}


def staged_scores(container, windows):
    runs = tflm(container.flatbuffer, [[window[None].astype(np.float32)] for window in windows])
    return np.concatenate([scores for (scores,) in runs])


def assert_agrees(path, flags, oracle=tflm):
    """The original starts afresh on each window, and the staged model is never reset."""
    container, recipe = (
        prepare(draft_of(path, flags)).container,
        resolve_recipe(draft_of(path, flags)),
    )
    windows = np.random.default_rng(1).normal(0, 1, (8, container.depth, 6))
    inputs = [recipe.model_input(recipe.front_end.columns(window)) for window in windows]
    outputs = [oracle(path.read_bytes(), [[x]])[0][recipe.scores.output_index] for x in inputs]
    expected = np.array([*map(recipe.scores.apply, outputs)])
    assert np.ptp(expected, axis=0).max() > 0.01
    np.testing.assert_allclose(staged_scores(container, windows), expected, atol=1e-4)
    return container


def test_the_header_byte_for_byte():
    flags = {"labels": "circle,อยู่นิ่ง,shaking", "negative": "อยู่นิ่ง", "title": "ท่า", "hop": 25}
    data = prepare(draft_of(COURSE, flags)).container.encode()
    model = data[512:]
    words = [0x47545342, 2, 512, len(model), zlib.crc32(model), 0, 24, 50, 25, 300]
    assert data[:40] == struct.pack("<10I", *words)
    assert data[40:52] == bytes([0, 3, 500 % 256, 500 // 256, 50, 0, 0, 0, 1, 0, 0, 0])
    texts = ["ท่า", "อยู่นิ่ง", "circle", "shaking", *[""] * 5]
    assert data[68:500] == b"".join(text.encode().ljust(48, b"\0") for text in texts)
    assert data[500:512] == struct.pack("<I8x", zlib.crc32(data[:500]))
    assert data == prepare(draft_of(COURSE, flags)).container.encode()

    root = tflite.Model.GetRootAs(model)
    operators = map(root.Subgraphs(0).Operators, range(3))
    codes = [root.OperatorCodes(operator.OpcodeIndex()).BuiltinCode() for operator in operators]
    assert [*map(tflite.opcode2name, codes)] == ["MUL", "ADD", "QUANTIZE"]
    tables = [root.Buffers(index)._tab for index in range(root.BuffersLength())]
    assert {it.Vector(it.Offset(4)) % 16 for it in tables if it.Offset(4)} == {0}


def test_on_feed_units_the_course_model_gives_what_it_gave_in_training():
    logged = np.loadtxt(GESTURES, delimiter=",", skiprows=1, usecols=range(1, 7))
    windows = np.array([logged[start : start + 50] for start in range(0, 551, 5)])
    norm = np.load(f"{COURSE}.norm.npz")
    port = tflite.Model.GetRootAs(COURSE.read_bytes()).Subgraphs(0).Tensors(0).Quantization()
    stored = np.round((windows - norm["mean"]) / norm["std"] / port.Scale(0)) + port.ZeroPoint(0)
    runs = tflm(COURSE.read_bytes(), [[x[None].clip(-128, 127).astype(np.int8)] for x in stored])
    expected = (np.concatenate([scores for (scores,) in runs]) + 128.0) / 256

    prepared = prepare(draft_of(COURSE, {"labels": "b,c,idle"}), GESTURES)
    found = staged_scores(prepared.container, windows / IMU_FEED_TO_SENSORS)[:, [1, 2, 0]]
    assert {*expected.argmax(axis=1)} == {0, 1, 2}
    assert (found.argmax(axis=1) == expected.argmax(axis=1)).all()
    assert np.abs(found - expected).max() <= 0.01
    assert prepared.agreement.same_verdict == prepared.agreement.windows > 20


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        ({"dtype": "int8"}, {"norm": {"mean": [1, 2, 3, 0, 0, 0], "std": 9}, "units": "sensors"}),
        (
            {"dtype": "int16", "shape": (1, 120)},
            {"norm": {"mean": np.linspace(-1, 1, 120)}, "axes": "ax,ay,az,gx,gy,gz"},
        ),
        ({"dtype": "int8", "shape": (1, 3, 20, 1)}, {"axes": "gz,-ax,ay"}),
        ({"shape": (1, 6, 20)}, {"imu": {"rate_hz": 25, "gyro": "rad/s"}, "hop": 3}),
        ({"head": None}, {"scores": "logits", "labels": "a,b,idle"}),
        ({"head": None, "classes": 1}, {"scores": "logits", "labels": "idle,b"}),
        ({"head": "LOGISTIC", "classes": 1}, {"labels": "a,idle"}),
        ({"head": "LOGISTIC"}, {"labels": "a,b,c", "negative": "none"}),
        ({"head": "LOGISTIC", "classes": 4}, {"labels": "a,idle,c,d", "keep": "d"}),
        ({"classes": 10}, {"labels": "a,b,c,idle,e,f,g,h,i,j", "keep": "j,b"}),
        ({"classes": 2}, {"labels": "a,b", "negative": "none"}),
        ({"also": 5}, {"output": "t3"}),
    ],
    ids=str,
)
def test_the_whole_card_is_folded_into_the_graph(tmp_path, model, flags):
    container = assert_agrees(write_classifier(tmp_path / "m.tflite", **model), PLAIN | flags)
    if "imu" in flags:
        assert (container.depth, container.stride) == (40, 6)


@pytest.mark.parametrize(("dtype", "weights"), [("float32", "float32"), ("int8", "int8")])
def test_an_lstm_starts_each_window_afresh(tmp_path, dtype, weights):
    assert_agrees(
        write_lstm_classifier(tmp_path / "m.tflite", dtype, weights),
        PLAIN | {"norm": {"scale": 0.5}},
    )


def test_a_dilated_convolution_is_padded_with_real_zeros(tmp_path):
    graph, quant = GraphBuilder(), (0.03, 40)
    block, paddings = graph.constant([2], "int32"), graph.constant([[1, 3]], "int32")
    inputs = [graph.input([1, 10, 6], "int8", quant), block, paddings]
    batches = graph.op("SPACE_TO_BATCH_ND", inputs, graph.tensor([2, 7, 6], "int8", quant))
    inputs = [batches, block, graph.constant([[0, 0]], "int32")]
    graph.op("BATCH_TO_SPACE_ND", inputs, graph.output([1, 14, 6], "int8", quant))
    assert_agrees(end_in_classifier(tmp_path / "m.tflite", graph, 84), PLAIN, litert)


def test_an_old_export_with_uint8_input_and_wrong_stored_shapes(tmp_path):
    graph = GraphBuilder()
    source = graph.input([1, 10, 6], "uint8", (0.03, 120))
    signed = graph.op("QUANTIZE", [source], graph.tensor([1, 10, 6], "int8", (0.03, -8)))
    reals = graph.op("DEQUANTIZE", [signed], graph.tensor([1, 10, 6], "float32"))
    graph.op("TANH", [reals], graph.output([1, 10, 6], "float32"))
    sound = end_in_classifier(tmp_path / "sound.tflite", graph, 60)
    graph.graph.tensors[reals].shape = [1, 1, 1]
    for code in graph.model.operatorCodes:
        code.builtinCode = 0
    (old := tmp_path / "old.tflite").write_bytes(graph.build())
    expected, found = assert_agrees(sound, PLAIN), prepare(draft_of(old, PLAIN)).container
    windows = np.random.default_rng(0).normal(0, 1, (3, 10, 6))
    assert (staged_scores(found, windows) == staged_scores(expected, windows)).all()


@pytest.mark.parametrize(
    ("name", "types", "objection"),
    [
        ("REDUCE_MIN", ["float32"] * 2, "it has no REDUCE_MIN"),
        ("EXP", ["int8"] * 2, "its EXP takes float32, and not int8"),
        ("DEQUANTIZE", ["float16", "float32"], "and not float16"),
        ("CONV_2D", ["uint8"] * 3, "and not uint8"),
        ("FULLY_CONNECTED", ["float32", "int8", "float32"], "dynamic-range"),
        ("SELECT_V2", ["bool", *["int32"] * 3], "does not compute in int32"),
        ("SPACE_TO_BATCH_ND", ["int8", "int32", "int32", "int8"], "a value that it never sets"),
        ("CONCATENATION", ["float32"] * 12, "10 tensors at most, and not 11"),
        ("READ_VARIABLE", ["resource", "int8"], "resource variables"),
    ],
)
def test_what_the_runtime_lacks_is_named(name, types, objection):
    graph = GraphBuilder()
    *inputs, output = (graph.tensor([1], dtype) for dtype in types)
    graph.op(name, inputs, output)
    (found,) = objections(Flatbuffer.read(graph.build()))
    assert objection in found


def test_what_the_runtime_would_get_wrong_is_named():
    graph = GraphBuilder()
    weights = graph.constant([[1], [2]], "int8", ([0.1, 0.2], 0))
    graph.op("DEQUANTIZE", [weights], graph.output([2, 1], "float32"))
    sequences = (Path(__file__).parents[3] / "keras_exports/stacked_gru_f32.tflite").read_bytes()
    for content, words in (graph.build(), "one scale"), (sequences, "in a loop"):
        (found,) = objections(Flatbuffer.read(content))
        assert words in found


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        ({"shape": (1, 1300, 6), "classes": 8}, {"labels": "idle,b,c,d,e,f,g,h"}, "too large"),
        ({"dtype": "uint8"}, {}, "cannot run m.tflite:\n.*not uint8"),
        ({}, {"hop": 21}, "--hop 20 or less"),
        ({}, {"title": "x" * 48}, "too long"),
        ({}, {"units": None}, "--units"),
        (
            {"shape": (1, 4, 128)},
            {"sensor": "radar", "units": None, "radar": {"range_fft": "none"}},
            "reads the radar",
        ),
    ],
)
def test_the_host_refuses_what_the_board_would(tmp_path, model, flags, message):
    given = {key: value for key, value in (PLAIN | flags).items() if value is not None}
    with pytest.raises(InputError, match=message):
        prepare(draft_of(write_classifier(tmp_path / "m.tflite", **model), given))


def test_a_truncated_file_is_refused(tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(COURSE.read_bytes()[:6000])
    with pytest.raises(CompileError, match="damaged"):
        prepare(draft_of(path, PLAIN))


def test_a_wrong_rewrite_is_caught(monkeypatch):
    def forget_the_gain(model, recipe, front_end, rewrite=make.rewrite):
        rewrite(model, recipe, front_end)
        model.graph.operators[0].inputs[1] = model.constant(np.ones(6))

    monkeypatch.setattr(make, "rewrite", forget_the_gain)
    with pytest.raises(PackError, match="other scores"):
        prepare(draft_of(COURSE, {"labels": "idle,circle,shaking"}))


def test_the_probe_tells_real_frames_from_int8_read_as_floats():
    container, rng = probe.probe_container(), np.random.default_rng(0)
    still = rng.normal([0, 0, 1, 0, 0, 0], 0.01, (50, container.depth, 6))
    violent = rng.uniform(-1, 1, still.shape) * [8, 8, 8, 2000, 2000, 2000]
    real = np.concatenate([still, violent])
    as_int8 = real.round().clip(-128, 127).astype(np.int8)
    misread = np.tile(as_int8, 4).view(np.float32)
    verdicts = staged_scores(container, [*real, *misread, np.zeros_like(still[0])])
    assert [probe.is_right(row) for row in verdicts] == [True] * 100 + [False] * 101
    assert container.size < 2048
