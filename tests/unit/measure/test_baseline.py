import hashlib
import json

import pytest

from packager import InputError
from packager.commands.measure.baseline import Baseline, read_baseline, write_baseline
from packager.commands.measure.benchmark import PEER_FILE, Benchmark, Result, benchmark
from tests.support.cli import MODELS

BASELINE = Baseline("GCC 12.2", {"m": {"cycles": 10_000}})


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


def test_a_folder_with_no_models_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no \.tflite"):
        benchmark([tmp_path])


def test_the_peer_was_measured_on_these_very_files():
    records = json.loads(PEER_FILE.read_bytes())["models"]
    ours = {sha: row["file"] for sha, row in records.items() if row["source"] == "tests/models"}
    assert [hashlib.sha256((MODELS / f).read_bytes()).hexdigest() for f in ours.values()] == [*ours]
