"""`verify --features` finds a card's `features` from a table that a student's own code made."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from packager.commands.verify.feature_section import match_imu_features
from packager.commands.verify.run import VerifyOptions, verify
from tests.support import student_features as student
from tests.support.packs import draft_of, write_classifier
from tests.support.student_features import AXES, STATISTICS, movement, table_of

LOG = movement(700)
CARD = "labels: [idle, a, b]\nunits: sensors\nnorm: none\n"


@pytest.fixture
def find(tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)

    def find(table, card="", inputs=None, **saving):
        table.to_csv(tmp_path / "table.csv", **({"index": False} | saving))
        model = write_classifier(tmp_path / "m.tflite", (1, inputs or table.shape[1]))
        model.with_suffix(".yaml").write_text(CARD + card)
        return match_imu_features(tmp_path / "table.csv", tmp_path / "log.csv", draft_of(model))

    return find


def by_axis(*statistics, axes=AXES):
    return lambda w: {f"{a}_{s}": STATISTICS[s](w[a]) for a in axes for s in statistics}


def by_statistic(*statistics, axes=AXES):
    return lambda w: [STATISTICS[s](w[a]) for s in statistics for a in axes]


def test_the_courses_six_are_found_and_then_pass(find, tmp_path):
    found = find(table_of(LOG, 50, 25, student.course_six), float_format="%.4f")
    assert found.card == {
        "window": 50,
        "hop": 25,
        "features": [
            {"statistics": ["mean", "std"], "axes": ["az"]},
            {"statistics": ["variance"], "axes": ["az"], "slices": 4},
        ],
    }
    (tmp_path / "m.yaml").write_text(CARD + found.card_text())
    options = VerifyOptions("host", features=tmp_path / "table.csv")
    findings = verify(draft_of(tmp_path / "m.tflite"), tmp_path / "log.csv", options)
    assert (findings.failures, findings.runs, findings.features.matches) == ([], 27, True)


@pytest.mark.parametrize(
    ("statistics", "order"),
    [
        (["mean", "sample_std", "median", "sample_skewness", "sample_kurtosis"], by_axis),
        (["std", "skewness", "kurtosis", "energy", "sign_changes", "range"], by_statistic),
        (["min", "max"], by_axis),
    ],
)
def test_each_librarys_conventions_are_told_apart_in_either_order(find, statistics, order):
    axes = [*AXES, "accel"]
    found = find(table_of(LOG, 37, 11, order(*statistics, axes=axes)))
    group = {"statistics": statistics, "axes": axes, "order": order.__name__.replace("_", "-")}
    assert found.card == {"window": 37, "hop": 11, "features": [group]}


def spectral(w):
    bands = (0.5, 3), (3, 8), (8, 20)
    return [
        *(
            student.band_power(w[a], *band, np.hanning) / 64
            for a in ("ax", "gyro")
            for band in bands
        ),
        *(student.band_density(w["az"], *band) for band in bands),
    ]


@pytest.mark.parametrize(
    "row", [spectral, lambda w: [w.ax.mean() / 9.81, w.gz.corr(w.ax), w.ax[32:].std()]]
)
def test_what_is_found_gives_the_table(find, row):
    table = table_of(LOG, 64, 32, row)
    assert find(table, find(table).card_text()).matches


def test_a_column_that_cannot_be_explained_is_named(find):
    table = table_of(LOG, 50, 25, by_axis("mean", "std", axes=["ax"]))
    table.insert(1, "iqr", table_of(LOG, 50, 25, lambda w: stats.iqr(w.ax))[0])
    found = find(table)
    assert "Not explained, and left out: iqr." in found.detail
    assert not found.matches


def test_a_card_with_the_wrong_convention_is_corrected(find):
    card = "window: 50\nfeatures: {statistics: [mean, std], axes: az}"
    found = find(table_of(LOG, 50, 25, by_axis("mean", "sample_std", axes=["az"])), card)
    assert "az_sample_std is not the std of az" in found.detail
    assert found.card["features"][0]["statistics"] == ["mean", "sample_std"]


def test_a_card_is_checked_even_where_the_search_would_not_reach(find):
    table = table_of(LOG, 64, 32, lambda w: w.ax.to_numpy().reshape(16, 4).std(axis=1))
    assert find(table, "window: 64\nfeatures: {statistics: std, axes: ax, slices: 16}").matches


def test_what_the_recording_cannot_tell_is_said(find):
    found = find(table_of(LOG, 50, 25, by_axis("mean", "zero_crossings", axes=["ax", "ay"])))
    assert "cannot tell zero_crossings from sign_changes" in found.detail


@pytest.mark.parametrize(
    "saving",
    [{"index": True}, {"sep": ";", "decimal": ",", "encoding": "utf-16"}, {"float_format": "%.2f"}],
)
def test_a_table_as_people_save_it_with_windows_that_restart_at_each_label(find, saving):
    parts = [table_of(part, 50, 25, by_axis("mean", "rms")) for part in (LOG[:210], LOG[210:])]
    table = pd.concat(parts).assign(label="walk", y=1)
    group = {"statistics": ["mean", "rms"], "axes": AXES, "order": "by-axis"}
    assert find(table, inputs=12, **saving).card == {"window": 50, "hop": 25, "features": [group]}


@pytest.mark.slow
def test_a_table_of_another_recording_is_not_explained(find):
    found = find(table_of(movement(700, seed=1), 50, 25, student.course_six))
    assert not found.card and "No column" in found.detail
