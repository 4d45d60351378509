"""Radar recordings as text: a chirp on each row."""

from pathlib import Path

from packager.engine.contract import Sensor
from packager.engine.feed import FEEDS
from packager.recordings.columns import LABEL, read_heading
from packager.recordings.recording import Recording, recording_in_memory
from packager.recordings.table import find_table, parse_number

CHIRP = FEEDS[Sensor.RADAR].width
MOST_OTHER_COLUMNS = 2  # A label and a time.


def read_radar_table(path: Path) -> Recording | None:
    """None if the file's rows are not as wide as a chirp."""
    table = find_table(path, lambda cells: len(_sample_columns(cells)) == CHIRP)
    if not table:
        return None
    first = table.first.cells
    samples = _sample_columns(first)
    others = [index for index in range(len(first)) if index not in samples]
    if has_header := _is_header(first):
        others = [i for i in others if (c := read_heading(first[i])) and c.quantity == LABEL]
    rows, notes = table.without_cut_line(table.rows_under_header() if has_header else table.rows())
    frames, labels = table.numbers(rows, samples, others[0] if others else None)
    return recording_in_memory(path, Sensor.RADAR, frames, labels, notes)


def _is_header(cells: list[str]) -> bool:
    """Words, or the 0, 1, 2... with which pandas heads columns that have no names."""
    numbers = [number for number in map(parse_number, cells) if number is not None]
    return len(numbers) < CHIRP or numbers == list(range(CHIRP))


def _sample_columns(cells: list[str]) -> list[int]:
    if not CHIRP <= len(cells) <= CHIRP + MOST_OTHER_COLUMNS:
        return []
    if _is_header(cells):
        return [index for index, cell in enumerate(cells) if cell and not read_heading(cell)]
    return [index for index, cell in enumerate(cells) if parse_number(cell) is not None]
