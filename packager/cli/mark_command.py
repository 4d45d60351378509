from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from packager.cli.groups import card_of
from packager.cli.options import DataFiles, Json, MoreData, Units

_LEFT_OPEN = "For a submission that does not say."
_SHARES = "accuracy", "balanced_accuracy"
_COUNTS = "windows", "events_found", "events_missed", "false_alarms", "flash_bytes", "ram_bytes"


def command(
    folder: Annotated[
        Path,
        Argument(
            metavar="FOLDER", exists=True, file_okay=False, help="A subfolder or a zip for each."
        ),
    ],
    data: DataFiles,
    labels: Annotated[
        str,
        Option(metavar="A,B", help="The classes, in the order of a model that does not name them."),
    ],
    more: MoreData = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE.csv", help="Its page goes beside it.")
    ] = Path("marks.csv"),
    negative: Annotated[
        str | None, Option(metavar="LABEL", help="The class that means nothing is happening.")
    ] = None,
    hop: Annotated[
        int | None, Option(metavar="STEPS", min=1, help="Between moments. Default: 0.2 s.")
    ] = None,
    window: Annotated[
        int | None,
        Option(metavar="STEPS", min=1, help="What a moment's label covers. Default: the median."),
    ] = None,
    units: Annotated[Units | None, Option(help=_LEFT_OPEN)] = None,
    axes: Annotated[str | None, Option(metavar="AX,AY", help=_LEFT_OPEN)] = None,
    norm: Annotated[str | None, Option(metavar="none", help=_LEFT_OPEN)] = None,
    time_limit: Annotated[
        int, Option(metavar="SECONDS", min=1, help="Of CPU, to read a submission or to score it.")
    ] = 20,
    as_json: Json = False,
) -> None:
    """Score a folder of students' models on one labelled recording.

    Example: bento-pack mark handed_in --data hidden.csv --labels normal,fall -o marks.csv
    """
    from packager.base.errors import InputError
    from packager.cli.tables import print_table
    from packager.cli.terminal import Terminal, out, print_json, printable
    from packager.commands.mark.run import mark
    from packager.commands.mark.sheets import check_outputs, row_of, write_page, write_sheet

    if norm not in (None, "none"):
        raise InputError(
            f"--norm is {norm!r}.", "Each model has its own. Only `none` can be given."
        )
    if (page := output.with_suffix(".html")) == output:
        raise InputError(f"-o is {output}.", "Give a .csv file. The page is written beside it.")
    check_outputs(output, page)
    teacher = card_of(
        labels=labels, negative=negative, hop=hop, window=window, units=units, axes=axes, norm=norm
    )
    marks = mark(folder, [*data, *(more or ())], teacher, Terminal(), time_limit)
    write_sheet(marks, output)
    write_page(marks, page)
    rows = [*map(row_of, marks.marks)]
    if as_json:
        print_json({"marks": rows, "notes": marks.notes, "files": [str(output), str(page)]})
        return
    for note in marks.notes:
        out.print(printable(note), style="dim")
    heads = "submission", "accuracy", "balanced", "windows", "found", "missed", "false"
    print_table((*heads, "flash", "RAM", ""), [*map(_cells, rows)], "<>>>>>>>><")
    out.print(f"Wrote {output} and {page}")


def _cells(row: dict[str, object]) -> list[object]:
    shares = (f"{row[key]:.1%}" if row[key] is not None else "" for key in _SHARES)
    counts = (row[key] if row[key] is not None else "" for key in _COUNTS)
    return [row["submission"], *shares, *counts, f"{row['problem']} {row['note']}".strip()]
