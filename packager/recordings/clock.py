"""Finds a log's clock by what its columns hold, and the rate of its rows from the whole span."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from packager.base.errors import InputError
from packager.recordings.columns import TIME_UNITS, counts_something, mentions_time
from packager.recordings.table import parse_number, parse_numbers

LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 4, 4000  # A factor of 1000, so one unit of time fits at most.
RATE_SLACK = 0.12  # A logger that sleeps 20 ms between rows runs this much under 50 Hz.
SPREADSHEET_DAY = 86_400.0  # A spreadsheet's date is a number of days.

SHORTEST_PAUSE_SECONDS = 0.5  # A longer gap lies between two takes, and is left out of the span.
LONGEST_BURST_SECONDS = 3.0  # Rows that are stamped on arrival come in bursts at least this often.
BURST_SHARE = 0.2  # And then less than this share of the span lies within the bursts.
LATE_BURST = 2.5  # This many usual gaps between bursts make a pause.
FEWEST_ROWS_A_TAKE = 25  # A unit of time that cuts the log into shorter takes is the wrong unit.

# How many of a column's steps must go one way. The rest are restarts, wraps and midnights.
ONE_WAY_IF_NAMED, ONE_WAY_IF_UNNAMED = 2 / 3, 0.95
FEWEST_UNNAMED_STEPS = 4
UNIX_SECONDS = (1e9, 4e9)  # The years 2001 to 2096.

NEWEST_FIRST = "Its newest row comes first, so it was read from the end."

_TIME_OF_DAY = re.compile(
    r"(?P<date>\d[-/.]\w+[-/.]\d+\D+)?(?P<first>\d\d?):(?P<second>\d\d?)(?::(?P<third>\d\d?))?"
    r"(?:[.,:](?P<fraction>\d+))?"
)


@dataclass(frozen=True)
class TextColumn:
    heading: str
    unit: str  # As the header gives it, or empty.
    cells: Sequence[str]


@dataclass(frozen=True)
class Clock:
    heading: str
    rate_hz: float | None  # None if it ticks too few times to tell.
    newest_first: bool
    longest_tick: int  # The most rows that share one stamp.


class _Evidence(Enum):
    """Why a column is taken for a clock, the strongest first."""

    STATED = auto()  # By its heading, or by dates and times in its cells.
    STEADY = auto()  # It only advances steadily.
    DOUBTFUL = auto()  # It counts up by one now and then, as seconds do, but so do takes.


def find_clock(name: str, columns: Sequence[TextColumn], usual_hz: float) -> Clock | None:
    """`columns` are those of the file `name` that hold neither a reading nor a label."""
    found = [each for column in columns if (each := _as_clock(name, column))]
    timed = [(evidence, clock) for evidence, clock in found if clock.rate_hz]
    for wanted in _Evidence:
        if clocks := [clock for evidence, clock in timed if evidence is wanted]:
            finest = min(clocks, key=lambda clock: clock.longest_tick)
            _check_agreement(name, finest, clocks)
            if wanted is _Evidence.DOUBTFUL and not _are_near(finest.rate_hz, usual_hz):
                raise InputError(
                    f"Column {finest.heading!r} of {name} goes up by 1 every "
                    f"{finest.rate_hz:.4g} rows. It may be a clock in seconds, or a count.",
                    "Head it `time (s)` if it is a clock, and `take` if it is not.",
                )
            return finest
    coarse = next((clock for evidence, clock in found if evidence is _Evidence.STATED), None)
    if coarse and coarse.longest_tick > usual_hz * (1 + RATE_SLACK):
        raise InputError(
            f"Column {coarse.heading!r} of {name} ticks too few times to give the rate: "
            f"{coarse.longest_tick} rows share one stamp.",
            "Log finer stamps. Or delete the column, if the rows are at the model's rate.",
        )
    return coarse


def _check_agreement(name: str, chosen: Clock, clocks: Sequence[Clock]) -> None:
    for other in clocks:
        if not _are_near(other.rate_hz, chosen.rate_hz):
            raise InputError(
                f"The clocks of {name} disagree: {chosen.heading!r} gives {chosen.rate_hz:.4g} Hz, "
                f"and {other.heading!r} gives {other.rate_hz:.4g} Hz.",
                "Delete the column that is wrong.",
            )


def _are_near(rate: float | None, other: float | None) -> bool:
    return bool(rate and other and abs(rate / other - 1) <= RATE_SLACK)


def _as_clock(name: str, column: TextColumn) -> tuple[_Evidence, Clock] | None:
    is_named = bool(column.unit) or mentions_time(column.heading)
    if not is_named and counts_something(column.heading) and ":" not in column.cells[0]:
        return None
    times, unit = _read_times(name, column)
    if len(times) < 2 or not (steps := np.diff(times)).any():
        return None
    unit = unit or _unit_since_1970(times[0])
    is_stated = is_named or bool(unit)
    forwards = np.count_nonzero(steps > 0) / np.count_nonzero(steps)
    newest_first = bool(forwards < 0.5)
    if max(forwards, 1 - forwards) < (ONE_WAY_IF_NAMED if is_stated else ONE_WAY_IF_UNNAMED):
        if is_stated and (unit or column.heading.isalpha()) and len(steps) > FEWEST_ROWS_A_TAKE:
            raise InputError(
                f"The rows of {name} are not in the order of their column {column.heading!r}.",
                "Sort them by time, or delete the column if it is no clock.",
            )
        return None
    if newest_first:
        times, steps = times[::-1], -steps[::-1]
    counts_by_one = np.median(steps[steps > 0]) == 1 and not unit
    if counts_by_one and steps.all():
        return None  # It numbers the rows.
    if not is_stated and not _is_steady(steps):
        return None

    sizes = [TIME_UNITS[unit]] if unit else [*TIME_UNITS.values()]
    rates = [_rate(times * size) for size in sizes + [SPREADSHEET_DAY] * (is_named and not unit)]
    rate = next((r for r in rates if r and LOWEST_RATE_HZ <= r < HIGHEST_RATE_HZ), None)
    if is_stated and not rate and rates[0]:
        raise InputError(
            f"The rows of {name} are {1 / rates[0] / sizes[0]:g} {unit} apart by its column "
            f"{column.heading!r}, which is no sensor's rate.",
            "Correct the column's unit, as in `time (ms)`, or delete the column.",
        )
    ticks = np.flatnonzero(np.r_[True, steps != 0, True])
    clock = Clock(column.heading, rate, newest_first, int(np.diff(ticks).max()))
    if is_stated:
        return _Evidence.STATED, clock
    return _Evidence.DOUBTFUL if counts_by_one else _Evidence.STEADY, clock


def _read_times(name: str, column: TextColumn) -> tuple[np.ndarray, str]:
    """A stamp for each row, and their unit if it is known. No stamps if the cells are words."""
    filled = [index for index, cell in enumerate(column.cells) if cell]
    if not filled:
        return np.empty(0), ""
    cells = [column.cells[index] for index in filled]
    if parse_number(cells[0]) is not None:
        times, unit = parse_numbers(cells), column.unit
    elif _TIME_OF_DAY.search(cells[0]):
        times, unit = np.array([_seconds_of_day(cell) for cell in cells]), "s"
    else:
        times, unit = np.array([np.nan]), ""
    if np.isnan(times).any():
        wrong = cells[np.isnan(times).argmax()]
        if mentions_time(column.heading) and len(set(cells)) > 1 and re.search(r"\d", cells[0]):
            raise InputError(
                f"{name}, column {column.heading!r}: {wrong[:40]!r} is not a number or a time.",
                "Write stamps as 1234.5 or 13:05:07.120, or delete the column.",
            )
        return np.empty(0), ""
    # A logger may stamp only the first row of each packet.
    latest = np.searchsorted(filled, np.arange(filled[0], len(column.cells)), side="right") - 1
    return times[latest], unit


def _seconds_of_day(cell: str) -> float:
    """Reads 13:05:07.120 with or without a date, a spreadsheet's 05:07.1, and a date with 13:05."""
    found = _TIME_OF_DAY.search(cell)
    if not found:
        return np.nan
    date, first, second, third, fraction = found.groups()
    seconds = 60 * int(first) + int(second)
    if third or date:
        seconds = 60 * seconds + int(third or 0)
    return seconds + float(f"0.{fraction or 0}")


