"""Text tables as loggers and spreadsheets save them: any separator, titles, blank rows."""

import csv
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from packager.base.errors import InputError
from packager.base.text import read_text

MAX_TABLE_BYTES = 1 << 29  # Some 40 hours of the IMU.
SEPARATORS = ("\t", ";", "|", ",", " ")  # A decimal comma or a space may lie inside the others.
LINES_SEARCHED = 100  # For the row that the table starts at.
SUMMARY_WORDS = ("total", "sum", "average", "mean")
LARGEST_VALUE = float(np.finfo(np.float32).max)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    first: Row
    lines: Sequence[str]  # Of the whole file.

    def rows(self) -> list[Row]:
        """The rows from `first` on, without blank ones and comments."""
        lines = self.lines[self.first.line - 1 :]
        rows = split_rows(self.path, lines, self.separator, self.first.line)
        return [row for row in rows if row.cells and not _is_comment(row.cells)]

    def rows_under_header(self) -> list[Row]:
        """A log that was appended to repeats its header."""
        return [row for row in self.rows() if row.cells != self.first.cells]

    def without_cut_line(self, rows: list[Row]) -> tuple[list[Row], list[str]]:
        """Leaves out a last line that the logger did not finish, and gives a note if it did so."""
        if len(rows) < 2 or not self._is_cut(rows[-1], rows[-2]):
            return rows, []
        return rows[:-1], [f"Its last line, {rows[-1].line}, is cut short, and was left out."]

    def _is_cut(self, last: Row, before: Row) -> bool:
        end, whole = last.cells[-1], before.cells[-1]
        if len(last.cells) != len(before.cells):
            lacks_only_a_word = len(last.cells) == len(before.cells) - 1 and whole.isalpha()
            ends_in_separator = self.lines[last.line - 1].rstrip("\n").endswith(self.separator)
            is_unlabelled = lacks_only_a_word and ends_in_separator
            return len(last.cells) < len(before.cells) and not is_unlabelled
        if parse_number(whole) is None:
            return end != whole and whole.startswith(end)
        return parse_number(end) is None and parse_number(end + "0") is not None

    def numbers(
        self, rows: Sequence[Row], columns: Sequence[int], label_column: int | None
    ) -> tuple[np.ndarray, list[str]]:
        """The values of `columns`, a row each, and every row's label."""
        if not rows:
            raise InputError(f"{self.path.name} has no rows of data.", "Record it again.")
        fewest, most = max(columns) + 1, len(self.first.cells)
        if row := next((row for row in rows if not fewest <= len(row.cells) <= most), None):
            raise InputError(
                f"{self.path.name}, line {row.line} has {len(row.cells)} values, "
                f"but line {self.first.line} has {most}.",
                "Mend or delete the line. Decimal commas need ; between the columns.",
            )
        values = parse_numbers([row.cells[column] for row in rows for column in columns])
        if np.isnan(values).any():
            index, column = divmod(int(np.isnan(values).argmax()), len(columns))
            self.number(rows[index], columns[column])
        labels = [] if label_column is None else [row.cell(label_column) for row in rows]
        if labels[-1:] != labels[-2:-1] and labels[-1].lower() in SUMMARY_WORDS:
            raise InputError(
                f"{self.path.name} ends in a row called {labels[-1]!r}, which is no reading.",
                "Delete that row.",
            )
        return values.reshape(-1, len(columns)), labels

    def number(self, row: Row, column: int) -> float:
        value = parse_number(row.cells[column])
        if value is None:
            raise InputError(
                f"{self.path.name}, line {row.line}, column {column + 1}: "
                f"{row.cells[column][:40]!r} is not a number.",
                "Write it as 1234.5 or 1234,5, or delete the line.",
            )
        return value


def read_lines(path: Path) -> list[str]:
    return [line + "\n" for line in read_text(path, MAX_TABLE_BYTES).split("\n")]


def find_table(
    path: Path, lines: Sequence[str], starts_table: Callable[[list[str]], bool]
) -> Table | None:
    """Finds the first line that, split at one of the separators, satisfies `starts_table`."""
    for number, line in enumerate(lines[:LINES_SEARCHED], start=1):
        for separator in SEPARATORS:
            row = next(split_rows(path, [line], separator, number))
            if starts_table(row.cells):
                return Table(path, separator, row, lines)
    return None


def _is_comment(cells: list[str]) -> bool:
    """A row of readings may start with a label such as #1, or with a spreadsheet's #N/A."""
    return cells[0].startswith("#") and (
        cells[0] == "#" or all(parse_number(cell) is None for cell in cells[1:])
    )


def parse_number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return value if math.fabs(value) <= LARGEST_VALUE else None


def parse_numbers(cells: Sequence[str]) -> np.ndarray:
    """NaN stands for a cell that is no number."""
    try:
        values = np.fromiter(map(float, cells), float)  # Five times quicker, and usually enough.
    except ValueError:
        return np.array([parse_number(cell) for cell in cells], float)
    return np.where(np.abs(values) <= LARGEST_VALUE, values, np.nan)


def split_rows(path: Path, lines: Iterable[str], separator: str, first_line: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for raw_cells in reader:
            cells = [*map(str.strip, raw_cells)]
            while cells and not cells[-1]:
                cells.pop()
            yield Row(first_line + reader.line_num - 1, cells)
    except csv.Error as error:
        line = first_line + reader.line_num - 1
        raise InputError(
            f"{path.name}, line {line} is not a row of a table: {error}.",
            "Look for a quotation mark that is never closed.",
        ) from None
