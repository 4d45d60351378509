"""Columns of text that a terminal neither wraps nor cuts, so that they can be piped."""

from collections.abc import Sequence

from rich.cells import cell_len

from packager.cli.terminal import out, printable


def print_table(heads: Sequence[str], rows: Sequence[Sequence[object]], align: str) -> None:
    """`align` has < or > for each column."""
    cells = [heads, *([_text(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(_pad(*parts) for parts in zip(row, widths, align, strict=True)).rstrip()
        for row in filter(any, cells)
    )
    if any(heads):
        out.print(next(lines), style="bold")
    out.file.writelines(f"{line}\n" for line in lines)  # Rich is slow over thousands of rows.


def _text(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def _pad(text: str, width: int, side: str) -> str:
    space = " " * (width - cell_len(text))
    return text + space if side == "<" else space + text
