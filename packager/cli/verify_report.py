"""The findings of `verify`, on a terminal."""

from rich.table import Table
from rich.text import Text

from packager.cli.board_report import printable
from packager.cli.pack_summary import print_summary
from packager.cli.terminal import out
from packager.commands.verify.accuracy import Confusion
from packager.commands.verify.findings import Findings


def print_findings(findings: Findings) -> None:
    if findings.pack:
        print_summary(findings.pack)
    for note in findings.notes:
        out.print(printable(note), style="dim")
    lines = findings.lines()
    for heading, text in lines.items():
        out.print(f"{heading:<{max(map(len, lines))}}  {printable(text)}")
    if findings.features and findings.features.card:
        out.print(findings.features.card_text())
    if findings.confusion and findings.confusion.counts:
        out.print(_matrix(findings.confusion))
    for mending in findings.mendings:
        out.print(printable(mending), style="bold")


def _matrix(confusion: Confusion) -> Table:
    table = Table("label \\ verdict", box=None)
    for label in confusion.labels:
        table.add_column(Text(printable(label)), justify="right", overflow="fold")
    for truth, counts in confusion.rows.items():
        table.add_row(Text(printable(truth)), *map(str, counts))
    return table
