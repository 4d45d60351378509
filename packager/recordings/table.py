"""Text tables as loggers and spreadsheets save them: any separator, titles, blank rows."""

import csv
import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from packager.base.errors import InputError

SEPARATORS = ("\t", ";", "|", ",", " ")  # A decimal comma or a space may lie inside the others.
LINES_SEARCHED = 100  # For the row that the table starts at.
SUMMARY_WORDS = ("total", "sum", "average", "mean")
LARGEST_VALUE = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    first: Row

    def rows(self) -> Iterator[Row]:
        """The rows from `first` on, without blank ones and comments."""
        lines = islice(read_lines(self.path), self.first.line - 1, None)
        for row in split_rows(self.path, lines, self.separator, self.first.line):
            if row.cells and not _is_comment(row.cells):
                yield row

    def rows_under_header(self) -> Iterator[Row]:
        """A log that was appended to repeats its header."""
        return (row for row in self.rows() if row.cells != self.first.cells)

    def numbers(
        self, rows: Iterable[Row], columns: Sequence[int], label_column: int | None
    ) -> tuple[np.ndarray, list[str]]:
        """The values of `columns`, a row each, and every row's label."""
        values, labels = array("d"), []
        for row in rows:
            if len(row.cells) > len(self.first.cells) or len(row.cells) <= max(columns):
                raise InputError(
                    f"{self.path.name}, line {row.line} has {len(row.cells)} values, "
                    f"but line {self.first.line} has {len(self.first.cells)}.",
                    "Mend or delete the line. Decimal commas need ; between the columns.",
                )
            values.extend(self.number(row, column) for column in columns)
            if label_column is not None:
                labels.append(row.cells[label_column] if label_column < len(row.cells) else "")
        if not values:
            raise InputError(f"{self.path.name} has no rows of data.", "Record it again.")
        if labels[-1:] != labels[-2:-1] and labels[-1].lower() in SUMMARY_WORDS:
            raise InputError(
                f"{self.path.name} ends in a row called {labels[-1]!r}, which is no reading.",
                "Delete that row.",
            )
        return np.frombuffer(values).reshape(-1, len(columns)), labels

    def number(self, row: Row, column: int) -> float:
        value = parse_number(row.cells[column])
        if value is None:
            raise InputError(
                f"{self.path.name}, line {row.line}, column {column + 1}: "
                f"{row.cells[column][:40]!r} is not a number.",
                "Write it as 1234.5 or 1234,5, or delete the line.",
            )
        return value


def find_table(path: Path, starts_table: Callable[[list[str]], bool]) -> Table | None:
    """Finds the first line that, split at one of the separators, satisfies `starts_table`."""
    for number, line in enumerate(islice(read_lines(path), LINES_SEARCHED), start=1):
        for separator in SEPARATORS:
            row = next(split_rows(path, [line], separator, number))
            if starts_table(row.cells):
                return Table(path, separator, row)
    return None


def _is_comment(cells: list[str]) -> bool:
    """A row of readings may start with a label such as #1, or with a spreadsheet's #N/A."""
    numbers = (cell for cell in cells[1:] if parse_number(cell) is not None)
    return cells[0].startswith("#") and (cells[0] == "#" or not any(numbers))


def parse_number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return value if math.fabs(value) <= LARGEST_VALUE else None


def read_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError:
        raise InputError(
            f"{path.name} is not UTF-8 text.", 'Save it again as "CSV UTF-8".'
        ) from None


def split_rows(path: Path, lines: Iterable[str], separator: str, first_line: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            while cells and not cells[-1]:
                cells.pop()
            yield Row(first_line + reader.line_num - 1, cells)
    except csv.Error as error:
        line = first_line + reader.line_num - 1
        raise InputError(
            f"{path.name}, line {line} is not a row of a table: {error}.",
            "Look for a quotation mark that is never closed.",
        ) from None
