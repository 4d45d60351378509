import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from helia_aot.emitter import symbols
from packager.base.errors import InputError, PackError
from packager.base.flatbuffer import pack, unpack
from packager.cli import build_app
from packager.commands.demo import examples_folder
from packager.commands.measure.inspection import inspect
from packager.commands.verify.report import write_report
from packager.commands.verify.run import VerifyOptions, verify
from packager.frontends import spectral
from packager.native import litert
from packager.outputs.aim.wrapper import Wrapper
from packager.outputs.pack import make_pack
from packager.outputs.staged import make as staging
from packager.recipe.recorded_units import checked_recording
from packager.recipe.resolve import propose_recipe, resolve_recipe
from packager.recipe.units import WrongUnitsError
from tests.support.front_ends import CPUS
from tests.support.model_builder import GraphBuilder, options
from tests.support.packs import Person, draft_of
from tests.support.two_heads import two_headed_model

FALL, KEYWORDS = (examples_folder() / f"{name}.tflite" for name in ("fall", "keywords"))
FALLING, SPEECH = examples_folder() / "fall_sample.csv", examples_folder() / "keywords_sample.wav"
ROWS = np.loadtxt(FALLING, delimiter=",", skiprows=1, usecols=range(1, 7))
IN_G = ROWS / ([9.80665] * 3 + [1] * 3)


def on_host(model, data, flags=None, **given):
    return verify(draft_of(model, flags), data, VerifyOptions("host", **given))


def save_log(path, rows, header="ax,ay,az,gx,gy,gz"):
    np.savetxt(path, rows, delimiter=",", header=header, comments="")
    return path


def dense_model(path, shape, card="", quant=None):
    """Three classes from one dense layer. With `quant`, its input is int8."""
    graph, size = GraphBuilder(), int(np.prod(shape))
    values = graph.input([1, *shape], "int8" if quant else "float32", quant)
    if quant:
        values = graph.op("DEQUANTIZE", [values], graph.tensor([1, *shape], "float32"))
    weights = graph.constant(np.random.default_rng(0).normal(0, 0.1 / size, (3, size)), "float32")
    logits = graph.tensor([1, 3], "float32")
    graph.op("FULLY_CONNECTED", [values, weights, None], logits, options("FullyConnected"))
    graph.op("SOFTMAX", [logits], graph.output([1, 3], "float32"), options("Softmax", beta=1))
    (path / "model.tflite").write_bytes(graph.build())
    (path / "model.yaml").write_text(f"labels: [idle, a, b]\nnorm: none\n{card}\n")
    return path / "model.tflite"


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    ("model", "data", "windows"), [(FALL, FALLING, 41), (KEYWORDS, SPEECH, 20)]
)
def test_the_examples_agree_with_litert_and_are_right(model, data, windows, cpu):
    findings = verify(draft_of(model), data, VerifyOptions(cpu, min_accuracy=90))
    assert findings.failures == []
    assert findings.same_class == findings.runs == windows
    assert all(findings.confusion.counts[label, label] for label in findings.confusion.labels)


def test_the_command_fails_under_the_least_accuracy():
    arguments = ["--data", str(FALLING), "--true-label", "fall", "--min-accuracy", "0.9", "--json"]
    result = CliRunner().invoke(build_app(), ["verify", str(FALL), "--cpu", "host", *arguments])
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert (report["passed"], report["agreement"]) == (False, 1)
    assert report["accuracy"] == report["confusion"]["fall"][1] / 41 < 0.3


def test_unknown_labels_get_a_matrix_that_shows_their_order_but_no_accuracy():
    findings = on_host(FALL, FALLING, {"labels": "idle,hit"})
    assert findings.accuracy is None
    assert findings.confusion.rows == {"normal": [31, 0], "fall": [0, 10]}


def test_sound_for_an_imu_model_is_the_wrong_data(tmp_path):
    with pytest.raises(InputError, match="not a recording of the model's sensor, imu"):
        on_host(dense_model(tmp_path, (50, 6)), SPEECH)


def test_marking_needs_labels(tmp_path):
    with pytest.raises(InputError, match="needs true labels"):
        on_host(FALL, save_log(tmp_path / "log.csv", ROWS), min_accuracy=0.5)


