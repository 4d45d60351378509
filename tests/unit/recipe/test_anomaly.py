"""An autoencoder as a row of `normal, anomaly`."""

from pathlib import Path

import numpy as np
import pytest

from packager.base.errors import InputError
from packager.commands.verify.run import VerifyOptions, verify
from packager.engine.contract import PackOptions
from packager.outputs.pack import make_pack
from packager.outputs.staged.make import prepare
from packager.recipe.resolve import resolve_recipe
from tests.support.oracles import tflm
from tests.support.packs import Person, draft_of, replay, write_classifier
from tests.support.student_features import movement

INT8 = Path(__file__).parents[2] / "models/imu_autoencoder_int8_fio.tflite"
FEED = {"units": "feed", "norm": "none", "hop": 10}
SENSORS = {"units": "sensors", "norm": {"scale": [1, 1, 0.1, 0.03, 0.03, 0.03]}, "hop": 10}
FRAMES = np.random.default_rng(0).normal(0, 1, (90, 6)).astype(np.float32)


def autoencoder(tmp_path, shape=(1, 20, 6), **more):
    return write_classifier(tmp_path / "m.tflite", shape, int(np.prod(shape)), head=None, **more)


def save_log(path, labels=None, rows=1500):
    log = movement(rows)
    log.loc[1000:, ["gx", "gy", "gz"]] *= 4
    (log.assign(label=np.repeat(labels, 500)) if labels else log[:1000]).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("error", "target"),
    [("mse", "host"), pytest.param("mae", "cortex-m55", marks=pytest.mark.qemu)],
)
def test_the_score_is_tflite_micros_error_against_the_threshold(error, target):
    pack = make_pack(draft_of(INT8, FEED | {"anomaly_threshold": 0.9, "anomaly_error": error}))
    ends, scores = replay(pack, FRAMES, target)
    windows = [FRAMES[None, end - 50 : end] for end in ends]
    apart = np.array([y[0] for y in tflm(INT8.read_bytes(), [[w] for w in windows])]) - windows
    errors = np.mean(apart**2 if error == "mse" else np.abs(apart), axis=(1, 2, 3))
    assert (pack.row.labels, ends) == (("normal", "anomaly"), [50, 60, 70, 80, 90])
    np.testing.assert_allclose(scores[:, 1], errors / (errors + 0.9), atol=1e-5)
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_threshold_from_normal_data_finds_what_is_not(tmp_path, dtype):
    card = SENSORS | {"normal_data": str(save_log(tmp_path / "normal.csv"))}
    mixed = save_log(tmp_path / "mixed.csv", ["normal", "normal", "anomaly"])
    model = autoencoder(tmp_path, dtype=dtype, quant=(0.25, 3) if dtype == "int8" else None)
    findings = verify(draft_of(model, card), mixed, VerifyOptions("host", min_accuracy=0.9))
    assert findings.failures == []


def test_only_what_is_labelled_normal_sets_the_threshold_on_any_board(tmp_path):
    def threshold(labels, options=PackOptions()):  # noqa: B008
        card = SENSORS | {"normal_data": str(save_log(tmp_path / "log.csv", labels))}
        return resolve_recipe(draft_of(autoencoder(tmp_path), card), options).detector.threshold

    plain = threshold(None)
    assert threshold(["normal", "normal", "fall"]) == plain == threshold(["", "", "Anomaly"])
    assert threshold(None, PackOptions(own_frames=True)) == plain
    assert threshold(["walk", "run", "fall"]) > 2 * plain


def test_a_person_is_asked_for_normal_data_which_is_saved_as_a_path(tmp_path):
    model, person = autoencoder(tmp_path), Person("none.csv", str(save_log(tmp_path / "calm.csv")))
    first = resolve_recipe(draft_of(model, SENSORS, person))
    assert "normal_data: calm.csv" in model.with_suffix(".yaml").read_text()
    assert resolve_recipe(draft_of(model)).detector.threshold == first.detector.threshold
    flags = {"anomaly_threshold": 2, "anomaly_error": "mse"}
    assert resolve_recipe(draft_of(model, flags)).detector.threshold == 2


def test_an_autoencoder_of_features(tmp_path):
    card = SENSORS | {"window": 50, "features": {"statistics": "std", "axes": "gx gy gz"}}
    card |= {"norm": "none", "normal_data": str(save_log(tmp_path / "normal.csv"))}
    mixed = save_log(tmp_path / "mixed.csv", ["normal", "normal", "anomaly"])
    options = VerifyOptions("host", min_accuracy=0.9)
    assert verify(draft_of(autoencoder(tmp_path, (1, 3)), card), mixed, options).failures == []


def test_refusals(tmp_path):
    model, given = autoencoder(tmp_path), {"anomaly_threshold": 1, "anomaly_error": "mse"}
    short = str(save_log(tmp_path / "short.csv", rows=40))
    for flags, cause in [
        ({}, "autoencoder.*--normal-data"),
        ({"anomaly_threshold": 1}, "--anomaly-error"),
        ({"normal_data": short}, "too few"),
        (given | {"normal_data": short}, "both given"),
        (given | {"labels": "ok,odd,worse"}, "has two"),
        (given | {"negative": "anomaly"}, "has two"),
    ]:
        with pytest.raises(InputError, match=f"(?s){cause}"):
            resolve_recipe(draft_of(model, SENSORS | flags))
    with pytest.raises(InputError, match="cannot be staged"):
        prepare(draft_of(model, SENSORS | given))
    with pytest.raises(InputError, match="no autoencoder"):
        resolve_recipe(draft_of(write_classifier(model), SENSORS | given))
