"""Keras files and objects, against Keras itself. It starts slowly, so one process saves all."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import packager
from helia_aot.compiler import load_model
from helia_aot.interpreter import Interpreter
from packager.card.model_file import read_tflite
from tests.support.cli import bento_pack

NOTEBOOK = """
import json, keras, numpy as np, packager
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(8, 12, 6)).astype("float32")
recurrent = [layers.Bidirectional(layers.LSTM(4, return_sequences=True)), layers.GRU(4)]
model = keras.Sequential([keras.Input((12, 6)), *recurrent, layers.Dense(2, "softmax")])
model.save("recurrent.keras")
model.save("recurrent.h5")
np.savez("expected.npz", x=x, y=model(x))
keras.Sequential([keras.Input((3,)), layers.Lambda(lambda v: v * 2)]).save("code.keras")

model = keras.Sequential([keras.Input((12, 6)), layers.Flatten(), layers.Dense(2, "softmax")])
model.compile("adam", "sparse_categorical_crossentropy")
for _ in range(2):  # As when a cell is run again.
    model.fit(x, np.arange(8) % 2, verbose=0)
    added = packager.add_model(model, labels="idle,wave", units="feed", norm="none", port="virtual")
json.dump([added.models, added.result], open("added.json", "w"))
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keras")
    subprocess.run([sys.executable, "-c", NOTEBOOK], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.slow
def test_from_keras_to_a_verdict_by_object_and_by_file(saved, tmp_path, monkeypatch):
    models, result = json.loads((saved / "added.json").read_text())
    assert [model["name"] for model in models[6:]] == ["Model"] and result["index"] == 6

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = np.load(saved / "expected.npz")
    for name in "recurrent.keras", "recurrent.h5":
        interpreter = Interpreter(load_model(read_tflite(saved / name)))
        found = [interpreter.run([window[None]])[0][0] for window in expected["x"]]
        np.testing.assert_allclose(found, expected["y"], atol=1e-5)

    np.save(tmp_path / "x.npy", np.tile(expected["x"], (2, 1, 1)))
    int8 = tmp_path / "int8.tflite"
    choices = ["--data", tmp_path / "x.npy", "-o", int8, "--cpu", "host", "--max-loss", "100"]
    done = bento_pack("quantize", saved / "recurrent.keras", *choices, "--json")
    assert json.loads(done.stdout)["largest_difference"] < 0.05
    assert load_model(int8).main.inputs[0].dtype == "int8"

    command = ["compile", saved / "code.keras", "-o", tmp_path / "c"]
    assert bento_pack(*command, "--allow-user-code").returncode == 0
    refused = bento_pack(*command)
    assert refused.returncode == 2 and "a Lambda layer" in refused.stderr


def keras_zip(path, settings):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata.json", "{}")
        archive.writestr("config.json", json.dumps({"config": {"layers": [settings]}}))
    return path


@pytest.mark.parametrize(
    "settings",
    [
        {"class_name": "Lambda"},
        {"class_name": "function", "module": "os", "config": "getcwd"},
        {"class_name": "function", "module": "keras.utils", "config": "get_file"},
        {"class_name": "StringLookup", "config": {"vocabulary": "notes.txt"}},
    ],
)
def test_a_file_that_would_run_code_or_read_files_needs_consent(tmp_path, settings):
    with pytest.raises(packager.InputError, match="--allow-user-code"):
        packager.compile(keras_zip(tmp_path / "m.keras", settings))


def test_weights_that_lie_in_another_file_need_consent(tmp_path):
    import h5py

    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["weights"] = h5py.ExternalLink("other.h5", "/")
    with pytest.raises(packager.InputError, match="lies in another file"):
        packager.compile(tmp_path / "m.h5")


def test_without_the_extra_the_install_line_is_given(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(packager.PackError, match=r"pip install .*\[keras\]"):
        packager.compile(keras_zip(Path(tmp_path, "m.keras"), {}))
