"""Puts a container on a board: the probe first, then the model, then the usual check."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from packager.base.errors import PackError
from packager.base.interaction import Interaction
from packager.boards.board import Board
from packager.boards.check import (
    POWER_CYCLE,
    ROWS_READ_AS_SETS,
    Expected,
    Model,
    check_row,
    list_models,
)
from packager.boards.deploy import Report, ask
from packager.boards.repl import Repl
from packager.boards.stage_calls import LoaderRefusal, StagingCalls
from packager.engine.contract import MAX_TEXT_BYTES
from packager.outputs.staged import probe
from packager.outputs.staged.container import Container, Refusal
from packager.outputs.staged.make import REBUILD_INSTEAD, check_size

_PROBE_ATTEMPTS = 3  # The feed may start with frames of zeros.


def upload(board: Board, repl: Repl, report: Report, container: Container, ui: Interaction) -> None:
    """The new row is left selected. If its title is taken, it gets a numbered one."""
    models = list_models(repl)
    calls = StagingCalls(repl)
    check_size(container, calls.capacity)
    titles = {model["name"] for model in models}
    _check_room(models, wanted=1 if probe.TITLE in titles else 2)
    with ui.step(f"Probing the loader of {board.name}"):
        if probe.TITLE not in titles:
            _load_probe(calls)
        _check_probe(repl)
    title = next(t for t in _numbered(container.title) if t not in titles | {probe.TITLE})
    with ui.step(f'Uploading "{title}"'):
        calls.load(replace(container, title=title), ui)
    if title != container.title:
        ui.note(
            f'"{container.title}" is on the board already, and no row can be replaced before a '
            f'reset. That row still runs its old model; this one is "{title}".'
        )
    report.version_confirmed = True  # It has only now been loaded.
    ask(board, repl, report, [Expected(title, container.labels)], ui)


def _check_room(models: Sequence[Model], wanted: int) -> None:
    rows = range(len(models), len(models) + wanted)
    if unusable := [row for row in rows if row in ROWS_READ_AS_SETS]:
        raise PackError(
            f"The board has {len(models)} rows, and staging needs row {unusable[0]}, which the "
            "firmware reads as a model set.",
            f"Staged rows last until a reset. {POWER_CYCLE} Restart `bento-pack sim` to reset the "
            "virtual board. `bento-pack remove NAME` frees an installed model's row.",
        )


def _load_probe(calls: StagingCalls) -> None:
    try:
        calls.load(probe.probe_container())
    except LoaderRefusal as refusal:
        if refusal.code != Refusal.INIT_FAILED:
            raise
        raise _no_floats(f"it refused the probe model with code {refusal.code}") from refusal


def _check_probe(repl: Repl) -> None:
    for _ in range(_PROBE_ATTEMPTS):
        result = check_row(repl, Expected(probe.TITLE, probe.LABELS))
        if probe.is_right(result["scores"]):
            return
    repl.call("edge_ai.stop()")
    raise _no_floats(f"the probe model gave the wrong scores, {result['scores']}")


def _no_floats(evidence: str) -> PackError:
    return PackError(
        f"This board's loader does not run models that take float32: {evidence}.",
        "Your model was not staged. It needs float32, since one int8 scale cannot serve both g and "
        f"deg/s. {REBUILD_INSTEAD}",
    )


def _numbered(title: str) -> Iterator[str]:
    yield title
    for number in count(2):
        suffix = f" ({number})"
        yield title.encode()[: MAX_TEXT_BYTES - len(suffix)].decode(errors="ignore") + suffix
