"""Real MicroPython behind a pseudo-terminal that behaves as the kit's serial port does.

The unix port needs a terminal of its own, and ends at a soft reset. So it sits on an inner
pseudo-terminal, and a thread copies bytes between that and the port, and restarts it.
"""

import json
import os
import select
import signal
import socket
import subprocess
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import mp_modules
from packager.base import processes
from packager.base.errors import PackError
from packager.boards.virtual.engine import Engine

CTRL_A, CTRL_C = b"\x01", b"\x03"
RAW_BANNER, FRIENDLY_PROMPT = b"raw REPL; CTRL-B to exit", b">>> "
HEAP = "224K"  # The kit has 112 KB, with pointers half the size.

_LOCAL_MODES = 3  # In the list that tcgetattr gives.
_HOLD_SECONDS = 0.5


class SerialPort:
    """The board's end of a pseudo-terminal. It keeps its name through resets."""

    def __init__(self) -> None:
        self.board_end, self._user_end = os.openpty()
        tty.setraw(self._user_end)
        os.set_blocking(self.board_end, False)
        self.name = os.ttyname(self._user_end)

    def write(self, data: bytes) -> None:
        """As on a wire, what nobody reads is lost."""
        while data:
            if not select.select([], [self.board_end], [], _HOLD_SECONDS)[1]:
                termios.tcflush(self._user_end, termios.TCIFLUSH)
            with suppress(BlockingIOError):
                data = data[os.write(self.board_end, data) :]

    def close(self) -> None:
        os.close(self.board_end)
        os.close(self._user_end)


@dataclass(frozen=True)
class Cm33:
    micropython: Path
    files: Path  # Becomes the board's file system.
    port: SerialPort

    @contextmanager
    def running(self, engine: Engine) -> Iterator[None]:
        off = threading.Event()
        bridge = threading.Thread(target=_Bridge(self, engine, off).run, daemon=True)
        bridge.start()
        try:
            yield
        finally:
            off.set()
            bridge.join()


class _Bridge:
    def __init__(self, core: Cm33, engine: Engine, off: threading.Event) -> None:
        self._micropython, self._files, self._port = core.micropython, core.files, core.port
        self._engine, self._off = engine, off
        self._reset = threading.Event()
        self._raw = False
        self._recent = b""

    def run(self) -> None:
        while not self._off.is_set():
            with self._interpreter() as (process, terminal):
                self._copy(process, terminal)
            if self._reset.is_set():  # As on the kit, the other core runs on.
                self._reset.clear()
                self._raw, self._recent = False, b""
            elif not self._off.wait(0.02):
                self._port.write(b"MPY: soft reboot\r\n")

    @contextmanager
    def _interpreter(self) -> Iterator[tuple[subprocess.Popen, int]]:
        ours, theirs = os.openpty()
        modes = termios.tcgetattr(theirs)
        modes[_LOCAL_MODES] = termios.ISIG  # No echo and no line editing while a script runs.
        modes[tty.CC][termios.VMIN] = 1
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
        link, their_link = socket.socketpair()
        threading.Thread(target=self._answer, args=(link,), daemon=True).start()
        # mpremote expects a soft reset to skip main.py and to stay in the raw REPL.
        boot = f"__import__('virtual_boot').boot({their_link.fileno()}, {not self._raw})"
        with (
            open(ours, "rb"),
            processes.running(
                [self._micropython, "-X", f"heapsize={HEAP}", "-i", "-c", boot],
                stdin=theirs,
                stdout=theirs,
                stderr=theirs,
                cwd=self._files,
                env={"MICROPYPATH": str(Path(mp_modules.__file__).parent)},
                pass_fds=[their_link.fileno()],
            ) as process,
        ):
            os.close(theirs)
            their_link.close()
            yield process, ours

    def _copy(self, process: subprocess.Popen, terminal: int) -> None:
        """Returns when MicroPython ends, or the board is reset or turned off."""
        os.set_blocking(terminal, False)
        typed = CTRL_A if self._raw else b""
        hold_until = time.monotonic() + _HOLD_SECONDS
        while not (self._off.is_set() or self._reset.is_set()):
            sources = [terminal, self._port.board_end]
            ready = select.select(sources, [], [], 0.002 if typed else 0.02)[0]
            if terminal in ready and not self._show(terminal):
                return
            if self._port.board_end in ready:
                typed += os.read(self._port.board_end, 4096)
            in_script = typed and termios.tcgetattr(terminal)[_LOCAL_MODES] & termios.ISIG
            if in_script and CTRL_C in typed and time.monotonic() >= hold_until:
                process.send_signal(signal.SIGINT)
                typed = typed.rpartition(CTRL_C)[2]
                hold_until = time.monotonic() + _HOLD_SECONDS
            # On its way to the prompt MicroPython drops its input, so that is held for a moment.
            if typed and not (in_script and time.monotonic() < hold_until):
                with suppress(OSError):
                    typed = typed[os.write(terminal, typed) :]

    def _show(self, terminal: int) -> bool:
        try:
            printed = os.read(terminal, 4096)
        except OSError:  # Linux's way to say that the other end has closed.
            return False
        self._recent = self._recent[-len(RAW_BANNER) :] + printed
        if RAW_BANNER in self._recent or FRIENDLY_PROMPT in self._recent:
            self._raw = self._recent.rfind(RAW_BANNER) > self._recent.rfind(FRIENDLY_PROMPT)
        # The terminal adds a carriage return to lines that have one.
        self._port.write(printed.replace(b"\r\r\n", b"\r\n"))
        return bool(printed)

    def _answer(self, link: socket.socket) -> None:
        with suppress(OSError), link, link.makefile("rb") as requests:
            for request in requests:
                serial, function, arguments = json.loads(request)
                if function == "reset":
                    self._reset.set()
                    continue
                try:
                    reply = [serial, None, self._engine.call(function, *arguments)]
                except PackError as error:
                    reply = [serial, error.problem, None]
                link.sendall(json.dumps(reply, ensure_ascii=False).encode() + b"\n")