@pytest.mark.parametrize(
    ("rows", "flags", "witnesses"),
    [
        (IN_G, {}, ["data: gravity is 1 in log.csv, not 9.8"]),
        (IN_G, {"units": "feed"}, ["normalisation"]),
        (ROWS, {"units": "feed"}, ["data: gravity is 9.", "normalisation"]),
        (ROWS, {"norm": "none"}, ["input's quantised range"]),
        (ROWS, {"norm": {"scale": 1000}}, ["input's quantised range"]),
    ],
)
def test_wrong_units_fail_and_say_which(tmp_path, rows, flags, witnesses):
    report = on_host(FALL, save_log(tmp_path / "log.csv", rows), flags).as_json()
    assert not report["passed"]
    found = report["failures"][0].split("\n  - the ")[1:]
    assert all(line.startswith(start) for line, start in zip(found, witnesses, strict=True))


def test_units_in_the_header_are_converted_only_if_the_model_confirms_its_own(tmp_path):
    log = save_log(tmp_path / "log.csv", IN_G, "ax (g),ay (g),az (g),gx,gy,gz")
    converted, plain = (
        checked_recording(path, resolve_recipe(draft_of(FALL))) for path in (log, FALLING)
    )
    np.testing.assert_allclose(next(converted.blocks()), next(plain.blocks()), rtol=1e-6)
    with pytest.raises(PackError, match="says g, not m/s2"):
        checked_recording(
            log, resolve_recipe(draft_of(dense_model(tmp_path, (50, 6), "units: sensors")))
        )


def test_degrees_declared_as_radians_fail(tmp_path):
    model = dense_model(tmp_path, (50, 6), "units: sensors\nimu: {gyro: rad/s}")
    with pytest.raises(PackError, match="deg/s and not rad/s"):
        checked_recording(FALLING, resolve_recipe(draft_of(model)))


def test_radians_declared_as_degrees_show_in_how_gravity_turns(tmp_path):
    recipe = resolve_recipe(draft_of(dense_model(tmp_path, (50, 6), "units: sensors")))
    roll = np.sin(np.arange(500) / 20)
    rows = np.random.default_rng(0).normal(0, 0.02, (500, 6))
    rows[:, 1:4] += np.transpose([9.8 * np.sin(roll), 9.8 * np.cos(roll), 50 * np.gradient(roll)])
    checked_recording(save_log(tmp_path / "log.csv", rows * [1, 1, 1, 57, 57, 57]), recipe)
    with pytest.raises(PackError, match="were rad/s"):
        checked_recording(save_log(tmp_path / "log.csv", rows), recipe)


def test_radians_declared_as_degrees_show_in_the_normalisation():
    norm = {"mean": [0, 0, 6, 0.01, 0, 0], "std": [5, 5, 5, 0.6, 0.6, 0.6]}
    with pytest.raises(PackError, match=r"normalisation: .* rotation .* That is rad/s"):
        checked_recording(FALLING, propose_recipe(draft_of(FALL, {"norm": norm})))


def test_contradicted_units_are_not_saved_with_the_answers(tmp_path):
    model = dense_model(tmp_path, (50, 6))
    card = model.with_suffix(".yaml")
    card.unlink()
    for units in "feed", "sensors":
        assert not card.exists()
        verify(
            draft_of(model, {"units": units}, Person("idle,a,b", "none")),
            FALLING,
            VerifyOptions("host"),
        )
    assert "units: sensors" in card.read_text()


@pytest.mark.parametrize("make", [make_pack, staging.prepare])
def test_a_model_that_contradicts_its_units_is_refused_with_no_recording(tmp_path, make):
    with pytest.raises(WrongUnitsError, match="gravity should be 1"):
        make(draft_of(FALL, {"units": "feed"}))
    model = dense_model(tmp_path, (50, 3), "units: feed\naxes: [ax, ay, az]", quant=(0.3, 0))
    with pytest.raises(WrongUnitsError, match="wider than any accelerometer's in g"):
        make(draft_of(model))


def test_inspect_lists_contradicted_units_as_an_obstacle():
    (obstacle,) = inspect(draft_of(FALL, {"units": "feed"})).obstacles
    assert "gravity should be 1" in obstacle


def test_statistics_in_g_do_not_pass_for_the_courses_units(tmp_path):
    model = dense_model(tmp_path, (50, 6))
    card, person = model.with_suffix(".yaml"), Person("idle,a,b")
    card.unlink()
    np.savez(f"{model}.norm.npz", mean=IN_G.mean(axis=0), std=IN_G.std(axis=0))
    with pytest.raises(WrongUnitsError, match="That is g"):
        make_pack(draft_of(model, person=person))
    assert not card.exists()
    make_pack(draft_of(model, {"units": "feed"}, Person("idle,a,b")))
    assert "units: feed" in card.read_text()


def test_a_log_at_the_trainings_rate_reaches_the_model_row_for_row(tmp_path):
    card = "units: sensors\naxes: [gz, ax]\nimu: {rate_hz: 25}"
    recipe = resolve_recipe(draft_of(dense_model(tmp_path, (20, 2), card)))
    frames = next(checked_recording(FALLING, recipe).blocks())
    np.testing.assert_allclose(recipe.front_end.columns(frames), ROWS[:, [5, 0]], rtol=1e-6)


