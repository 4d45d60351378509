"""`sim` and `sim --screen`: keeps the virtual board running in real time, while others use it."""

import code
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from packager.base.errors import PackError
from packager.base.interaction import Interaction
from packager.boards.check import Model
from packager.boards.virtual.bench.bench import Bench
from packager.boards.virtual.cm33 import Cm33
from packager.boards.virtual.cpython import board_namespace
from packager.boards.virtual.hardware import KEPT_ITEMS, Hardware
from packager.boards.virtual.journal import Journal
from packager.boards.virtual.micropython import obtain_micropython
from packager.boards.virtual.power import plug_in
from packager.boards.virtual.script import Interpreter
from packager.commands.sim.script_keeper import ScriptKeeper
from packager.commands.sim.simulation import Simulation

POLL_SECONDS = 0.05
POLLS_PER_LISTING = 20  # Rows may be staged, and scripts made, at any time.


class _Logged(Interaction):
    """Keeps a copy of each note for the page."""

    def __init__(self, terminal: Interaction, log: Journal[tuple[str, str]]) -> None:
        self._terminal, self._log = terminal, log

    @contextmanager
    def step(self, doing: str) -> Iterator[None]:
        self.note(f"{doing}...")
        yield

    def note(self, text: str) -> None:
        self._log.add(("note", text))
        self._terminal.note(text)


class LiveBoard:
    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.bench = Bench(simulation.recordings)  # It outlasts a restart, as the world does.
        self.log: Journal[tuple[str, str]] = Journal(KEPT_ITEMS)  # Each is "print" or "note".
        self.interaction = _Logged(simulation.interaction, self.log)
        self.scripts = ScriptKeeper(simulation.script, self._on_output, self.interaction.note)
        self.scripts.on_start = self.log.clear
        self.hardware: Hardware | None = None  # None while the board restarts.
        self.models: list[Model] = []
        self.script_choices: dict[str, Path] = {}  # By name.
        self.port: str | None = None
        self.on_power: Callable[[Hardware], None] = lambda hardware: None
        self._unplayed = sorted(simulation.cues, key=lambda cue: cue.seconds)
        self._started_at: float | None = None

    def keep_running(self, on_ready: Callable[[], None], *, offers_prompt: bool) -> None:
        """Until interrupted, or its time is up. When flashed, it restarts on the same port."""
        board, terminal = self.simulation.board, self.simulation.interaction
        interpreter = Interpreter(obtain_micropython(terminal), board.files)
        with board.kept_running(terminal), plug_in(interpreter.micropython, board.files) as cm33:
            self.port = cm33.port.name if cm33 else None
            while True:
                flash_stamp = board.flash_stamp()
                with self._turned_on(cm33) as hardware:
                    if self.port:
                        board.sim.announce(self.port, flash_stamp)
                    on_ready()
                    if offers_prompt and not cm33:
                        return code.interact("", local=board_namespace(hardware, board.files))
                    if not self._run_until_flashed(hardware, interpreter, flash_stamp):
                        return None
                self.interaction.note("The board was flashed, and restarts.")

    @contextmanager
    def _turned_on(self, cm33: Cm33 | None) -> Iterator[Hardware]:
        simulation, board = self.simulation, self.simulation.board
        image = board.flash_file.read_bytes()  # No lock: the command that flashed still holds it.
        board.describe(image, has_micropython=cm33 is not None)
        with board.start_engine(image, self.bench, self.interaction) as engine:
            hardware = Hardware(engine)
            hardware.on_soft_reset = self.scripts.ask_to_stop
            simulation.report_changes(engine)
            simulation.report_events(hardware, self.interaction.note)
            self.on_power(hardware)
            self._list_choices(hardware)
            if simulation.row or (simulation.recordings and not self.scripts.path):
                try:
                    simulation.select(engine, simulation.recordings)
                except PackError as error:  # A model may be added or removed while it runs.
                    if simulation.row and self._started_at is None:
                        raise
                    self.interaction.note(str(error))
            prompt = cm33.running(hardware, run_main=not self.scripts.path) if cm33 else None
            with engine.sensing(), prompt or nullcontext(), closing(self.scripts):
                self.hardware = hardware
                try:
                    yield hardware
                finally:
                    self.hardware = None

    def _run_until_flashed(self, hardware: Hardware, interpreter: Interpreter, stamp: str) -> bool:
        """False if the time was up first."""
        board, polls = self.simulation.board, 0
        self._started_at = self._started_at or time.monotonic()
        # A script would select its own model under the check that follows a flash.
        tend = partial(self.scripts.tend, hardware, interpreter, may_start=board.is_unclaimed)
        while board.flash_stamp() == stamp:
            seconds = time.monotonic() - self._started_at
            if seconds >= (self.simulation.seconds or math.inf):
                return False
            tend()
            while self._unplayed and self._unplayed[0].seconds <= seconds:
                self._unplayed.pop(0).play(hardware)
            if (polls := polls + 1) % POLLS_PER_LISTING == 0:
                self._list_choices(hardware)
            time.sleep(POLL_SECONDS)
        return True

    def _list_choices(self, hardware: Hardware) -> None:
        """The scripts of the working folder with the one that was given, and the board's rows."""
        paths = [*sorted(Path.cwd().glob("*.py")), *filter(None, [self.simulation.script])]
        self.script_choices = {path.name: path for path in paths}
        with suppress(PackError):  # A crash has been reported already.
            self.models = hardware.engine.models()

    def _on_output(self, text: str) -> None:
        self.log.add(("print", text))
        self.simulation.on_output(text)
