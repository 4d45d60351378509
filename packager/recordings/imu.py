"""IMU logs: columns found by name, and converted to the feed's units and rate."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from packager.base.errors import InputError
from packager.engine.contract import Sensor
from packager.engine.feed import (
    ACCEL_AXES,
    ACCEL_UNITS,
    FEEDS,
    GYRO_UNITS,
    IMU_AXES,
    IMU_FEED_SIGNS,
    IMU_LIMITS,
    unit_of_gravity,
)
from packager.recordings.columns import (
    LABEL,
    TIME,
    TIME_UNITS,
    Column,
    known_unit,
    read_heading,
)
from packager.recordings.recording import Recording, recording_in_memory
from packager.recordings.table import Row, Table, find_table, parse_number

FEED_RATE_HZ = FEEDS[Sensor.IMU].rate_hz
RATE_SLACK = 0.12  # A logger that sleeps 20 ms between rows runs this much under 50 Hz.
LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 4, 4000  # A factor of 1000, so one unit of time fits at most.
HEADER_ADVICE = "Start the file with a row of names, such as label,ax,ay,az,gx,gy,gz."


@dataclass(frozen=True)
class Convention:
    """What a log's numbers mean, where its header does not say."""

    accel: str
    gyro: str = "deg/s"
    board_axes: bool = False
    rate_hz: float = FEED_RATE_HZ

    def unit_of(self, axis: str) -> str:
        return self.accel if axis in ACCEL_AXES else self.gyro


@dataclass(frozen=True)
class ImuLog:
    """A log as it was saved."""

    path: Path
    columns: Mapping[str, np.ndarray]  # By axis. Some may be missing.
    units: Mapping[str, str] = field(default_factory=dict)  # By axis, if the header gives them.
    labels: Sequence[str] = ()
    rate_hz: float | None = None

    def gravity(self) -> float | None:
        """The lower quartile of the acceleration is near gravity, even in a lively log."""
        if not all(axis in self.columns for axis in ACCEL_AXES):
            return None
        lengths = np.linalg.norm([self.columns[axis] for axis in ACCEL_AXES], axis=0)
        return float(np.quantile(lengths, 0.25))

    def evident_convention(self) -> Convention:
        """With no model to say: m/s² is what `motion()` logs, and g is what the feed gives."""
        gravity = self.gravity()
        stated = next((self.units[axis] for axis in ACCEL_AXES if axis in self.units), None)
        unit = stated or (unit_of_gravity(gravity) if gravity is not None else None)
        if not unit:
            found = "cannot be measured" if gravity is None else f"reads {gravity:.3g}"
            raise InputError(
                f"The units of {self.path.name} are unknown: gravity {found}, and not 1 or 9.8.",
                "Name them in the header, as in `ax (g)` or `ax (m/s2)`.",
            )
        return Convention(unit, board_axes=unit == "m/s2")

    def recording(self, convention: Convention) -> Recording:
        row_count = len(next(iter(self.columns.values())))
        frames = np.zeros((row_count, len(IMU_AXES)))
        units = {}
        for index, axis in enumerate(IMU_AXES):
            if axis in self.columns:
                units[axis] = self.units.get(axis, convention.unit_of(axis))
                sign = IMU_FEED_SIGNS[index] if convention.board_axes else 1
                frames[:, index] = self.columns[axis] * sign * _units_of(axis)[units[axis]]
        notes = [
            f"{self.path.name} was read as {' and '.join(dict.fromkeys(units.values()))}, "
            f"on the {'board' if convention.board_axes else 'feed'}'s axes."
        ]
        if missing := [axis for axis in IMU_AXES if axis not in self.columns]:
            notes.append(f"It has no {', '.join(missing)}, which read as 0.")
        if beyond := np.count_nonzero(np.abs(frames) > IMU_LIMITS):
            notes.append(f"{beyond} of its values lie beyond the sensor's range, and were clipped.")
        rate = _nominal_rate(self.rate_hz or convention.rate_hz)
        if rate != FEED_RATE_HZ:
            known = "It is" if self.rate_hz else "With no time column, it is taken to be"
            notes.append(f"{known} at {rate:.4g} Hz, and was resampled to {FEED_RATE_HZ} Hz.")
        # The feed reads the sensor's latest sample, and filters nothing.
        picked = np.arange(1e-6, row_count, rate / FEED_RATE_HZ).astype(int)
        frames = np.clip(frames[picked], np.negative(IMU_LIMITS), IMU_LIMITS)
        labels = [self.labels[row] for row in picked] if self.labels else []
        return recording_in_memory(self.path, Sensor.IMU, frames, labels, notes)


