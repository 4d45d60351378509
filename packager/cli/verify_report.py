"""The findings of `verify`, on a terminal."""

from packager.cli.pack_summary import print_summary
from packager.cli.tables import print_table
from packager.cli.terminal import out, printable
from packager.commands.verify.findings import Findings


def print_findings(findings: Findings) -> None:
    if findings.pack:
        print_summary(findings.pack)
    for note in findings.notes:
        out.print(printable(note), style="dim")
    print_table(("", ""), [*findings.lines().items()], "<<")
    if findings.features and findings.features.card:
        out.print(findings.features.card_text())
    if (confusion := findings.confusion) and confusion.counts:
        rows = [(truth, *counts) for truth, counts in confusion.rows.items()]
        heads = "label \\ verdict", *map(printable, confusion.labels)
        print_table(heads, rows, "<" + ">" * len(confusion.labels))
    for mending in findings.mendings:
        out.print(printable(mending), style="bold")
