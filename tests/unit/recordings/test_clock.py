from datetime import datetime, timedelta

import numpy as np
import pytest

from packager.base.errors import InputError
from packager.recordings import read_recording

SECONDS = 10
START = datetime(2026, 3, 14, 23, 59, 55, 370_000)  # In mid-second, and just before midnight.


@pytest.fixture
def read(tmp_path):
    def read(columns, newest_first=False):
        """Each row's gz is its number."""
        rows = [
            ",".join([*map(str, cells), f"0,0,1,{number % 2000}"])
            for number, cells in enumerate(zip(*columns.values(), strict=True))
        ]
        header = ",".join([*columns, "ax,ay,az,gz"])
        path = tmp_path / "log.csv"
        path.write_text("\n".join([header, *(rows[::-1] if newest_first else rows)]), "utf-8")
        recording = read_recording(path)
        return np.concatenate([*recording.blocks()])[:, 5], " ".join(recording.notes)

    return read


def dates(times, form):
    return [format(START + timedelta(seconds=time), form) for time in times]


def floored(times, tick):
    return np.floor((times + 0.37) / tick + 1e-9) * tick


def in_bursts(times, size, spacing):
    place = np.arange(len(times)) % size
    return times[np.arange(len(times)) - place] + place * spacing


def paused(times):
    return times + 7.3 * (times // 4)


STAMPS = {
    "seconds": ("datetime", lambda t: t.round(3)),
    "an unknown heading": ("kello", lambda t: t.round(3)),
    "a Thai heading": ("เวลา", lambda t: (t * 1000).round()),
    "milliseconds, unknown heading": ("m", lambda t: 81_234 + (t * 1000).round()),
    "whole seconds": ("time", lambda t: floored(t, 1)),
    "whole seconds since 1970": ("logged", lambda t: 1_767_000_000 + floored(t, 1)),
    "whole seconds with a date": ("at", lambda t: dates(t, "%Y-%m-%d %H:%M:%S")),
    "a date with a zone": ("when", lambda t: dates(t, "%Y-%m-%dT%H:%M:%S.%f+07:00")),
    "twelve hours": ("Time", lambda t: dates(t, "%d/%m/%Y %I:%M:%S %p")),
    "a spreadsheet's minutes": ("Time", lambda t: [d[:7] for d in dates(t, "%M:%S.%f")]),
    "a spreadsheet's days": ("Timestamp", lambda t: 46_000 + t / 86_400),
    "tenths": ("uhr", lambda t: floored(t, 0.1).round(1)),
    "Windows' tick": ("time", lambda t: floored(t, 0.015625)),
    "bursts of 4": ("time", lambda t: 1_767_000_000 + in_bursts(t, 4, 0.001)),
    "bursts of 64": ("time", lambda t: in_bursts(t, 64, 0.001)),
    "bursts in microseconds": ("rx", lambda t: (in_bursts(t, 4, 1e-4) * 1e6).round()),
    "the first of each packet": ("t", lambda t: [s if n % 5 == 0 else "" for n, s in enumerate(t)]),
    "takes": ("t_ms", lambda t: (paused(t) * 1000).round()),
    "takes in whole seconds": ("time (s)", lambda t: floored(paused(t), 1)),
    "restarts": ("millis", lambda t: (t % 4 * 1000).round()),
}


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("rate", [25, 50, 100])
@pytest.mark.parametrize(("heading", "stamp"), STAMPS.values(), ids=STAMPS)
def test_every_clock_gives_the_clean_files_frames(read, heading, stamp, rate, newest_first):
    times = np.arange(SECONDS * rate) / rate
    rows, notes = read({heading: stamp(times)}, newest_first)
    np.testing.assert_array_equal(rows, np.arange(SECONDS * 50) * rate // 50)
    assert f"taken at {rate} Hz, since its column {heading!r} shows" in notes


ROWS = np.arange(1000)
NO_CLOCKS = {
    "": ROWS * 2,
    "k": ROWS,
    "trial": ROWS // 200,
    "temp": 25 + np.random.default_rng(0).normal(size=1000).round(2),
    "warming": (30 - 5 * np.exp(-ROWS / 200)).round(2),
    "date": ["2026-03-14"] * 1000,
    "note": ["seated"] * 1000,
}


def test_other_columns_are_not_taken_for_a_clock(read):
    rows, notes = read(NO_CLOCKS)
    np.testing.assert_array_equal(rows, ROWS)
    assert "50 Hz, since it has no clock" in notes
    assert len(read({**NO_CLOCKS, "z": ROWS / 100})[0]) == 500


def test_a_logger_that_runs_fast_is_not_rounded_down(read):
    assert len(read({"time": ROWS / 110})[0]) == 455


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"batch": ROWS // 100}, "may be a clock in seconds, or a count"),
        ({"time": ROWS / 100, "millis": ROWS * 20}, "'time' gives 100 Hz, and 'millis' gives 50"),
        ({"time": np.random.default_rng(0).permutation(ROWS) / 50}, "not in the order"),
        ({"time": dates(ROWS / 100, "%m/%d/%Y %H:%M")}, "ticks too few times"),
    ],
)
def test_a_clock_in_doubt_is_refused(read, columns, message):
    with pytest.raises(InputError, match=message):
        read(columns)
