import hashlib
import json

import pytest

from packager import InputError
from packager.commands.measure.baseline import Baseline, read_baseline, write_baseline
from packager.commands.measure.benchmark import PEER_FILE, Benchmark, Result, benchmark
from tests.support.cli import MODELS

BASELINE = Baseline(version=1, tools="GCC 12.2", models={"m": {"cycles": 10_000}})


def run(versions="GCC 12.2", name="m", **counts):
    return Benchmark(versions, [Result(name, "", counts)])


@pytest.mark.parametrize(
    ("versions", "cycles", "worse"),
    [
        ("GCC 12.2", 9_000, False),
        ("GCC 12.2", 10_000, False),
        ("GCC 12.2", 10_001, True),
        ("GCC 14.2", 10_500, False),
        ("GCC 14.2", 11_000, True),
    ],
)
def test_only_other_tools_get_some_room(versions, cycles, worse):
    assert bool(BASELINE.regressions(run(versions, cycles=cycles))) == worse


def test_nothing_escapes_by_not_being_measured():
    assert BASELINE.regressions(run()) == ["m has no cycles any more."]
    renamed = BASELINE.regressions(run(name="n", cycles=1))
    assert renamed == ["m was not measured", "n is not in the baseline"]


def test_only_a_baseline_is_read_or_replaced(tmp_path):
    path = tmp_path / "baseline.json"
    for cycles in 1, 10_000:
        write_baseline(path, run(cycles=cycles))
    assert read_baseline(path) == BASELINE
    path.write_text('{"mine": 1}')
    for use in read_baseline, lambda path: write_baseline(path, run()):
        with pytest.raises(InputError):
            use(path)
    assert path.read_text() == '{"mine": 1}'


def test_a_baseline_serves_only_its_own_core(tmp_path):
    write_baseline(path := tmp_path / "baseline.json", run(cycles=1))
    with pytest.raises(InputError, match="is for cortex-m55, not cortex-m4"):
        read_baseline(path, "cortex-m4")
    with pytest.raises(InputError):
        write_baseline(path, Benchmark("GCC", [], "cortex-m4"))


def test_the_means_leave_out_files_of_one_operator():
    records = json.loads(PEER_FILE.read_bytes())["models"]
    sha = {row["file"]: key for key, row in records.items()}
    names = "imu_cnn_int8.tflite", "strided_slice0.tflite", "conv0.tflite"
    results = [Result(name, sha[name], {"cycles": 1000, "flash": 1000}) for name in names]
    assert all(result.ratios for result in results)
    assert {spread.models for spread in Benchmark("", results).summary.values()} == {1}


def test_a_folder_with_no_models_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no \.tflite"):
        benchmark([tmp_path])


def test_the_peer_was_measured_on_these_very_files():
    records = json.loads(PEER_FILE.read_bytes())["models"]
    ours = {sha: row["file"] for sha, row in records.items() if row["source"] == "tests/models"}
    assert [hashlib.sha256((MODELS / f).read_bytes()).hexdigest() for f in ours.values()] == [*ours]
