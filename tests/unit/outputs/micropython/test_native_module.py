"""x64 modules on real MicroPython, against TFLite-Micro."""

from dataclasses import replace

import numpy as np
import pytest

from helia_aot.targets.cpus import Cpu
from packager.base.errors import InputError
from packager.outputs.micropython.seal import facts_of
from tests.support import mpy_oracle
from tests.support.any_board import build, needs_x64, run_script
from tests.support.cli import EXAMPLES, MODELS
from tests.support.model_builder import GraphBuilder, options
from tests.support.packs import write_classifier

pytestmark = needs_x64

FALL = EXAMPLES / "fall.tflite"
FRAMES = mpy_oracle.imu_log(EXAMPLES / "fall_sample.csv")
DRAIN = """
def drain(module):
    found = []
    while (scores := module.dequeue()) is not None:
        found.append(list(scores))
    return found
"""


@pytest.fixture(scope="module")
def fall(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fall")
    return folder, build(FALL, folder).blueprint


def write_copier(path, *ports):
    """Each (size, dtype, quant) is an input, and an output that is a copy of it."""
    graph = GraphBuilder()
    for size, dtype, quant in ports:
        source, shape = graph.input([size], dtype, quant), graph.constant([1, size], "int32")
        graph.op("RESHAPE", [source, shape], graph.output([1, size], dtype, quant))
    path.write_bytes(graph.build())
    return path


def test_each_verdict_comes_once_however_the_frames_are_given(fall):
    folder, blueprint = fall
    script = """
import fall
answer = {"title": fall.title, "labels": fall.labels, "due": [], "one by one": []}
for count, frame in enumerate(frames, 1):
    assert fall.enqueue(frame) is None
    fall.predict(array("f", range(600)))  # It must not disturb the stream.
    for scores in drain(fall):
        answer["due"].append(count)
        answer["one by one"].append(scores)
flat = [value for frame in frames for value in frame]
for kind, buffer in ("array", array("f", flat)), ("doubles", array("d", flat)), ("list", flat):
    fall.enqueue(flat[:900])  # Its frames and its verdicts are forgotten.
    fall.reset()
    fall.enqueue(buffer)
    answer[kind] = drain(fall)
"""
    answer = run_script(folder, DRAIN + script, frames=FRAMES.tolist())
    assert blueprint.recipe.reuses
    assert (answer["title"], answer["labels"]) == ("Fall Detection", ["normal", "fall"])
    assert answer["due"] == [*range(100, len(FRAMES) + 1, 10)]
    for kind in "one by one", "array", "doubles", "list":
        np.testing.assert_allclose(answer[kind], mpy_oracle.verdicts(blueprint.recipe, FRAMES))


def test_when_too_many_verdicts_wait_the_newest_are_kept(fall):
    folder, blueprint = fall
    frames = np.vstack([FRAMES, FRAMES[::-1]])
    script = "import fall\nfall.enqueue(array('f', flat))\nanswer = drain(fall)"
    answer = run_script(folder, DRAIN + script, flat=frames.ravel().tolist())
    np.testing.assert_allclose(answer, mpy_oracle.verdicts(blueprint.recipe, frames)[-64:])


def test_wrong_arguments_raise_and_change_nothing(fall):
    script = """
import fall
fall.enqueue([0.5] * 594)
before, answer = bytes(fall.inputs[0]), []
for call, argument in (
    (fall.predict, array("f", range(599))),
    (fall.predict, [0] * 601),
    (fall.predict, bytes(2400)),
    (fall.enqueue, (1, 2, 3, 4, 5)),
    (fall.enqueue, array("f")),
    (fall.predict, None),
    (fall.predict, "x" * 600),
    (fall.predict, [1] * 599 + ["1"]),
    (fall.predict, (x for x in range(600))),
    (fall.enqueue, 1.5),
    (fall.enqueue, bytes(6)),
    (fall.enqueue, [1] * 11 + [None]),
    (fall.enqueue, [[1] * 6] * 6),
):
    try:
        call(argument)
    except Exception as error:
        answer.append([type(error).__name__, str(error)])
assert bytes(fall.inputs[0]) == before and fall.dequeue() is None
fall.enqueue([0.5] * 6)
assert fall.dequeue()
fall.predict(bytes(600))[:] = array("f")
try:
    fall.predict(bytes(600))
except ValueError as error:
    answer.append(["resized", str(error)])
"""
    answer = run_script(fall[0], script)
    assert [kind for kind, _ in answer] == [*["ValueError"] * 5, *["TypeError"] * 8, "resized"]
    assert answer[0][1] == "the input takes 600 values, not 599"


def test_inference_allocates_nothing_and_two_modules_survive_the_collector(fall):
    folder, blueprint = fall
    other = MODELS / "imu_cnn_f32.tflite"
    graph = build(other, folder).blueprint.model.main
    windows = np.random.default_rng(0).normal(0, 1, (2, 600)).astype(np.float32)
    script = """
import gc, micropython, sys
from fall import predict, enqueue, dequeue, run
del sys.modules["fall"]
import imu_cnn_f32 as other
first, second, frame = array("f", windows[0]), windows[1][:size], (0.1, 2, 9.8, 0, 0, 0)
for size in range(16, 6000, 16):  # Whatever was freed is overwritten.
    gc.collect()
    junk = [b"\\xff" * size for _ in range(3)]
def work():
    micropython.heap_lock()
    for _ in range(120):
        enqueue(frame)
        dequeue()
    run()
    mine, theirs = predict(first), other.predict(second)
    micropython.heap_unlock()
    return [list(mine), list(theirs)]
answer = work()
"""
    size = graph.inputs[0].size
    mine, theirs = run_script(folder, script, windows=windows.tolist(), size=size)
    np.testing.assert_allclose(
        [mine], mpy_oracle.predictions(FALL, blueprint.model.main, windows[:1])
    )
    expected = mpy_oracle.predictions(other, graph, windows[1:, :size])
    np.testing.assert_allclose([theirs], expected, atol=1e-5)


def test_importing_again_leaks_nothing(fall):
    script = """
import gc, sys
def used_after_import():
    __import__("fall")
    del sys.modules["fall"]
    gc.collect()
    return gc.mem_alloc()
answer = [used_after_import() for _ in range(20)]
"""
    used = run_script(fall[0], script)
    assert used[-1] - used[0] < 20_000  # The collector may see a stale copy, but not nineteen.


def test_damaged_weights_stop_the_import(fall, tmp_path):
    data = bytearray((fall[0] / "fall.mpy").read_bytes())
    data[facts_of(bytes(data))["weights_at"] + 100] ^= 1
    (tmp_path / "fall.mpy").write_bytes(data)
    script = "try:\n import fall\nexcept ImportError as error:\n answer = str(error)"
    assert run_script(tmp_path, script) == "the model failed its known-answer test"


@pytest.mark.parametrize("has_fpu", [True, False])
def test_floats_are_quantised_exactly_as_tflite_does(tmp_path, monkeypatch, has_fpu):
    monkeypatch.setattr(Cpu.HOST, "core", replace(Cpu.HOST.core, has_fpu=has_fpu))
    quants = [("int8", 0.0173, -20), ("uint8", 1 / 255, 0), ("int8", 4.0, 127), ("int16", 3e-4, 0)]
    steps = np.arange(-300, 300) + 0.5
    rng, inputs = np.random.default_rng(0), []
    for _, scale, _ in quants:
        ties = (steps * np.float32(scale)).astype(np.float32)
        near = [np.nextafter(ties, np.float32(way)) for way in (-np.inf, np.inf)]
        near += [ties + gap * scale for gap in (-0.032, -0.004, -0.001, 0.001, 0.004, 0.032)]
        odd = [0, -0.0, 1e-45, 1e-20, 3e38, -3e38, np.inf, -np.inf, np.nan]
        wide = rng.normal(0, 1, 3000) * np.geomspace(0.01, 1e5, 3000) * scale
        inputs.append(np.concatenate([ties, *near, odd, wide]).astype(np.float32))
    ports = [(len(inputs[0]), dtype, quant) for dtype, *quant in quants]
    graph = build(write_copier(tmp_path / "m.tflite", *ports), tmp_path).blueprint.model.main
    script = """
import m
m.predict(*[array("f", bytes.fromhex(values)) for values in inputs])
answer = [bytes(output).hex() for output in m.outputs]
"""
    answer = run_script(tmp_path, script, inputs=[values.tobytes().hex() for values in inputs])
    for raw, values, tensor in zip(answer, inputs, graph.inputs, strict=True):
        with np.errstate(over="ignore"):
            expected = mpy_oracle.quantised(values, tensor)
        np.testing.assert_array_equal(np.frombuffer(bytes.fromhex(raw), expected.dtype), expected)


def test_every_type_of_tensor_goes_in_and_out(tmp_path):
    graph = GraphBuilder()
    for dtype in "bool", "int32", "int64", "float16", "uint8":
        real = graph.tensor([3], "float32")
        graph.op("CAST", [graph.input([3], dtype)], real)
        graph.op("CAST", [real], graph.output([3], dtype))
    constants = [graph.constant([value], "float32") for value in (2, 5)]
    graph.op("ADD", constants, graph.output([1], "float32"), options("Add"))
    (tmp_path / "m.tflite").write_bytes(graph.build())
    build(tmp_path / "m.tflite", tmp_path)
    script = """
import m, struct
given = [0, 2, -1], array("h", [-7, 0, 300]), [1e10, -2.5, 0], (0.1, 70000, -2), b"\\0\\x80\\xff"
answer = [[min(value, 1e30) for value in result] for result in m.predict(*given)]
m.inputs[1][:] = struct.pack("3i", 4, 5, -6)
m.run()
answer += [struct.unpack("3i", m.outputs[1]), struct.unpack("f", m.outputs[5]), m.labels]
assert not hasattr(m, "enqueue")
"""
    halves = [float(np.float16(0.1)), 1e30, -2]
    predicted = [[0, 1, 1], [-7, 0, 300], [1e10, -3, 0], halves, [0, 128, 255], [7]]
    assert run_script(tmp_path, script) == [*predicted, [4, 5, -6], [7], []]


def test_any_channels_rate_and_classes_and_predict_lines_up_with_the_labels(tmp_path):
    model = write_classifier(tmp_path / "m.tflite", (1, 20, 11), 12, dtype="int8")
    labels = [*"abcdefghij", 'ล้ม "{}" \\', "idle"]
    flags = {"labels": labels, "imu": {"rate_hz": 416}, "hop": 20, "norm": "none"}
    blueprint = build(model, tmp_path, **flags).blueprint
    frames = np.random.default_rng(0).normal(0, 1, (20, 11)).astype(np.float32)
    script = """
import m
m.enqueue(values[:110])
predicted = list(m.predict(values[::-1]))
m.enqueue(values[110:])
answer = m.labels, list(m.dequeue()), predicted
"""
    shown, dequeued, predicted = run_script(tmp_path, script, values=frames.ravel().tolist())
    assert shown == ["idle", *labels[:-1]]
    expected = mpy_oracle.predictions(model, blueprint.model.main, [frames, frames.ravel()[::-1]])
    np.testing.assert_allclose([dequeued, predicted], np.roll(expected, 1, axis=1), atol=1e-5)


def test_sound_comes_as_floats_or_pcm_at_the_training_s_rate(tmp_path):
    librosa = pytest.importorskip("librosa")
    model = write_classifier(tmp_path / "m.tflite", (1, 5, 8), 3)
    mic = {"preset": "librosa", "sr": 8000, "n_fft": 64, "hop_length": 64, "n_mels": 8}
    mic |= {"center": False, "log": "none", "layout": "time-first"}
    blueprint = build(model, tmp_path, labels="idle,a,b", mic=mic, norm="none").blueprint
    pcm = np.random.default_rng(0).integers(-32768, 32767, 320)
    script = """
import m
answer = []
for samples in array("h", pcm), [value / 32768 for value in pcm]:
    m.reset()
    m.enqueue(samples)
    answer.append(list(m.dequeue()))
"""
    bank = librosa.filters.mel(sr=8000, n_fft=64, n_mels=8)
    power = np.abs(np.fft.rfft(pcm.reshape(5, 64) / 32768 * np.hanning(65)[:-1])) ** 2
    expected = mpy_oracle.predictions(model, blueprint.model.main, [power @ bank.T] * 2)
    np.testing.assert_allclose(run_script(tmp_path, script, pcm=pcm.tolist()), expected, atol=1e-5)


def test_a_file_that_we_did_not_write_is_kept(tmp_path):
    model = write_copier(tmp_path / "m.tflite", (1, "float32", None))
    build(model, tmp_path)
    build(model, tmp_path, title="Again")
    (tmp_path / "m.mpy").write_bytes(b"mine")
    with pytest.raises(InputError, match="did not write"):
        build(model, tmp_path)
    assert (tmp_path / "m.mpy").read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("example", "recording"), [("gestures", "gestures_sample.csv"), ("unusual", "fall_sample.csv")]
)
def test_features_and_anomaly_detectors_stream_as_on_the_desktop(example, recording, tmp_path):
    recipe = build(EXAMPLES / f"{example}.tflite", tmp_path, name="m").blueprint.recipe
    frames = mpy_oracle.imu_log(EXAMPLES / recording)
    script = "import m\nm.enqueue(flat)\nanswer = drain(m)"
    answer = run_script(tmp_path, DRAIN + script, flat=frames.ravel().tolist())
    expected = mpy_oracle.verdicts(recipe, frames)
    assert np.ptp(expected[:, 0]) > 0.4
    np.testing.assert_allclose(answer, expected, atol=0.02)