@pytest.mark.parametrize("tensors", [False, True])
def test_a_faulty_layer_is_named(monkeypatch, tmp_path, tensors):
    model = dense_model(tmp_path, (50, 6), "units: sensors")
    np.save(tmp_path / "inputs.npy", ROWS.reshape(-1, 50, 6))
    write = symbols.c_array_body
    monkeypatch.setattr(symbols, "c_array_body", lambda array: write(array * 50))
    findings = on_host(model, tmp_path / "inputs.npy" if tensors else FALLING)
    assert findings.first_difference.stage.startswith("node 0 ")
    assert findings.failures


@pytest.mark.parametrize("name", ["", "dense;" * 50], ids=["stripped", "long"])
def test_a_layer_that_litert_computes_otherwise_is_named_whatever_it_is_called(
    monkeypatch, tmp_path, name
):
    model = dense_model(tmp_path, (50, 6), "units: sensors")
    flatbuffer = unpack(model.read_bytes())
    for tensor in flatbuffer.subgraphs[0].tensors:
        tensor.name = name
    model.write_bytes(pack(flatbuffer))
    flatbuffer.subgraphs[0].operators[1].builtinOptions.beta = 2
    other = pack(flatbuffer)
    monkeypatch.setattr(litert, "mended", lambda _: other)
    assert on_host(model, FALLING).failures == [
        "The C differs from the desktop at node 1 (SOFTMAX)."
    ]


@pytest.mark.parametrize(
    ("worker", "cause"),
    [
        ("import os; os.kill(os.getpid(), 9)", "crashed"),
        ("import time; time.sleep(60)", "no answer"),
    ],
)
def test_the_end_of_litert_is_not_the_end_of_verify(monkeypatch, tmp_path, worker, cause):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(litert, "WORKER", "worker")
    monkeypatch.setattr(litert, "SILENT_SECONDS", 60 if cause == "crashed" else 0.2)
    (tmp_path / "worker.py").write_text(worker)
    with pytest.raises(PackError, match=f"LiteRT cannot run fall.tflite.*{cause}"):
        on_host(FALL, FALLING)


def test_a_faulty_front_end_is_named(monkeypatch):
    times = spectral._times
    monkeypatch.setattr(spectral, "_times", lambda s, x, m, *b: times(s, x, 1.01 * m, *b))
    findings = on_host(KEYWORDS, SPEECH)
    assert findings.failures == ["The C differs from the desktop at the front end."]


def test_a_fault_outside_the_layers_is_named(monkeypatch):
    right = Wrapper._conversion
    monkeypatch.setattr(Wrapper, "_conversion", lambda w: right(w) | {"bias": right(w)["bias"] + 1})
    assert "quantisation" in on_host(FALL, FALLING).failures[0]


def test_input_tensors_with_labels_and_clipping(tmp_path):
    model = dense_model(tmp_path, (4, 2), quant=(0.1, 0))
    inputs = np.zeros((10, 4, 2), np.float32)
    inputs[5:, 0] = 13
    np.savez(tmp_path / "inputs.npz", x=inputs, y=[0] * 5 + [7] * 5)
    findings = on_host(model, tmp_path / "inputs.npz")
    assert (findings.runs, findings.failures) == (10, [])
    assert findings.clipped == pytest.approx(1 / 8)
    assert findings.accuracy == 0.5  # Equal scores go to class 0, and there is no class 7.


@pytest.mark.parametrize(
    "flags", [{"output": "logit", "scores": "logits"}, {"output": "chance"}, {}]
)
def test_tensors_are_scored_on_the_card_s_output_and_in_its_form(tmp_path, flags):
    model, data = two_headed_model(tmp_path)
    assert on_host(model, data, flags).accuracy == 1


def test_an_array_of_another_shape_is_refused(tmp_path):
    np.save(tmp_path / "inputs.npy", np.zeros((3, 99, 6)))
    with pytest.raises(InputError, match=r"\[3, 99, 6\], and the model takes int8\[1,100,6\]"):
        on_host(FALL, tmp_path / "inputs.npy")


