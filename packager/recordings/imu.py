"""IMU logs: columns found by name, and converted to the feed's units and rate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from packager.base.errors import InputError
from packager.engine.contract import Sensor
from packager.engine.feed import (
    ACCEL_AXES,
    ACCEL_UNITS,
    GYRO_UNITS,
    IMU,
    IMU_AXES,
    IMU_FEED_SIGNS,
    IMU_LIMITS,
    unit_of_gravity,
)
from packager.recordings.clock import NEWEST_FIRST, RATE_SLACK, Clock, TextColumn, find_clock
from packager.recordings.columns import (
    LABEL,
    TIME,
    TIME_UNITS,
    Column,
    known_unit,
    read_heading,
    time_unit,
)
from packager.recordings.recording import Recording, recording_in_memory
from packager.recordings.table import Row, Table, find_table, parse_number

FAST_SLACK = 0.02  # A logger may fall behind its rate, but only its clock's error runs ahead.
HEADER_ADVICE = "Start the file with a row of names, such as label,ax,ay,az,gx,gy,gz."


@dataclass(frozen=True)
class Convention:
    """What a log's numbers mean, where its header does not say."""

    accel: str
    gyro: str = "deg/s"
    board_axes: bool = False
    rate_hz: float = IMU.rate_hz

    def unit_of(self, axis: str) -> str:
        return self.accel if axis in ACCEL_AXES else self.gyro


@dataclass(frozen=True)
class ImuLog:
    """A log as it was saved."""

    path: Path
    columns: Mapping[str, np.ndarray]  # By axis. Some may be missing.
    units: Mapping[str, str] = field(default_factory=dict)  # By axis, if the header gives them.
    labels: Sequence[str] = ()
    clock: Clock | None = None
    notes: Sequence[str] = ()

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
        rate, why = self.rate(convention)
        resampled = f", and resampled to {IMU.rate_hz} Hz" if rate != IMU.rate_hz else ""
        notes += [f"Its rows were taken at {rate:.4g} Hz, since {why}{resampled}.", *self.notes]
        # The feed reads the sensor's latest sample, and filters nothing.
        picked = np.arange(1e-6, row_count, rate / IMU.rate_hz).astype(int)
        frames = np.clip(frames[picked], np.negative(IMU_LIMITS), IMU_LIMITS)
        labels = [self.labels[row] for row in picked] if self.labels else []
        return recording_in_memory(self.path, Sensor.IMU, frames, labels, notes)

    def rate(self, convention: Convention) -> tuple[float, str]:
        """The rate of the rows, and the reason for it."""
        clock = self.clock
        if clock and clock.rate_hz:
            why = f"its column {clock.heading!r} shows {clock.rate_hz:.4g} rows a second"
            return _nominal_rate(clock.rate_hz), why
        lack = f"its column {clock.heading!r} ticks too few times" if clock else "it has no clock"
        return convention.rate_hz, f"{lack} and that is the rate expected"


def read_imu_table(path: Path, lines: Sequence[str]) -> ImuLog:
    table = find_table(path, lines, _is_header)
    if not table:
        raise InputError(f"{path.name} has no header that names an IMU's columns.", HEADER_ADVICE)
    found = _find_columns(table)
    rows, unit_row = _take_unit_row(table.rows_under_header())
    rows, notes = table.without_cut_line(rows)
    units = {
        quantity: column.unit or known_unit(unit_row.cell(index))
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
    taken = [index for index, _ in found.values()]
    others = [index for index in range(len(table.first.cells)) if index not in taken]
    candidates = [_text_column(table, unit_row, rows, index) for index in others]
    clock = find_clock(path.name, candidates, IMU.rate_hz)
    if clock and clock.newest_first:
        values, labels = values[::-1], labels[::-1]
        notes.append(NEWEST_FIRST)
    stated_units = {axis: units[axis] for axis in axes if units[axis]}
    return ImuLog(path, dict(zip(axes, values.T, strict=True)), stated_units, labels, clock, notes)


def _text_column(table: Table, unit_row: Row, rows: Sequence[Row], index: int) -> TextColumn:
    heading = table.first.cells[index]
    unit = time_unit(heading) or known_unit(unit_row.cell(index))
    cells = [row.cell(index) for row in rows]
    return TextColumn(heading, unit if unit in TIME_UNITS else "", cells)


def _units_of(axis: str) -> Mapping[str, float]:
    return ACCEL_UNITS if axis in ACCEL_AXES else GYRO_UNITS


def _is_header(cells: list[str]) -> bool:
    """Two axes, or one and nothing unknown. A title may well mention one."""
    columns = [read_heading(cell) for cell in cells]
    axes = sum(1 for column in columns if column and column.quantity in IMU_AXES)
    is_plain = all(column and column.unit == known_unit(column.unit) for column in columns)
    return axes > 1 or (axes == 1 and is_plain)


def _find_columns(table: Table) -> dict[str, tuple[int, Column]]:
    """The axes and the label, each with its place."""
    found: dict[str, tuple[int, Column]] = {}
    for index, heading in enumerate(table.first.cells):
        column = read_heading(heading)
        if not column or column.quantity == TIME:
            continue
        if column.quantity in found:
            raise InputError(
                f"{table.path.name} has two columns for {column.quantity}: "
                f"{table.first.cells[found[column.quantity][0]]!r} and {heading!r}.",
                "Rename or delete one of them.",
            )
        found[column.quantity] = (index, column)
    return found


def _take_unit_row(rows: list[Row]) -> tuple[list[Row], Row]:
    """Some loggers put the units on a row of their own, under the names."""
    cells = rows[0].cells if rows else []
    has_units = any(known_unit(cell) or cell == "-" for cell in cells)
    if has_units and all(parse_number(cell) is None for cell in cells):
        return rows[1:], rows[0]
    return rows, Row(0, [])


def _nominal_rate(rate: float) -> float:
    """The nearest whole multiple or fraction of the feed's rate, if one is near."""
    ratio = rate / IMU.rate_hz
    nominal = IMU.rate_hz * round(ratio) if ratio >= 1 else IMU.rate_hz / round(1 / ratio)
    return nominal if -RATE_SLACK <= rate / nominal - 1 <= FAST_SLACK else rate