def read_imu_table(path: Path) -> ImuLog:
    table = find_table(path, _is_header)
    if not table:
        raise InputError(f"{path.name} has no header that names an IMU's columns.", HEADER_ADVICE)
    found = _find_columns(table)
    rows, unit_row = _take_unit_row(table.rows_under_header())
    units = {
        quantity: column.unit or known_unit("".join(unit_row[index : index + 1]))
        for quantity, (index, column) in found.items()
    }
    axes = [axis for axis in IMU_AXES if axis in found]
    for axis in axes:
        if units[axis] and units[axis] not in _units_of(axis):
            raise InputError(
                f"{path.name} gives {axis} in {units[axis]!r}.",
                f"Convert it to one of {', '.join(_units_of(axis))}.",
            )
    label_column = found[LABEL][0] if LABEL in found else None
    values, labels = table.numbers(rows, [found[axis][0] for axis in axes], label_column)
    return ImuLog(
        path,
        dict(zip(axes, values.T, strict=True)),
        {axis: units[axis] for axis in axes if units[axis]},
        labels,
        _logged_rate(table, found[TIME][0], units[TIME]) if TIME in found else None,
    )


def _units_of(axis: str) -> Mapping[str, float]:
    return ACCEL_UNITS if axis in ACCEL_AXES else GYRO_UNITS


def _is_header(cells: list[str]) -> bool:
    """Two axes, or one and nothing unknown. A title may well mention one."""
    columns = [read_heading(cell) for cell in cells]
    axes = sum(1 for column in columns if column and column.quantity in IMU_AXES)
    is_plain = all(column and column.unit == known_unit(column.unit) for column in columns)
    return axes > 1 or (axes == 1 and is_plain)


def _find_columns(table: Table) -> dict[str, tuple[int, Column]]:
    found: dict[str, tuple[int, Column]] = {}
    for index, heading in enumerate(table.first.cells):
        column = read_heading(heading)
        if column and column.quantity in found and column.quantity != TIME:
            raise InputError(
                f"{table.path.name} has two columns for {column.quantity}: "
                f"{table.first.cells[found[column.quantity][0]]!r} and {heading!r}.",
                "Rename or delete one of them.",
            )
        if column:
            found.setdefault(column.quantity, (index, column))
    return found


def _take_unit_row(rows: Iterator[Row]) -> tuple[Iterator[Row], list[str]]:
    """Some loggers put the units on a row of their own, under the names."""
    first = next(rows, None)
    if first is None:
        return rows, []
    has_units = any(known_unit(cell) or cell == "-" for cell in first.cells)
    if has_units and all(parse_number(cell) is None for cell in first.cells):
        return rows, first.cells
    return chain([first], rows), []


def _logged_rate(table: Table, column: int, unit: str) -> float | None:
    """None if the column is empty, or only counts the rows."""
    times = []
    for row in _take_unit_row(table.rows_under_header())[0]:
        if cell := "".join(row.cells[column : column + 1]):
            time = _parse_clock(cell)
            times.append(table.number(row, column) if time is None else time)
            unit = unit if time is None else "s"
    steps = np.diff(times)
    usual = np.median(steps) if len(steps) else 0
    if usual <= 0 or (usual == 1 and not unit):
        return None
    step = steps[np.abs(steps - usual) <= usual].mean()  # Pauses between takes do not count.
    for seconds in [TIME_UNITS[unit]] if unit in TIME_UNITS else TIME_UNITS.values():
        if LOWEST_RATE_HZ <= 1 / (step * seconds) < HIGHEST_RATE_HZ:
            return float(1 / (step * seconds))
    raise InputError(
        f"The rows of {table.path.name} are {step:g} {unit} apart, which is no IMU's rate.",
        "Correct the unit of its time column, as in `time (ms)`, or delete the column.",
    )


def _parse_clock(cell: str) -> float | None:
    """The seconds since midnight of `12:00:01.020`, with or without a date."""
    clock = re.search(r"(?:(\d\d?):)?(\d\d?):(\d\d(?:[.,]\d+)?)", cell)
    if not clock:
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def _nominal_rate(rate: float) -> float:
    """The nearest whole multiple or fraction of the feed's rate, if one is near."""
    ratio = rate / FEED_RATE_HZ
    nominal = FEED_RATE_HZ * round(ratio) if ratio >= 1 else FEED_RATE_HZ / round(1 / ratio)
    return nominal if abs(rate / nominal - 1) <= RATE_SLACK else rate
