import json
from pathlib import Path

import numpy as np
import pytest

from helia_aot.compiler import Cpu, load_model
from packager.base.errors import InputError, PackError
from packager.commands.quantize.run import QuantizeOptions, quantize
from packager.recipe.int8_gain import int8_hint
from tests.support.cli import MODELS, bento_pack
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert, tflm
from tests.support.packs import draft_of
from tests.support.two_heads import two_headed_model

OUTPUT = Path("int8.tflite")
CARD = {"labels": "idle,tilt", "units": "feed", "norm": "stats.npz"}
WINDOW = 10


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """ax tells the classes apart, and gz is loud noise."""
    monkeypatch.chdir(tmp_path)
    random, tilted = np.random.default_rng(0), np.arange(800) // 100 % 2
    frames = random.normal(0, [0.01, 0.01, 0.01, 1, 1, 300], (800, 6))
    frames[:, 0] += 0.2 * tilted - 0.1
    frames[:, 2] += 1
    rows = (
        f"{['idle', 'tilt'][t]},{','.join(map(str, f))}"
        for t, f in zip(tilted, frames, strict=True)
    )
    Path("log.csv").write_text("\n".join(["label,ax,ay,az,gx,gy,gz", *rows]))
    np.savez("stats.npz", mean=frames.mean(axis=0), std=frames.std(axis=0))


def tilt_model(noise_gain=1.0):
    """Its hidden layer passes on ax, and gz times `noise_gain`, which the last layer ignores."""
    g, hidden = GraphBuilder(), np.zeros((2, WINDOW, 6))
    hidden[0, :, 0], hidden[1, :, 5] = 1, noise_gain
    values = g.input([1, WINDOW, 6], "float32")
    for weights in hidden.reshape(2, -1), [[-3, 0], [3, 0]]:
        operands = [values, g.constant(weights, "float32"), g.constant([0, 0], "float32")]
        values = g.op(
            "FULLY_CONNECTED", operands, g.tensor([1, 2], "float32"), options("FullyConnected")
        )
    g.op("SOFTMAX", [values], g.output([1, 2], "float32"), options("Softmax", beta=1.0))
    Path("tilt.tflite").write_bytes(g.build())
    return Path("tilt.tflite")


def run(model, card=CARD, data="log.csv", **chosen):
    return quantize(draft_of(model, card), Path(data), OUTPUT, QuantizeOptions(Cpu.HOST, **chosen))


@pytest.mark.qemu
def test_the_result_is_int8_throughout_and_its_card_needs_no_other_file():
    model, data, output = (Path(name).resolve() for name in (tilt_model(), "log.csv", OUTPUT))
    Path("tilt.yaml").write_text(json.dumps(CARD))
    done = bento_pack("quantize", model, "--data", data, "-o", output, "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["before"]["accuracy"] == report["after"]["accuracy"] == report["agreement"] == 1
    assert report["after"]["cycles"] > 0 and not report["after"]["is_estimate"]
    assert {str(t.dtype) for n in load_model(OUTPUT).nodes for t in n.outputs} == {"int8"}
    window = np.full((1, WINDOW, 6), 50, np.int8)
    assert tflm(OUTPUT.read_bytes(), [[window]])[0][0].argmax() == 1
    Path("stats.npz").unlink()
    checked = bento_pack("verify", output, "--data", data, "--cpu", "host", "--json")
    assert json.loads(checked.stdout)["accuracy"] == 1


@pytest.mark.parametrize(
    ("noise_gain", "norm", "culprit"),
    [(1, "none", "at the input"), (1000, "stats.npz", "at layer 0, FULLY_CONNECTED")],
)
def test_a_loss_is_traced_to_its_layer_and_nothing_is_written(noise_gain, norm, culprit):
    model, card = tilt_model(noise_gain), CARD | {"norm": norm}
    assert culprit in run(model, card).failure
    assert not [*Path().glob("int8*")]
    assert run(model, card, max_loss=100).written == (OUTPUT, Path("int8.yaml"))


def test_only_its_own_unedited_files_are_replaced():
    for _ in range(2):
        assert run(tilt_model()).written
    with Path("int8.yaml").open("a") as card:
        card.write("hop: 3\n")
    with pytest.raises(InputError, match=r"int8\.yaml exists"):
        run(tilt_model())
    OUTPUT.write_bytes(tilt_model().read_bytes())
    with pytest.raises(InputError, match=r"int8\.tflite exists"):
        run(tilt_model())


@pytest.mark.parametrize("name", ["imu_cnn_f16", "imu_cnn_dynrange"])
def test_narrow_weights_are_taken_and_tensors_need_no_card(name):
    model = MODELS / f"{name}.tflite"
    inputs = np.random.default_rng(0).normal(size=(20, *load_model(model).main.inputs[0].shape))
    np.save("inputs.npy", inputs)
    assert run(model, {}, "inputs.npy", max_loss=100).written == (OUTPUT,)
    graph = load_model(OUTPUT).main
    (source,), (result,) = graph.inputs, graph.outputs
    stored = np.round(inputs / source.scale + source.zero_point).clip(-128, 127).astype(np.int8)
    found = np.array(tflm(OUTPUT.read_bytes(), [[x] for x in stored]), float)
    expected = litert(model.read_bytes(), [[x] for x in inputs.astype(np.float32)])
    assert np.abs((found - result.zero_point) * result.scale - expected).mean() < 0.02


def test_tensors_are_scored_on_the_card_s_output(tmp_path):
    model, data = two_headed_model(tmp_path)
    found = run(model, {"output": "logit", "scores": "logits"}, data)
    assert found.before.accuracy == found.after.accuracy == 1
    assert f"output: {load_model(OUTPUT).main.outputs[1].name}" in found.written[1].read_text()


def test_refusals():
    with pytest.raises(InputError, match="quantised already"):
        run(MODELS / "imu_cnn_int8.tflite")
    with pytest.raises(InputError, match="unroll=True"):
        run(MODELS / "imu_lstm_f32.tflite")
    with pytest.raises(InputError, match="--norm"):
        run(tilt_model(), CARD | {"norm": None})
    with pytest.raises(PackError, match="no better than chance"):
        run(tilt_model(), CARD | {"labels": "tilt,idle"})
    assert not [*Path().glob("int8*")]


def test_the_gain_is_mentioned_only_where_there_is_one():
    hints = {
        name: int8_hint(load_model(MODELS / f"imu_{name}.tflite"), Cpu.CORTEX_M55)
        for name in ("cnn_f32", "cnn_int8", "lstm_f32", "autoencoder_int8_fio")
    }
    assert [name for name, hint in hints.items() if hint] == ["cnn_f32"]
