"""Prints a board's registry, its verdict and what the check left open."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from packager.base.errors import PackError
from packager.boards.check import Model, Result
from packager.boards.deploy import Report
from packager.cli.terminal import out, print_json, printable
from packager.engine.contract import MAX_CLASSES, Sensor


def show_reports(
    reports: Sequence[Report],
    as_json: bool,
    extra: Mapping[str, Any] | None = None,
    *,
    bench: bool = False,
) -> None:
    """Raises if a board failed. Several boards, or a `bench` of one, get a row each."""
    bench = bench or len(reports) > 1
    if as_json:
        boards = [report.as_json() for report in reports]
        print_json({**(extra or {}), **({"boards": boards} if bench else boards[0])})
    elif bench:
        _show_bench(reports)
    else:
        _show_board(reports[0])
    raise_failures(reports)


def raise_failures(reports: Sequence[Report]) -> None:
    if failed := [report for report in reports if report.failure]:
        raise PackError(
            f"{len(failed)} of {len(reports)} kits failed.",
            "\n".join(f"{report.board}: {report.failure}" for report in failed),
        )


def show_models(board: str, models: Sequence[Model], marked: Sequence[int] = ()) -> None:
    out.print(f"edge_ai.models() on {board} has {len(models)} rows:")
    sensors = {number: sensor.value for number, sensor in enumerate(Sensor)}
    width = max((cell_len(model["name"]) for model in models), default=0)
    for model in models:
        is_marked = model["index"] in marked
        name = model["name"] + " " * (width - cell_len(model["name"]))
        sensor = sensors.get(model["sensor"], "-")
        line = f"{'>' if is_marked else ' '} {model['index']:2}  {name}  {sensor:5}  "
        out.print(printable(line + ", ".join(model["labels"])), style="bold" if is_marked else "")


def verdict_text(result: Result) -> str:
    return printable(f"{result['label'] or result['top']} ({result['conf']:.0%})")


def _show_board(report: Report) -> None:
    show_models(report.board, report.models, [result["index"] for result in report.results])
    rows = {model["index"]: model for model in report.models}
    for result in report.results:
        row = rows[result["index"]]
        scores = zip(row["labels"], result["scores"], strict=False)
        detail = ", ".join(f"{label} {score:.2f}" for label, score in scores)
        line = f'Verdict from "{row["name"]}": {verdict_text(result)}  [{detail}]'
        if not row["labels"]:  # A module need not be a classifier.
            values = [f"{value:.4g}" for value in result["scores"][:MAX_CLASSES]]
            line = f'Output of "{row["name"]}" starts with: {", ".join(values)}'
        out.print(printable(line), style="bold green")
    if report.known_answer_test:
        out.print("The known-answer test passed on the board.")
    if report.version_confirmed and report.results:
        out.print("The board runs this very build.")
    _show_not_checked(report.not_checked)


def _show_bench(reports: Sequence[Report]) -> None:
    width = max(len(report.serial or report.board) for report in reports)
    for report in reports:
        if report.failure:
            outcome = f"FAILED  {report.failure.problem}"
        else:
            version = "version confirmed" if report.version_confirmed else "version not confirmed"
            verdicts = map(verdict_text, report.results)
            outcome = "passed  " + ", ".join([f"{len(report.models)} rows", *verdicts, version])
        line = f"{report.serial or report.board:{width}}  {outcome}"
        out.print(printable(line), style="red" if report.failure else "")
    _show_not_checked([*dict.fromkeys(item for report in reports for item in report.not_checked)])


def _show_not_checked(items: Sequence[str]) -> None:
    if items:
        out.print("Not checked:", *(f"  {printable(item)}" for item in items), sep="\n")
