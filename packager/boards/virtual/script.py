"""One run of a user's script, in an interpreter of its own on the board's first core."""

import codecs
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from packager.base import processes
from packager.base.text import read_text
from packager.boards.virtual import cpython_core, dialect
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.link import Link
from packager.boards.virtual.micropython import start_options

TIDYING_SECONDS = 2.0  # Of the board's time, that a script gets for its `finally` when stopped.
_SILENT_SECONDS = 3.0  # A script that makes no call for this long is in a loop that never sleeps.


@dataclass(frozen=True)
class Interpreter:
    micropython: Path | None  # None: CPython stands in.
    files: Path  # Becomes the board's file system.

    def start_options(self) -> dict[str, Any]:
        if self.micropython:
            return start_options(self.micropython, "run_script()", self.files)
        # -P keeps a file of the working folder, such as json.py, from replacing a module.
        module = ["-P", "-u", "-X", "utf8", "-m", cpython_core.__name__]
        return {"command": [sys.executable, *module, self.files]}


class ScriptRun:
    def __init__(
        self,
        path: Path,
        hardware: Hardware,
        on_output: Callable[[str], None],
        note: Callable[[str], None],
    ) -> None:
        self.sources: list[Path] = []  # The script, and the neighbours that it has imported.
        self.was_stopped = False
        self._path, self._hardware = path, hardware
        self._on_output, self._note = on_output, note
        self._remarked: set[str] = set()
        self._is_overdue = False
        self._tended_at = time.monotonic()
        source = self._read(path)
        self._link = Link(
            hardware,
            script=lambda: (source, path.name),
            neighbour_kind=self._neighbour_kind,
            neighbour_source=lambda name: self._read(path.parent / name),
            note=note,
            reset=self._reset,
        )

    @contextmanager
    def running(self, interpreter: Interpreter) -> Iterator[None]:
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with processes.running(**interpreter.start_options(), **pipes) as self._process:
            threads = [threading.Thread(target=t, daemon=True) for t in (self._answer, self._show)]
            for thread in threads:
                thread.start()
            try:
                yield
            finally:
                self._process.kill()
                for thread in threads:
                    thread.join(TIDYING_SECONDS)

    @property
    def has_failed(self) -> bool:
        return not self._is_overdue and bool(self._process.poll())

    def stop(self) -> None:
        """As Ctrl-C does. A script that goes on regardless is ended by force."""
        if not self.was_stopped:
            self.was_stopped = True
            self._link.raise_in_script(KeyboardInterrupt)
            self._hardware.clock.after(TIDYING_SECONDS, self._end_by_force)

    def tend(self, seconds: float) -> bool:
        """Waits a moment for the script to end, and keeps time going. False once it has ended."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
            return False
        clock, now = self._hardware.clock, time.monotonic()
        if self._link.silent_seconds > _SILENT_SECONDS:
            clock.count_silence(now - self._tended_at)
        self._tended_at = now
        clock.run_due_actions()
        return True

    def _end_by_force(self) -> None:
        if self._process.poll() is None:
            self._is_overdue = True
            self._process.kill()
            self._note(
                f"{self._path.name} was ended by force: it never sleeps, or it ignores Ctrl-C. "
                "On a kit, only a reset would stop it."
            )

    def _reset(self) -> None:
        self._note(f"{self._path.name} called machine.reset(), which ends it.")
        self._link.raise_in_script(SystemExit)

    def _read(self, path: Path) -> str:
        self.sources.append(path)
        source = read_text(path)
        for feature, line in dialect.lacking_on_kit(source).items():
            if feature not in self._remarked:
                self._remarked.add(feature)
                self._note(dialect.remark(path.name, line, feature))
        return source

    def _neighbour_kind(self, name: str) -> str | None:
        """Only Python files are within a script's reach, and the folders that hold them."""
        if not all(part.isidentifier() for part in name.removesuffix(".py").split("/")):
            return None
        path = self._path.parent / name
        if name.endswith(".py"):
            return "module" if path.is_file() else None
        is_package = (path / "__init__.py").is_file()
        is_plain_folder = any(path.glob("*.py")) and not path.with_suffix(".py").exists()
        return "package" if is_package or is_plain_folder else None

    def _answer(self) -> None:
        assert self._process.stderr
        try:
            send = partial(processes.send, self._process)
            self._link.serve(self._process.stderr, send, self._show_error)
        except BaseException:  # Or the script would wait for ever for its reply.
            self._process.kill()
            raise

    def _show_error(self, text: bytes) -> None:
        self._on_output(text.decode(errors="replace"))

    def _show(self) -> None:
        assert self._process.stdout
        pieces = iter(self._process.stdout.read1, b"")  # type: ignore[attr-defined]
        try:
            for text in codecs.iterdecode(pieces, "utf-8", errors="replace"):
                self._on_output(text.replace("\r\n", "\n"))
        except BrokenPipeError:  # Whoever read our own output has gone.
            self._process.kill()
