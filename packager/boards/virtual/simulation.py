"""What `sim` does: keeps the virtual board running, runs a script, or plays a recording."""

from __future__ import annotations

import code
import math
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packager.base import processes
from packager.base.errors import PackError
from packager.base.interaction import SILENT, Interaction
from packager.boards.check import ROWS_READ_AS_SETS, Expected, Result, find_row
from packager.boards.virtual.board import VirtualBoard
from packager.boards.virtual.cpython import board_namespace
from packager.boards.virtual.engine import STEPS_PER_SECOND, Engine
from packager.boards.virtual.micropython import obtain_micropython
from packager.boards.virtual.power import plug_in, start_engine
from packager.engine.contract import Sensor

if TYPE_CHECKING:
    from packager.boards.virtual.cm33 import Cm33

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Change:
    """A verdict that differs from the one before, `seconds` of signal after the select."""

    seconds: float
    name: str
    result: Result


@dataclass
class Simulation:
    board: VirtualBoard
    row: Expected | None = None  # To select. With a recording, the default is the newest that fits.
    on_ready: Callable[[str | None], None] = lambda port: None  # None: there is no serial port.
    on_change: Callable[[Change], None] = lambda change: None
    interaction: Interaction = SILENT

    def play_once(self) -> None:
        """Plays the recording through, as fast as the core goes, on a board of its own."""
        recording = self.board.recording
        assert recording
        image = self.board.image(self.interaction)
        with start_engine(image, recording, self.board.quirks) as engine:
            self._watch(engine, until=recording.seconds)
            if not self._select(engine):
                raise self._nothing_runs()
            for _ in range(math.ceil(recording.seconds * STEPS_PER_SECOND)):
                engine.step()

    def keep_running(self) -> None:
        """Until interrupted. The board restarts, on the same port, whenever it is flashed."""
        board = self.board
        with self._plugged_in() as cm33:
            while True:
                flash_stamp = board.flash_stamp()
                with self._turned_on(cm33) as engine:
                    self._watch(engine)
                    if (self.row or board.recording) and not self._select(engine):
                        self.interaction.note(self._nothing_runs().problem)
                    if cm33:
                        board.sim.announce(cm33.port.name, flash_stamp)
                    self.on_ready(cm33.port.name if cm33 else None)
                    if not cm33 and self.interaction.can_ask:
                        code.interact("", local=board_namespace(engine, board.files))
                        return
                    while board.flash_stamp() == flash_stamp:
                        time.sleep(POLL_SECONDS)
                self.interaction.note("The board was flashed, and restarts.")

    def run_script(self, script: Path) -> None:
        """The script's output goes straight to this process's."""
        with self._plugged_in() as cm33, self._turned_on(cm33) as engine:
            if self.row:
                self._watch(engine)
                if not self._select(engine):
                    raise self._nothing_runs()
            self.interaction.note(f"Running {script.name} on {self.board.label}.")
            if cm33:
                ran = _run_through_mpremote(script, cm33.port.name)
            else:
                ran = _run_in_cpython(script, engine, self.board.files)
        if not ran:
            raise PackError(f"{script.name} ended with an exception.")

    @contextmanager
    def _plugged_in(self) -> Iterator[Cm33 | None]:
        """None where there is no MicroPython, and so no serial port."""
        micropython = obtain_micropython(self.interaction)
        with (
            self.board.kept_running(self.interaction),
            plug_in(micropython, self.board.files) as cm33,
        ):
            yield cm33

    @contextmanager
    def _turned_on(self, cm33: Cm33 | None) -> Iterator[Engine]:
        board = self.board
        image = board.flash_file.read_bytes()  # Unclaimed: the command that flashed waits for us.
        board.describe(image, has_micropython=cm33 is not None)
        with (
            start_engine(image, board.recording, board.quirks) as engine,
            engine.sensing(),
            cm33.running(engine) if cm33 else nullcontext(),
        ):
            yield engine

    def _nothing_runs(self) -> PackError:
        which = f'"{self.row.title}"' if self.row else "any model on the virtual board"
        use = f" for {self.board.recording.sensor} data" if self.board.recording else ""
        return PackError(
            f"Could not start {which}{use}.",
            "`bento-pack list` shows the rows and their sensors. The built-in ones are empty.",
        )

    def _watch(self, engine: Engine, until: float = math.inf) -> None:
        """Reports the changes of verdict from now on, whoever selects what."""
        last: tuple[int, int] | None = None

        def watch(result: Result, seconds: float) -> None:
            nonlocal last
            if (result["index"], result["top"]) != last and seconds <= until:
                last = result["index"], result["top"]
                self.on_change(Change(seconds, engine.call("model", last[0])["name"], result))

        engine.on_result = watch

    def _select(self, engine: Engine) -> bool:
        models = [engine.call("model", index) for index in range(engine.call("count"))]
        recording = self.board.recording
        rows = [find_row(models, self.row)] if self.row else models[::-1]
        return any(
            engine.call("select", row["index"])
            for row in rows
            if row["index"] not in ROWS_READ_AS_SETS
            and (not recording or [*Sensor][row["sensor"]] is recording.sensor)
        )


def _run_through_mpremote(script: Path, port: str) -> bool:
    # Without -P, a file of the working folder such as serial.py would run in place of a module.
    mpremote = [sys.executable, "-P", "-m", "mpremote", "connect", port, "resume", "run"]
    with processes.running([*mpremote, script.resolve()]) as child:
        return child.wait() == 0


def _run_in_cpython(script: Path, engine: Engine, files: Path) -> bool:
    try:
        exec(compile(script.read_bytes(), script.name, "exec"), board_namespace(engine, files))
    except Exception as error:
        assert error.__traceback__
        traceback.print_exception(error.with_traceback(error.__traceback__.tb_next))
        return False
    return True
