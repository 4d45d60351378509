"""Runs and stops the script of a live board, and runs it again whenever its file is saved."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from packager.base.errors import PackError
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.script import Interpreter, ScriptRun

Stamp = tuple[int, int] | None


class ScriptKeeper:
    """Any thread may ask. Only `tend` and `close` act, and one thread calls those."""

    def __init__(
        self, path: Path | None, on_output: Callable[[str], None], note: Callable[[str], None]
    ) -> None:
        self.path = path
        self.state = "idle"  # Or running, finished, stopped or failed.
        self.on_start: Callable[[], None] = lambda: None
        self._on_output, self._note = on_output, note
        self._wants_start, self._wants_stop = path is not None, False
        self._run: ScriptRun | None = None
        self._process = ExitStack()
        self._stamps: dict[Path, Stamp] = {}
        self._is_being_saved = False

    def ask_to_run(self, path: Path) -> None:
        self.path, self._wants_start = path, True

    def ask_to_stop(self) -> None:
        self._wants_start, self._wants_stop = False, True

    def tend(
        self, hardware: Hardware, interpreter: Interpreter, may_start: Callable[[], bool]
    ) -> None:
        self._watch_files()
        if run := self._run:
            if self._wants_start or self._wants_stop:
                run.stop()
            if not run.tend(0):
                ending = "stopped" if run.was_stopped else "finished"
                self._end("failed" if run.has_failed else ending)
        self._wants_stop = self._wants_stop and self._run is not None
        if self.path and self._wants_start and not self._run and may_start():
            self._start(self.path, hardware, interpreter)

    def close(self) -> None:
        """The board is going off. Its script starts again when it comes back."""
        if self._run:
            self._end("stopped")
            self._wants_start = not self._wants_stop

    def _start(self, path: Path, hardware: Hardware, interpreter: Interpreter) -> None:
        self._wants_start, self._stamps = False, {path: _stamp(path)}
        hardware.forget_script()
        self.on_start()
        try:
            run = ScriptRun(path, hardware, self._on_output, self._note)
            self._process.enter_context(run.running(interpreter))
        except (PackError, OSError) as error:
            self._note(str(error))
            self.state = "failed"
        else:
            self._run, self.state = run, "running"

    def _end(self, state: str) -> None:
        self._process.close()
        self._watch_files()
        self._run, self.state = None, state

    def _watch_files(self) -> None:
        """An editor saves in several steps, so the files must hold still for one look."""
        for source in [*self._run.sources] if self._run else ():
            self._stamps.setdefault(source, _stamp(source))
        stamps = {path: _stamp(path) for path in self._stamps}
        has_changed, self._stamps = stamps != self._stamps, stamps
        if self._is_being_saved and not has_changed:
            self._wants_start = True
        self._is_being_saved = has_changed


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
