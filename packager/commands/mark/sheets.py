"""The marks as rows, as a spreadsheet and as a page."""

import csv
import io
import re
from pathlib import Path

from packager.base.output_folder import check_ours, write_file
from packager.commands.mark.run import Mark, Marks
from packager.commands.verify.report import render_page

COLUMNS = (
    *("submission", "windows", "accuracy", "balanced_accuracy"),
    *("events_found", "events_missed", "false_alarms", "false_alarms_an_hour", "delay_s"),
    *("flash_bytes", "ram_bytes", "problem", "note"),
)
_PAGE_MARK = b'<meta name="generator" content="bento-pack mark">'
_MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(dict.fromkeys(name[:n] for name in _MONTHS.split() for n in (None, 3)))
# What a spreadsheet would take for a formula, or turn into a number, a date or a truth value.
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]|[\t\r']")
_VALUE = re.compile(
    rf"(?=.*\d)([\d\s.,:/%$฿()-]|(?<=[\d\s])(e\+?|[ap]m)|{_MONTH})+|true|false", re.IGNORECASE
)


def row_of(mark: Mark) -> dict[str, object]:
    """A figure that was not measured is None."""
    confusion, events = mark.confusion, mark.events
    values = (
        mark.submission,
        confusion.counts.total() if confusion else 0,
        confusion and confusion.accuracy,
        confusion and confusion.balanced_accuracy,
        *(
            events and getattr(events, name)
            for name in ("found", "missed", "false_alarms", "false_alarms_an_hour", "delay_s")
        ),
        mark.flash,
        mark.ram,
        "; ".join(mark.problems),
        " ".join(mark.notes),
    )
    rounded = (round(value, 4) if isinstance(value, float) else value for value in values)
    return dict(zip(COLUMNS, rounded, strict=True))


def check_outputs(sheet: Path, page: Path) -> None:
    """Refuses, before the long work, a file that the writers would refuse after it."""
    check_ours(sheet, _is_sheet)
    check_ours(page, _is_page)


def write_sheet(marks: Marks, path: Path) -> None:
    """Excel takes a CSV file for UTF-8, and so shows Thai, only if it starts with a BOM."""
    text = io.StringIO()
    rows = ([*map(_as_cell, row_of(mark).values())] for mark in marks.marks)
    csv.writer(text).writerows([COLUMNS, *rows])
    write_file(path, text.getvalue().encode("utf-8-sig", errors="replace"), _is_sheet)


def write_page(marks: Marks, path: Path) -> None:
    rows = [(mark, row_of(mark)) for mark in marks.marks]
    page = render_page(__package__, "marks.html.j2", marks=marks, rows=rows)
    write_file(path, page.encode(errors="replace"), _is_page)


def _as_cell(value: object) -> object:
    """An apostrophe keeps it text. Quotes would not."""
    if isinstance(value, str) and (_FORMULA.match(value) or _VALUE.fullmatch(value)):
        return f"'{value}"
    return value


def _is_sheet(content: bytes) -> bool:
    return content.startswith(f"{','.join(COLUMNS)}\r\n".encode("utf-8-sig"))


def _is_page(content: bytes) -> bool:
    return _PAGE_MARK in content
