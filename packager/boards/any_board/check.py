"""Lists a board's modules, and proves one: it imports, passes its test and gives a verdict."""

from dataclasses import dataclass
from typing import Any

from packager.base.errors import PackError
from packager.boards.any_board.session import RUN_SECONDS, Session
from packager.boards.check import Model
from packager.boards.deploy import Report
from packager.boards.repl import ScriptError
from packager.card.names import c_name

_MOST_SCORES = 256  # To report. An output may be a whole image.


@dataclass(frozen=True)
class Checked:
    report: Report
    inference_ms: float  # One run on a whole input, with no conversion.
    streams: bool


def list_modules(session: Session) -> dict[str, Model]:
    """The rows of edge_ai.models(), by module. An edge_ai.py of the user's own is not asked."""
    paths = session.importable("edge_ai")
    if not paths or not session.call("sealed_digest", paths[0]):
        return {}
    session.repl.call("import edge_ai")
    return dict(session.call("edge_ai._modules"))


def module_called(session: Session, models: dict[str, Model], name: str) -> str:
    """`name` is a module's, or its title."""
    found = [module for module in models if module in (name, c_name(name))]
    found = found or [m for m, row in models.items() if row["name"].casefold() == name.casefold()]
    if len(found) != 1:
        listed = ", ".join(f'{module} ("{row["name"]}")' for module, row in models.items())
        raise PackError(
            f"{session.name} has {len(found) or 'no'} models called {name!r}.",
            f"It has: {listed}." if models else "Add one with `bento-pack add-model MODEL --port`.",
        )
    return found[0]


def check_module(session: Session, name: str) -> Checked:
    models = list_modules(session)
    module = module_called(session, models, name)
    facts = session.facts(session.importable(module)[0])
    session.import_module(module, module)
    session.call("edge_ai.select", models[module]["index"])
    streams = "frames" in facts
    try:
        for feed in _test_signal(facts):
            session.repl.call(f"edge_ai.feed({feed})", RUN_SECONDS)
        result = session.call("last_result", _MOST_SCORES)
        inference_ms = session.repl.call(f"run_micros({module!a})", RUN_SECONDS) / 1000
    except ScriptError as error:
        raise PackError(
            f"{module} imports, but gave no verdict on a test signal: {error.message}.",
            "Try it on real data, with `bento-pack verify` or from a script.",
        ) from None
    session.call("edge_ai.stop")
    for imported in module, "edge_ai":  # The test signal and its verdict must not reach a script.
        session.call("forget", imported)
    if not streams:
        result["latency_ms"] = inference_ms  # The rest was Python, making up the signal.
    report = Report(session.name, models=[*models.values()], results=[result])
    report.known_answer_test = facts["tested"]
    report.not_checked = [
        "your sensor: the verdict is on a test signal, as a script must bring the frames",
        "accuracy: `bento-pack verify` measures it on a recording",
    ]
    if not facts["tested"]:
        report.not_checked.insert(0, "the arithmetic: this model has no known-answer test")
    return Checked(report, inference_ms, streams)


def _test_signal(facts: dict[str, Any]) -> list[str]:
    """The argument of each call to feed() up to the first verdict, as an expression."""
    if "frames" in facts:  # The last frame goes alone, so that only its work is timed.
        (width,) = facts["sizes"]
        return [f"Signal({count * width})" for count in (facts["frames"] - 1, 1) if count]
    inputs = ",".join(f"Signal({size})" for size in facts["sizes"])
    return [f"({inputs})"]  # A tuple, if there are several.
