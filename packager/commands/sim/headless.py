"""`sim --run` with no browser: runs a script once, and reports what it left on the screen."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from packager.base.errors import PackError
from packager.base.text import read_text
from packager.boards.virtual import dialect
from packager.boards.virtual.bench.bench import Bench
from packager.boards.virtual.clock import Clock, VirtualClock
from packager.boards.virtual.display.taps import describe
from packager.boards.virtual.hardware import KEPT_ITEMS, Hardware
from packager.boards.virtual.micropython import obtain_micropython
from packager.boards.virtual.script import Interpreter, ScriptRun
from packager.commands.sim.cues import Cue, Tap
from packager.commands.sim.simulation import Simulation

POLL_SECONDS = 0.02
MOST_KEPT_OUTPUT = 10_000_000  # Characters, for the outcome. All of it is still printed.


@dataclass
class Outcome:
    """The board as it was when the script ended, or just before it was stopped."""

    board: str
    seconds: float
    widgets: list[dict[str, Any]]
    console: list[str]
    tones: list[dict[str, Any]]
    leds: list[int]
    published: list[dict[str, Any]]
    screen_lines: list[str]  # The widgets, for a person to read.
    output: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # That the script wrote.
    ended_by_itself: bool = True
    failure: PackError | None = None

    def as_json(self) -> dict[str, Any]:
        shown = {k: v for k, v in vars(self).items() if k not in ("screen_lines", "failure")}
        shown["files"] = [str(path) for path in self.files]
        return {**shown, "error": str(self.failure) if self.failure else None}


def run_script(simulation: Simulation) -> Outcome:
    board, interaction = simulation.board, simulation.interaction
    micropython = obtain_micropython(interaction)
    with board.kept_running(interaction), _turned_on(simulation) as hardware:
        board.describe(board.flash_file.read_bytes(), has_micropython=micropython is not None)
        if simulation.row:
            simulation.report_changes(hardware.engine)
            simulation.select(hardware.engine, simulation.recordings)
        simulation.report_events(hardware, interaction.note)
        before = _stamps(board.files)
        outcome = _Run(simulation, hardware).to_its_end(Interpreter(micropython, board.files))
        outcome.files = [path for path, _ in sorted(_stamps(board.files) - before)]
        return outcome


@contextmanager
def _turned_on(simulation: Simulation) -> Iterator[Hardware]:
    """A run with an end has a virtual clock, unless the script has threads that wait by another."""
    assert simulation.script
    board, has_end = simulation.board, simulation.seconds is not None
    features = dialect.lacking_on_kit(read_text(simulation.script))
    is_virtual = has_end and features.keys().isdisjoint(dialect.THREADING_MODULES)
    image, bench = board.flash_file.read_bytes(), Bench(simulation.recordings)
    with board.start_engine(image, bench, simulation.interaction) as engine:
        clock = VirtualClock(engine.step) if is_virtual else Clock()
        with nullcontext() if is_virtual else engine.sensing():
            yield Hardware(engine, clock, kept_items=None if has_end else KEPT_ITEMS)


class _Run:
    def __init__(self, simulation: Simulation, hardware: Hardware) -> None:
        assert simulation.script
        self._simulation, self._hardware, self._name = simulation, hardware, simulation.script.name
        self._note = simulation.interaction.note
        self._script = ScriptRun(simulation.script, hardware, self._on_output, self._note)
        self._printed = io.StringIO()
        self._unplayed = sorted(simulation.cues, key=lambda cue: cue.seconds)
        self._outcome: Outcome | None = None  # Set early if the script is stopped.

    def to_its_end(self, interpreter: Interpreter) -> Outcome:
        simulation, clock = self._simulation, self._hardware.clock
        self._note(f"Running {self._name} on {simulation.board.label}.")
        for cue in self._unplayed:
            clock.after(cue.seconds, partial(self._play, cue))
        if simulation.seconds is not None:
            clock.after(simulation.seconds, self._stop)
        with self._script.running(interpreter):
            while self._script.tend(POLL_SECONDS):
                pass
            has_failed = self._script.has_failed
        outcome = self._outcome or self._snapshot()
        outcome.output = self._printed.getvalue().splitlines()
        if has_failed and not outcome.failure:
            outcome.failure = PackError(f"{self._name} ended with an exception.")
        if outcome.ended_by_itself and not outcome.failure:
            outcome.failure = self._failure_of_late_taps(outcome.seconds)
        return outcome

    def _on_output(self, text: str) -> None:
        if self._printed.tell() < MOST_KEPT_OUTPUT:
            self._printed.write(text)
        self._simulation.on_output(text)

    def _play(self, cue: Cue) -> None:
        if not self._outcome:
            self._unplayed.remove(cue)
            try:
                cue.play(self._hardware)
            except PackError as error:
                self._stop(error)

    def _stop(self, failure: PackError | None = None) -> None:
        if not self._outcome:
            self._outcome = self._snapshot()
            self._outcome.ended_by_itself, self._outcome.failure = False, failure
            self._script.stop()

    def _failure_of_late_taps(self, ended_at: float) -> PackError | None:
        """Widgets outlast their script, so a tap can still find one, though nothing listens."""
        for tap in (cue for cue in self._unplayed if isinstance(cue, Tap)):
            self._note(f'{self._name} ended at {ended_at:g} s, before the tap "{tap.typed}".')
            try:
                tap.play(self._hardware)
            except PackError as error:
                return error
        return None

    def _snapshot(self) -> Outcome:
        hardware = self._hardware
        with hardware.lock:
            return Outcome(
                board=self._simulation.board.label,
                seconds=hardware.clock.seconds,
                widgets=[widget.as_json() for widget in hardware.screen],
                console=hardware.console.lines(),
                tones=[*hardware.tones],
                leds=[*hardware.leds],
                published=[*hardware.published],
                screen_lines=describe(hardware.screen),
            )


def _stamps(folder: Path) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}
