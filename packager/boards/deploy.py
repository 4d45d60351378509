"""Flashes and checks one board or a bench of them. On a bench, one bad kit stops no other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from packager.base.errors import PackError
from packager.base.interaction import SILENT, Interaction
from packager.boards.board import Board, Firmware
from packager.boards.check import Expected, Model, Result, check_row, find_row, list_models
from packager.boards.kit import Kit, guide_power_cycle
from packager.boards.repl import Repl

Rows = Sequence[Expected]


@dataclass
class Report:
    """What became of one board."""

    board: str
    serial: str | None = None
    models: list[Model] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)  # One for each row that passed.
    known_answer_test: bool = False  # Every row that was checked has one, and passed it.
    version_confirmed: bool = False
    not_checked: list[str] = field(default_factory=list)
    failure: PackError | None = None

    @property
    def result(self) -> Result | None:
        return self.results[-1] if self.results else None

    def as_json(self) -> dict[str, Any]:
        return {
            "board": self.board,
            "serial": self.serial,
            "passed": not self.failure,
            "models": self.models,
            "result": self.result,
            "known_answer_test": self.known_answer_test,
            "version_confirmed": self.version_confirmed,
            "not_checked": self.not_checked,
            "error": str(self.failure) if self.failure else None,
        }


def flash_and_check(
    boards: Sequence[Board], firmware: Firmware, rows: Rows, interaction: Interaction = SILENT
) -> list[Report]:
    """With no `rows`, the boards are only listed. A lone board's failure is raised."""
    bench = {board: Report(board.label, board.serial) for board in boards}
    with ExitStack() as claims:
        for board, report in bench.items():
            claims.enter_context(board.claimed(interaction))
            with _recording_failure(report, bench):
                report.version_confirmed = board.flash(firmware, interaction)
        flashed = [board for board, report in bench.items() if not report.failure]
        guide_power_cycle([board for board in flashed if isinstance(board, Kit)], interaction)
        for board in flashed:
            with _recording_failure(bench[board], bench), board.connect(interaction) as repl:
                ask(board, repl, bench[board], rows, interaction)
    return [*bench.values()]


def check_boards(
    boards: Sequence[Board], rows: Rows, interaction: Interaction = SILENT
) -> list[Report]:
    """As `flash_and_check`, on whatever firmware the boards have."""
    return on_each_board(boards, partial(ask, rows=rows, interaction=interaction), interaction)


def on_each_board(
    boards: Sequence[Board],
    work: Callable[[Board, Repl, Report], None],
    interaction: Interaction = SILENT,
) -> list[Report]:
    """`work` fills in each board's report in turn. A lone board's failure is raised."""
    bench = {board: Report(board.label, board.serial) for board in boards}
    for board, report in bench.items():
        with _recording_failure(report, bench), board.connect(interaction) as repl:
            work(board, repl, report)
    return [*bench.values()]


@contextmanager
def _recording_failure(report: Report, bench: dict[Board, Report]) -> Iterator[None]:
    try:
        yield
    except PackError as error:
        if len(bench) == 1:
            raise
        report.failure = error


def ask(board: Board, repl: Repl, report: Report, rows: Rows, interaction: Interaction) -> None:
    report.board = board.label
    with interaction.step(f"Checking {board.name}" if rows else f"Asking {board.name}"):
        report.models = list_models(repl)
        for row in rows:
            interaction.progress(f'waiting for a verdict from "{row.title}"')
            report.results.append(check_row(repl, row, report.models))
    if rows:
        report.known_answer_test = all(row.self_tested for row in rows)
        report.not_checked = [*_left_open(rows, report), *board.not_checked()]


def _left_open(rows: Rows, report: Report) -> Iterator[str]:
    if not report.version_confirmed:
        yield "the version: not confirmed, as an older model of this name would also pass"
    for row in rows:
        name = find_row(report.models, row)["name"]
        if row.labels is None:
            yield f'the labels of "{name}": there is no install record to compare with'
        if not row.self_tested:
            yield f'the arithmetic of "{name}": it has no known-answer test on record'
    yield "accuracy: `bento-pack verify` measures it on a recording"