def _unit_since_1970(stamp: float) -> str:
    low, high = UNIX_SECONDS
    return next((unit for unit, size in TIME_UNITS.items() if low <= stamp * size < high), "")


def _is_steady(steps: np.ndarray) -> bool:
    """Each quarter of the log advances about as far, unlike a temperature or a count of steps."""
    forwards = steps[steps > 0]
    if len(forwards) < FEWEST_UNNAMED_STEPS:
        return False
    without_pauses = steps.clip(0, np.quantile(forwards, 0.95, method="lower"))
    advances = [quarter.sum() for quarter in np.array_split(without_pauses, 4)]
    return bool(max(advances) <= 2 * min(advances))


def _rate(seconds: np.ndarray) -> float | None:
    """Rows a second over all the takes. None if no take has two ticks, or takes are too short."""
    steps = np.diff(seconds)
    is_pause = (steps < 0) | (steps > _longest_gap(steps))
    pauses = np.count_nonzero(is_pause)
    if is_pause.all() or (pauses > 2 and len(steps) < FEWEST_ROWS_A_TAKE * pauses):
        return None
    # Only the first row of a tick or a burst has a true stamp, so a span runs between two such.
    is_tick = (steps > 0) & (steps >= steps[~is_pause].mean() / 2) & ~is_pause
    rows = span = 0.0
    for take in np.split(np.arange(len(steps)), np.flatnonzero(is_pause)):
        if len(ticks := take[is_tick[take]]):
            first = ticks[0] + (0 if is_tick[take[~is_pause[take]]].all() else 1)
            rows += ticks[-1] + 1 - first
            span += seconds[ticks[-1] + 1] - seconds[first]
    return float(rows / span) if span else None


def _longest_gap(steps: np.ndarray) -> float:
    """The longest step that is still part of a take."""
    forwards = steps[steps > 0]
    long = forwards[forwards > SHORTEST_PAUSE_SECONDS]
    if not len(long):
        return SHORTEST_PAUSE_SECONDS
    usual = float(np.median(long))
    within = forwards.sum() - long.sum()
    in_bursts = usual < LONGEST_BURST_SECONDS and within < BURST_SHARE * usual * len(long)
    return LATE_BURST * usual if in_bursts or len(long) == len(forwards) else SHORTEST_PAUSE_SECONDS
