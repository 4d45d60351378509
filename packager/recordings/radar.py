"""Radar recordings as text: a chirp on each row."""

from collections.abc import Sequence
from pathlib import Path

from packager.base.errors import InputError
from packager.engine.contract import Sensor
from packager.engine.feed import RADAR
from packager.recordings.clock import NEWEST_FIRST, RATE_SLACK, TextColumn, find_clock
from packager.recordings.columns import LABEL, mentions_time, read_heading, time_unit
from packager.recordings.recording import Recording, recording_in_memory
from packager.recordings.table import find_table, parse_number

CHIRP, RATE_HZ = RADAR.width, RADAR.rate_hz
MOST_OTHER_COLUMNS = 2  # A label and a time.


def read_radar_table(path: Path, lines: Sequence[str]) -> Recording | None:
    """None if the file's rows are not as wide as a chirp."""
    table = find_table(path, lines, lambda cells: len(_sample_columns(cells)) == CHIRP)
    if not table:
        return None
    first = table.first.cells
    samples = _sample_columns(first)
    others = [index for index in range(len(first)) if index not in samples]
    times = []
    if has_header := _is_header(first):
        times = [index for index in others if mentions_time(first[index])]
        others = [i for i in others if (c := read_heading(first[i])) and c.quantity == LABEL]
    rows, notes = table.without_cut_line(table.rows_under_header() if has_header else table.rows())
    frames, labels = table.numbers(rows, samples, others[0] if others else None)
    stamps = [TextColumn(first[i], time_unit(first[i]), [r.cell(i) for r in rows]) for i in times]
    clock = find_clock(path.name, stamps, RATE_HZ)
    if clock and clock.rate_hz and abs(clock.rate_hz / RATE_HZ - 1) > RATE_SLACK:
        raise InputError(
            f"{path.name} has {clock.rate_hz:.4g} chirps a second by its column "
            f"{clock.heading!r}, and the radar gives {RATE_HZ}.",
            "Record every chirp. If the stamps are wrong, delete the column.",
        )
    if clock and clock.newest_first:
        frames, labels = frames[::-1], labels[::-1]
        notes.append(NEWEST_FIRST)
    return recording_in_memory(path, Sensor.RADAR, frames, labels, notes)


def _is_header(cells: list[str]) -> bool:
    """Words, or the 0, 1, 2... with which pandas heads columns that have no names."""
    numbers = [number for number in map(parse_number, cells) if number is not None]
    return len(numbers) < CHIRP or numbers == list(range(CHIRP))


def _sample_columns(cells: list[str]) -> list[int]:
    if not CHIRP <= len(cells) <= CHIRP + MOST_OTHER_COLUMNS:
        return []
    if _is_header(cells):
        return [
            index
            for index, cell in enumerate(cells)
            if cell and not (read_heading(cell) or mentions_time(cell))
        ]
    return [index for index, cell in enumerate(cells) if parse_number(cell) is not None]
