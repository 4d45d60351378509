"""A table of features as training code saves it: a row for each window."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from packager.base.errors import InputError
from packager.recordings.arrays import ARRAY_SUFFIXES, read_labelled_array
from packager.recordings.table import (
    Row,
    Table,
    find_table,
    parse_number,
    parse_numbers,
    read_lines,
)

_NO_FEATURE = re.compile(
    r"|labels?|class|y|target|activity|subject|user|index|idx|id|row|window|start|end|stop|t|t ms"
    r"|time|timestamp|unnamed: \d+"
)
_MISSING = ("", "nan", "#n/a")  # SciPy's skewness of a signal that never changes.
_MOST_DECIMALS = 8


@dataclass(frozen=True)
class FeatureTable:
    names: list[str]  # Each column's heading, or its number from 1.
    values: np.ndarray  # [rows, columns].

    @property
    def rounding(self) -> np.ndarray:
        """For each column, half of the last decimal place that it was saved with."""
        places = 10.0 ** -np.arange(1, _MOST_DECIMALS + 1)
        steps = self.values / places[:, None, None]
        is_whole = np.all(np.abs(steps - np.round(steps)) < 1e-6, axis=1)
        return np.where(is_whole.any(axis=0), places[is_whole.argmax(axis=0)], places[-1]) / 2


def read_feature_table(path: Path) -> FeatureTable:
    """Columns of labels, times and row numbers are left out."""
    if path.suffix.lower() in ARRAY_SUFFIXES:
        values = np.array(read_labelled_array(path)[0], float)
        values = values.reshape(len(values), -1)
        return FeatureTable([f"column {n + 1}" for n in range(values.shape[1])], values)
    table = find_table(path, read_lines(path), _is_data)
    if not table:
        raise InputError(
            f"{path.name} has no rows of numbers.", "Save a row of features for each window."
        )
    rows, _ = table.without_cut_line([row for row in table.rows() if _is_data(row.cells)])
    width = max(len(row.cells) for row in rows)
    headings = _headings(table, width)
    kept = [
        column
        for column in range(width)
        if any(parse_number(row.cell(column)) is not None for row in rows)
        and not (headings and _NO_FEATURE.fullmatch(headings[column].lower().replace("_", " ")))
    ]
    if not kept:
        raise InputError(f"{path.name} has no column of features.", "Check the file.")
    names = [headings[column] if headings else f"column {column + 1}" for column in kept]
    return FeatureTable(names, np.column_stack([_numbers(table, rows, column) for column in kept]))


def _is_data(cells: list[str]) -> bool:
    """Mostly numbers, unlike a title. pandas heads unnamed columns 0, 1, 2 and so on."""
    numbers = [cell for cell in cells if parse_number(cell) is not None]
    is_numbering = len(numbers) > 1 and numbers == [*map(str, range(len(numbers)))]
    return len(numbers) >= max(2, len(cells) / 2) and not is_numbering


def _headings(table: Table, width: int) -> list[str]:
    """Those of the last line above the numbers that names them all, unlike a row of units."""
    above = Table(table.path, table.separator, Row(1, []), table.lines[: table.first.line - 1])
    lines = (row.cells for row in reversed(above.rows()))
    return next((cells for cells in lines if len(set(cells)) >= width), [])


def _numbers(table: Table, rows: list[Row], column: int) -> np.ndarray:
    cells = ["0" if row.cell(column).lower() in _MISSING else row.cell(column) for row in rows]
    values = parse_numbers(cells)
    if np.isnan(values).any():
        table.number(rows[int(np.isnan(values).argmax())], column)  # It raises, and names the line.
    return values
