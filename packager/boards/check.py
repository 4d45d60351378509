"""The check: the row is listed with the right labels, it loads, and it gives a verdict."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from packager.base.errors import PackError
from packager.boards.repl import Repl, ScriptError
from packager.engine.slots import SLOTS

VERDICT_SECONDS = 20.0
POLL_SECONDS = 0.1
ROWS_READ_AS_SETS = range(13, 16)
INIT_NEVER_CALLED = 0x7FFFFFFF
INIT_ERROR = -2

POWER_CYCLE = "Unplug the kit for ten seconds and try again: a reset does not restart the engine."

Model = dict[str, Any]  # An item of edge_ai.models().
Result = dict[str, Any]  # What edge_ai.result() gives.


@dataclass(frozen=True)
class Expected:
    """The row to look for. Labels of None are not compared."""

    title: str
    labels: Sequence[str] | None = None
    self_tested: bool = False  # Its init runs a known-answer test.


def list_models(repl: Repl) -> list[Model]:
    """Waits for an engine that is still starting."""
    try:
        repl.call("import edge_ai")
    except ScriptError as error:
        raise PackError(
            f"This board's firmware has no edge_ai module ({error.message}).",
            "Check that the port is the kit's, and flash a build of the SDK's mtb-mpy variant.",
        ) from None
    deadline = time.monotonic() + repl.boot_seconds
    while True:
        try:
            if models := repl.call("edge_ai.models()"):
                return models
            cause = "edge_ai.models() is empty"
        except ScriptError as error:
            cause = error.message
        if time.monotonic() >= deadline:
            raise PackError(f"The engine does not answer: {cause}.", POWER_CYCLE)
        time.sleep(1)


def check_row(repl: Repl, expected: Expected, models: Sequence[Model] = ()) -> Result:
    """Selects the row and gives its first new verdict. It stays selected."""
    row = find_row(models or list_models(repl), expected)
    before = _diagnostics(repl)
    _select(repl, row, expected)
    return _new_verdict(repl, row, before)


def find_row(models: Sequence[Model], expected: Expected) -> Model:
    """By name, because other firmware may number its rows otherwise."""
    row = next((model for model in models if model["name"] == expected.title), None)
    if row is None and expected.labels is None:
        row = _only_row_like(models, expected.title)
    if row is None:
        raise PackError(
            f'"{expected.title}" is not in edge_ai.models(), which has: '
            + ", ".join(model["name"] for model in models),
            "The board runs firmware without this model. Add it with `bento-pack add-model`; "
            "if it is installed already, run `bento-pack flash`.",
        )
    if expected.labels is not None and row["labels"] != list(expected.labels):
        raise PackError(
            f'"{expected.title}" has the labels {", ".join(row["labels"])} on the board, '
            f"but {', '.join(expected.labels)} were expected.",
            "The board runs another model of this name. Run `bento-pack flash`.",
        )
    if row["index"] in ROWS_READ_AS_SETS:
        raise PackError(
            f'"{expected.title}" is row {row["index"]}, which the firmware reads as a model set.',
            "Rows 13 to 15 cannot be selected. Remove a model, or reset to drop staged ones.",
        )
    return row


def _only_row_like(models: Sequence[Model], typed: str) -> Model | None:
    """With no install record at hand, `fall` still finds "Fall Detection"."""
    words = typed.casefold().replace("_", " ").split()
    rows = [row for row in models if row["name"].casefold().split()[: len(words)] == words]
    if len(rows) > 1:
        names = ", ".join(f'"{row["name"]}"' for row in rows)
        raise PackError(f'"{typed}" could mean any of {names}.', "Give the row's whole name.")
    return rows[0] if rows else None


def _select(repl: Repl, row: Model, expected: Expected) -> None:
    # Selects in quick succession can jam the kit's link until it is reset.
    time.sleep(max(0.0, repl.last_select + repl.select_spacing_seconds - time.monotonic()))
    try:
        if repl.call(f"edge_ai.select({row['index']})") is False:
            refusal = "select() returned False"
        elif (active := repl.call("edge_ai.active()")) != row["index"]:
            refusal = f"active() is {active} after select({row['index']})"
        else:
            return
    except ScriptError as error:
        refusal = error.message
    finally:
        repl.last_select = time.monotonic()
    code = _diagnostics(repl).get("last_init_rc")
    cause, advice = _why_it_did_not_load(code, row, expected)
    raise PackError(f'"{row["name"]}" did not start ({refusal}): {cause}.', advice)


def _why_it_did_not_load(code: int | None, row: Model, expected: Expected) -> tuple[str, str]:
    if code is None:
        return "the engine has stopped answering", POWER_CYCLE
    if code in (0, INIT_NEVER_CALLED):
        return "its init was never called, or has not returned", POWER_CYCLE
    if code == INIT_ERROR and expected.self_tested:
        return (
            "the image is damaged: the checksum of its constants, or else its known-answer test "
            "failed (last_init_rc is -2)",
            "The board does not hold what the compiler wrote. Delete proj_cm55/build and run "
            "`bento-pack flash`. If it fails again, report it with the model.",
        )
    if code == INIT_ERROR and any(row["name"] == slot.title for slot in SLOTS.values()):
        return (
            "its init failed (last_init_rc is -2), as that of an empty slot does",
            "Fill a built-in row with `bento-pack add-model MODEL --route slot`. "
            "In a row that bento-pack compiled, -2 means that the image is damaged.",
        )
    return (
        f"its init failed (last_init_rc is {code})",
        "In a model that bento-pack compiled, -2 means that the image is damaged. "
        "Other models have codes of their own; for a full heap, see edge_ai.diag().",
    )


def _new_verdict(repl: Repl, row: Model, before: dict[str, Any]) -> Result:
    """A result outlasts a select, so only one that changes from now on shows that the row runs."""
    stale = repl.call("edge_ai.result()")
    deadline = time.monotonic() + VERDICT_SECONDS
    while time.monotonic() < deadline:
        result = repl.call("edge_ai.result()")
        if result and result["index"] == row["index"] and _identity(result) != _identity(stale):
            return result
        time.sleep(POLL_SECONDS)
    problem = f'"{row["name"]}" started, but gave no verdict in {VERDICT_SECONDS:g} s'
    if dropped := _diagnostics(repl).get("stale_drops", 0) - before.get("stale_drops", 0):
        raise PackError(
            f"{problem}: the NPU timed out (stale_drops rose by {dropped}).",
            f"{POWER_CYCLE} If it happens again, add the model without --npu.",
        )
    raise PackError(
        f"{problem}.", f"Its sensor gives no data, or its dequeue keeps failing. {POWER_CYCLE}"
    )


def _identity(result: Result | None) -> tuple[int, int] | None:
    return (result["index"], result["seq"]) if result else None


def _diagnostics(repl: Repl) -> dict[str, Any]:
    try:
        return repl.call("edge_ai.diag()")
    except ScriptError:
        return {}
