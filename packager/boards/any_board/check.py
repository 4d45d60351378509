"""Lists a board's modules, and proves one: it imports, passes its test and gives a verdict."""

from dataclasses import dataclass

from packager.base.errors import PackError
from packager.boards.any_board.session import Session
from packager.boards.check import Model
from packager.boards.deploy import Report
from packager.boards.repl import ScriptError
from packager.card.names import c_name

_RUN_SECONDS = 120.0  # A large model on a slow core, with its known-answer tests.


@dataclass(frozen=True)
class Checked:
    report: Report
    inference_ms: float  # One run on a whole input, with no conversion.
    streams: bool


def list_modules(session: Session) -> list[Model]:
    """An edge_ai.py of the user's own is not asked."""
    paths = session.importable("edge_ai")
    if not paths or not session.call("sealed_digest", paths[0]):
        return []
    session.repl.call("import edge_ai")
    return session.call("edge_ai.models")


def row_of(session: Session, models: list[Model], name: str) -> Model:
    """`name` is a module's, or its title."""
    rows = [row for row in models if row["module"] in (name, c_name(name))]
    rows = rows or [row for row in models if row["name"].casefold() == name.casefold()]
    if len(rows) != 1:
        listed = ", ".join(f'{row["module"]} ("{row["name"]}")' for row in models)
        raise PackError(
            f"{session.name} has {len(rows) or 'no'} models called {name!r}.",
            f"It has: {listed}." if models else "Add one with `bento-pack add-model MODEL --port`.",
        )
    return rows[0]


def try_import(session: Session, module: str, shown: str) -> None:
    """Each import runs the known-answer test."""
    session.call("forget", module)
    try:
        session.repl.call(f"__import__({module!a}) and None", _RUN_SECONDS)
    except ScriptError as error:
        free, _ = session.heap([])
        raise PackError(
            f"{shown} does not import on {session.name}: {error.kind}: {error.message}.",
            f"The heap has {free:,} bytes free. Import less in boot.py, or use a smaller model."
            if error.kind == "MemoryError"
            else "Add it again with `bento-pack add-model`. If that fails too, report it with "
            "the model and the board's name.",
        ) from None


def check_module(session: Session, name: str) -> Checked:
    models = list_modules(session)
    row = row_of(session, models, name)
    module = row["module"]
    facts = session.facts(session.importable(module)[0])
    try_import(session, module, module)
    session.call("edge_ai.select", row["index"])
    signals = [f"Signal({size})" for size in facts["sizes"]]
    feeds = [",".join(signals).join("()")]
    if frames := facts.get("frames"):  # The last frame goes alone, so that only its work is timed.
        feeds[:0] = [f"Signal({(frames - 1) * facts['sizes'][0]})"] * (frames > 1)
    try:
        for feed in feeds:
            session.repl.call(f"edge_ai.feed({feed})", _RUN_SECONDS)
        result = session.call("edge_ai.result")
        inference_ms = session.repl.call(f"run_micros({module!a})", _RUN_SECONDS) / 1000
    except ScriptError as error:
        raise PackError(
            f"{module} imports, but gave no verdict on a test signal: {error.message}.",
            "Try it on real data, with `bento-pack verify` or from a script.",
        ) from None
    session.call("edge_ai.stop")
    for name in module, "edge_ai":  # The test signal and its verdict must not reach a script.
        session.call("forget", name)
    if not frames:
        result["latency_ms"] = inference_ms  # The rest was Python, making up the signal.
    report = Report(session.name, models=models, results=[result])
    report.known_answer_test = facts["tested"]
    report.not_checked = [
        *["the arithmetic: this model has no known-answer test"] * (not facts["tested"]),
        "your sensor: the verdict is on a test signal, as a script must bring the frames",
        "accuracy: `bento-pack verify` measures it on a recording",
    ]
    return Checked(report, inference_ms, bool(frames))