@pytest.mark.parametrize(
    ("shape", "card"),
    [
        ((13, 32), "mic: {preset: librosa, n_fft: 512, n_mels: 40, n_mfcc: 13, ref: max}"),
        ((4000,), "mic: {preset: waveform}\nhop: 5000"),
        ((12, 8, 3), "mic: {preset: deepcraft, mel_bands: 8, deltas: 2}\nhop: 20"),
    ],
    ids=["whole-window decibels", "waveform", "deltas as channels"],
)
def test_other_microphone_packs(tmp_path, shape, card):
    findings = on_host(dense_model(tmp_path, shape, card), SPEECH)
    assert findings.runs > 10
    assert findings.largest_difference < 1e-4
    assert not findings.failures


def test_a_radar_pack(tmp_path):
    np.save(tmp_path / "chirps.npy", np.random.default_rng(0).integers(1900, 2200, (100, 128)))
    model = dense_model(tmp_path, (10, 65), "radar: {range_fft: imaginary}\nhop: 10")
    findings = on_host(model, tmp_path / "chirps.npy")
    assert (findings.runs, findings.failures) == (10, [])


def test_an_audio_model_is_never_guessed_at(tmp_path):
    with pytest.raises(InputError, match="no front end declared"):
        on_host(shutil.copyfile(KEYWORDS, tmp_path / "words.tflite"), SPEECH)


def test_features_name_the_preset_and_then_match_its_card(tmp_path):
    stored = np.load(examples_folder().parent / "tests/unit/frontends/tf_signal.npz")
    clip, features = tmp_path / "clip.wav", tmp_path / "clip.npy"
    soundfile.write(clip, stored["sounds"][0], 16_000)
    np.save(features, stored["defaults"][0])
    found = on_host(dense_model(tmp_path, (29, 20)), clip, features=features)
    assert found.failures
    assert found.features.card["preset"] == "tf.signal"
    model = dense_model(tmp_path, (29, 20), found.features.card_text())
    assert on_host(model, clip, features=features).failures == []


CUSTOM = "sensor: imu\ncustom: {source: %s, function: energy, frames: 50, step: 10, features: 6}"


@pytest.mark.parametrize("cpu", CPUS)
def test_a_users_function_runs_only_when_allowed(tmp_path, cpu):
    manual = (examples_folder().parent / "docs/front-ends.md").read_text(encoding="utf-8")
    (tmp_path / "พลัง งาน.c").write_text(manual.split("```c\n")[1].split("```")[0])
    model = dense_model(tmp_path, (6,), (CUSTOM % "พลัง งาน.c"))
    with pytest.raises(InputError, match="--allow-user-code"):
        verify(draft_of(model), FALLING, VerifyOptions(cpu))
    np.save(
        tmp_path / "mine.npy", [(IN_G[n : n + 50] ** 2).mean(axis=0) for n in range(0, 451, 10)]
    )
    allowed = VerifyOptions(cpu, features=tmp_path / "mine.npy", allow_user_code=True)
    findings = verify(draft_of(model), FALLING, allowed)
    assert (findings.runs, findings.failures) == (46, [])


@pytest.mark.parametrize("source", ["../energy.c", "model.yaml"])
def test_a_card_cannot_name_any_other_file(tmp_path, source):
    (tmp_path / "energy.c").write_text("energy")
    (tmp_path / "student").mkdir()
    with pytest.raises(InputError, match="in the card's folder"):
        resolve_recipe(draft_of(dense_model(tmp_path / "student", (6,), CUSTOM % source)))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_users_text_stays_text(tmp_path):
    label, page = 'ล้ม"><script>&amp;{{7*7}}', tmp_path / "รายงาน 1.html"
    findings = on_host(FALL, FALLING, {"labels": ["normal", label]}, label=label)
    write_report(findings, page)
    write_report(findings, page)
    parsed = Page(page)
    assert label in parsed.text
    assert {"polyline", "img", "table"} <= parsed.tags
    assert "script" not in parsed.tags
    assert all(link.startswith("data:") for link in parsed.links)
    page.write_text("my notes")
    with pytest.raises(InputError, match="did not write"):
        write_report(findings, page)


def test_a_model_from_an_old_converter_still_runs_under_litert(tmp_path):
    graph = GraphBuilder()
    source = graph.input([1, 1, 1, 2], "int8", (1, 0))
    weights = graph.constant([[[[2, 3]]]], "int8", ([1, 1], 0, 3))
    bias = graph.constant([10, 20], "int32", ([1, 1], 0, 3))
    table = options("DepthwiseConv2D", strideW=1, strideH=1, depthMultiplier=1)
    result = graph.output([1, 1, 1, 2], "int8", (1, 0))
    graph.op("DEPTHWISE_CONV_2D", [source, weights, bias], result, table)
    with litert.start_litert(tmp_path / "old.tflite", graph.build(), keep_state=False) as reference:
        [[found]] = reference.run([[np.int8([1, 2])]])
    assert found.ravel().tolist() == [12, 26]
