"""The card's `features`, in NumPy and in C, against NumPy, SciPy and pandas."""

import numpy as np
import pytest

from packager.base.errors import InputError
from packager.engine.contract import PackOptions
from packager.engine.feed import IMU_FEED_TO_SENSORS
from packager.native.toolchain import find_compiler
from packager.recipe.resolve import resolve_recipe
from tests.support import student_features as student
from tests.support.front_ends import start_strictly
from tests.support.packs import draft_of, write_classifier
from tests.support.student_features import STATISTICS, movement, table_of

CPUS = ["host", pytest.param("cortex-m55", marks=pytest.mark.qemu)]
CARD = {"labels": "idle,a,b", "units": "sensors", "norm": "none", "window": 50, "hop": 25}
COURSE = [
    {"statistics": "mean, std", "axes": "az"},
    {"statistics": "variance", "axes": "az", "slices": 4},
]
SIGNALS, BANDS = ["gy", "az", "accel"], [(0, 3), (3, 8.5), (8.5, 26)]
LOG = movement(200)
FEED = (LOG.to_numpy() / IMU_FEED_TO_SENSORS).astype(np.float32)


def front_end_of(tmp_path, count, options=PackOptions(), **card):  # noqa: B008
    model = write_classifier(tmp_path / "m.tflite", (1, count))
    return resolve_recipe(draft_of(model, CARD | card), options).front_end


def in_c(front_end, frames, cpu="host"):
    with start_strictly(front_end, find_compiler(cpu)) as run:
        return run.run(frames).records


def assert_gives(front_end, expected, cpu="host", frames=FEED):
    expected = np.array(expected, float)
    size = np.abs(expected).max(axis=0) + 1e-9
    found = in_c(front_end, frames, cpu)
    np.testing.assert_allclose(front_end.columns(frames) / size, expected / size, atol=1e-5)
    np.testing.assert_allclose(found / size, expected / size, atol=1e-4)
    assert np.all(np.abs(found - front_end.columns(frames)) <= front_end.rounding(frames))


def everything(window):
    return [
        *(statistic(window[name]) for name in SIGNALS for statistic in STATISTICS.values()),
        *window[SIGNALS].corr().to_numpy()[np.triu_indices(3, 1)],
        *(student.band_power(window[name], *band) for band in BANDS for name in SIGNALS),
        *(student.band_power(window["az"], *band, np.hanning) / 50 for band in BANDS),
        *(student.band_density(window["accel"], *band, "hann") for band in BANDS),
        np.abs(np.fft.rfft(window["gy"])).sum(),
    ]


EVERYTHING = [
    {"statistics": [*STATISTICS], "axes": SIGNALS, "order": "by axis"},
    {"statistics": "correlation", "axes": SIGNALS},
    {"statistics": "band_power", "axes": SIGNALS, "bands": BANDS, "order": "by-statistic"},
    {"statistics": "band_power", "axes": "az", "bands": BANDS, "taper": "hann", "scale": 0.02},
    {
        "statistics": "band_density",
        "axes": "accel",
        "bands": BANDS,
        "taper": "periodic_hann",
        "remove_mean": True,
    },
    {"statistics": "band_magnitude", "axes": "gy", "bands": ["0-26"]},
]


@pytest.mark.parametrize(
    ("window", "cpu"), [(51, "host"), pytest.param(64, "cortex-m55", marks=pytest.mark.qemu)]
)
def test_every_statistic_equals_its_librarys(tmp_path, window, cpu):
    expected = table_of(LOG, window, 25, everything)
    front_end = front_end_of(tmp_path, expected.shape[1], features=EVERYTHING, window=window)
    assert_gives(front_end, expected, cpu)


@pytest.mark.parametrize("cpu", CPUS)
def test_the_courses_six(tmp_path, cpu):
    front_end = front_end_of(tmp_path, 6, features=COURSE)
    assert_gives(front_end, table_of(LOG, 50, 25, student.course_six), cpu)


def test_slices_in_another_order_at_a_lower_rate_and_in_other_units(tmp_path):
    def row(window):
        halves = window[:10], window[10:20]
        return [f(half[name]) for half in halves for name in ("ax", "gz") for f in (min, max)]

    group = {"statistics": "min max", "axes": "ax gz", "slices": 2, "order": "by-slice-then-axis"}
    card = {"window": 21, "hop": 30, "imu": {"rate_hz": 25, "gyro": "rad/s"}}
    in_radians = LOG[1::2] * ([1] * 3 + [np.pi / 180] * 3)
    assert_gives(
        front_end_of(tmp_path, 8, features=group, **card), table_of(in_radians, 21, 30, row)
    )


def test_a_signal_that_never_changes_gives_zeros_and_not_nan(tmp_path):
    groups = [
        {"statistics": "std skewness kurtosis sample_kurtosis mean_crossings", "axes": "az"},
        {"statistics": "correlation", "axes": "ax az"},
    ]
    still = np.tile(np.float32([0.1, 0, 0.99, 0, 0, 0]), (50, 1))
    assert in_c(front_end_of(tmp_path, 6, features=groups), still).tolist() == [[0] * 6]


def test_a_users_own_frames_are_in_the_trainings_units(tmp_path):
    front_end = front_end_of(tmp_path, 6, PackOptions(own_frames=True), features=COURSE)
    expected = table_of(LOG, 50, 25, student.course_six)
    assert_gives(front_end, expected, frames=LOG.to_numpy(np.float32))


@pytest.mark.parametrize(
    ("group", "card", "cause"),
    [
        ({"statistics": "mean std", "axes": "ax ay az"}, {}, "give its `order`"),
        ({"statistics": "mean", "axes": "ax ay"}, {}, "are 2 values.*--features"),
        ({"statistics": "band_power", "axes": "ax", "bands": ["1-2"] * 5000}, {}, "the limit"),
        ({"statistics": "mean", "axes": "mx"}, {}, "the axes are ax"),
        ({"statistics": "average", "axes": "ax"}, {}, "'mean', 'std'"),
        ({"statistics": "mean correlation", "axes": "ax ay"}, {}, "a group of its own"),
        ({"statistics": "band_power", "axes": "ax"}, {}, "needs `bands`"),
        ({"statistics": "mean", "axes": "ax", "taper": "hann"}, {}, "need a band_ statistic"),
        ({"statistics": "band_power", "axes": student.AXES, "bands": ["30-40"]}, {}, "no bin"),
        ({"statistics": "std", "axes": "ax", "slices": 6}, {"window": 20}, "has 3 samples"),
        ({"statistics": "std", "axes": "ax", "slices": 6}, {"window": None}, "--window STEPS"),
        ({"statistics": "std", "axes": "ax", "slices": 6}, {"axes": "ay"}, "leaves out"),
        ({"statistics": "std", "axes": "ax", "slices": 6}, {"sensor": "mic"}, "do nothing"),
    ],
)
def test_refusals(tmp_path, group, card, cause):
    with pytest.raises(InputError, match=f"(?s){cause}"):
        front_end_of(tmp_path, 6, features=group, **card)
