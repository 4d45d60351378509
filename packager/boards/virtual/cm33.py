"""Real MicroPython behind a pseudo-terminal that behaves as the kit's serial port does.

The unix port needs a terminal of its own, and ends at a soft reset. So it sits on an inner
pseudo-terminal, and a thread copies bytes between that and the port, and restarts it.
"""

import math
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from packager.base import processes
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.link import Link
from packager.boards.virtual.micropython import start_options

if sys.platform != "win32":  # It has no pseudo-terminals, so no MicroPython is started there.
    import termios
    import tty

CTRL_A, CTRL_C = b"\x01", b"\x03"
RAW_BANNER, FRIENDLY_PROMPT = b"raw REPL; CTRL-B to exit", b">>> "

_LOCAL_MODES = 3  # In the list that tcgetattr gives.
_HOLD_SECONDS = 0.5  # The longest that bytes wait for a reader, or for MicroPython's prompt.
_POLL_SECONDS, _BUSY_POLL_SECONDS = 0.02, 0.002  # The second applies while typed bytes wait.
_READ_BYTES = 4096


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
    def running(self, hardware: Hardware, *, run_main: bool = True) -> Iterator[None]:
        off = threading.Event()
        bridge = threading.Thread(target=_Bridge(self, hardware, off, run_main).run, daemon=True)
        bridge.start()
        try:
            yield
        finally:
            off.set()
            bridge.join()


class _Bridge:
    def __init__(
        self, core: Cm33, hardware: Hardware, off: threading.Event, run_main: bool
    ) -> None:
        self._micropython, self._files, self._port = core.micropython, core.files, core.port
        self._hardware, self._off, self._run_main = hardware, off, run_main
        self._reset = threading.Event()
        self._raw = False  # Whether the last prompt was the raw REPL's.
        self._typed = b""  # Not yet passed on. As on a kit, it outlasts a soft reset.
        self._passed_on = bytearray()  # To this interpreter, since the last Ctrl-C.
        self._recent = b""  # Enough of the output to find a prompt that came in two pieces.

    def run(self) -> None:
        while not self._off.is_set():
            with self._interpreter() as (process, terminal):
                self._copy(process, terminal)
            if process.returncode == -signal.SIGINT:  # As happens if its script had just ended.
                self._typed = bytes(self._passed_on) + self._typed
            self._passed_on.clear()
            if not self._off.is_set():
                self._hardware.on_soft_reset()
                self._hardware.forget_script()
            if self._reset.is_set():  # By machine.reset(). As on the kit, the other core runs on.
                self._reset.clear()
                self._raw, self._recent, self._typed = False, b"", b""
            elif not self._off.wait(_POLL_SECONDS):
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
        boot = f"boot_to_prompt({their_link.fileno()}, {self._run_main and not self._raw})"
        with (
            open(ours, "rb"),
            processes.running(
                **start_options(self._micropython, boot, self._files, "-i"),
                stdin=theirs,
                stdout=theirs,
                stderr=theirs,
                pass_fds=[their_link.fileno()],
            ) as process,
        ):
            os.close(theirs)
            their_link.close()
            yield process, ours

    def _copy(self, process: subprocess.Popen, terminal: int) -> None:
        """Returns when MicroPython ends, or the board is reset or turned off."""
        os.set_blocking(terminal, False)
        self._typed = CTRL_A * self._raw + self._typed
        hold_until = math.inf  # Ctrl-C would kill it until it has started, and printed its banner.
        while not (self._off.is_set() or self._reset.is_set()):
            patience = _BUSY_POLL_SECONDS if self._typed else _POLL_SECONDS
            ready, _, _ = select.select([terminal, self._port.board_end], [], [], patience)
            if terminal in ready:
                if not self._show(terminal):
                    return
                hold_until = min(hold_until, time.monotonic() + _HOLD_SECONDS)
            if self._port.board_end in ready:
                self._typed += os.read(self._port.board_end, _READ_BYTES)
            # MicroPython turns the terminal's signals on only while a script runs.
            in_script = self._typed and termios.tcgetattr(terminal)[_LOCAL_MODES] & termios.ISIG
            if in_script and CTRL_C in self._typed and time.monotonic() >= hold_until:
                process.send_signal(signal.SIGINT)
                self._typed = self._typed.rpartition(CTRL_C)[2]
                self._passed_on.clear()
                hold_until = time.monotonic() + _HOLD_SECONDS
            # Some releases discard what is typed before their prompt, so that waits a moment.
            if self._typed and not (in_script and time.monotonic() < hold_until):
                with suppress(OSError):
                    count = os.write(terminal, self._typed)
                    self._passed_on += self._typed[:count]
                    self._typed = self._typed[count:]

    def _show(self, terminal: int) -> bool:
        try:
            printed = os.read(terminal, _READ_BYTES)
        except OSError:  # Linux's way to say that the other end has closed.
            return False
        self._recent = self._recent[-len(RAW_BANNER) :] + printed
        if RAW_BANNER in self._recent or FRIENDLY_PROMPT in self._recent:
            self._raw = self._recent.rfind(RAW_BANNER) > self._recent.rfind(FRIENDLY_PROMPT)
        # The terminal adds a carriage return to lines that have one.
        self._port.write(printed.replace(b"\r\r\n", b"\r\n"))
        return bool(printed)

    def _answer(self, connection: socket.socket) -> None:
        with suppress(OSError), connection, connection.makefile("rb") as requests:
            Link(self._hardware, reset=self._reset.set).serve(requests, connection.sendall)
