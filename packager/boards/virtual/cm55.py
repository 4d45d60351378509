"""Runs the stand-in firmware, and speaks its end of `lib/cm55_core/model_link.c`."""

import queue
import struct
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from tempfile import TemporaryDirectory

from packager.base import processes
from packager.base.errors import PackError
from packager.native.qemu import EXIT_FAULT, EXIT_STACK_OVERFLOW, QEMU_HINT, find_qemu, qemu_command

ANSWER_SECONDS = 15.0  # As long as the kit's select() waits.

_ELF_MACHINE = slice(18, 20)  # The header's e_machine field.
_ELF_ARM = b"\x28\0"
_EXITS = {
    EXIT_STACK_OVERFLOW: "a model overflowed the inference task's stack of 6 KB",
    EXIT_FAULT: "a model made the Cortex-M55 fault",
}


class Operation(IntEnum):
    STATUS = 0
    ROW = 1
    START = 2
    STOP = 3
    UNLOAD = 4
    DEFINE_SET = 5
    FEED = 6
    ADD_STAGED = 7


class CoreStoppedError(PackError):
    """Begins as a kit's error for a dead engine does, and adds the cause, which a kit cannot."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"edge_ai: model link timeout: {cause}")


def is_for_cortex_m(image: bytes) -> bool:
    return image.startswith(b"\x7fELF") and image[_ELF_MACHINE] == _ELF_ARM


class Cm55:
    def __init__(self, process: subprocess.Popen) -> None:
        self.on_verdict: Callable[[bytes], None] = lambda verdict: None
        self.servers: dict[bytes, Callable[[bytes], bytes]] = {}  # By a call's first character.
        self._process = process
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._stopped: str | None = None
        self._last_noise = b""
        threading.Thread(target=self._read, daemon=True).start()

    def request(
        self, operation: Operation, argument: int = 0, count: int = 0, payload: bytes = b""
    ) -> bytes:
        if self._stopped:
            raise CoreStoppedError(self._stopped)
        self._send(struct.pack("<3I", operation, argument, count) + payload)
        while True:
            line = self._next_line()
            if line.startswith(b"="):
                return bytes.fromhex(line[1:].decode())
            if line.startswith(b"!"):
                self.on_verdict(bytes.fromhex(line[1:].decode()))
            elif serve := self.servers.get(line[:1]):
                self._serve(serve, bytes.fromhex(line[1:].decode()))
            else:
                self._last_noise = line.strip()

    def close(self) -> None:
        self._stopped = "the board is off"
        self._process.kill()  # While the firmware waits for input, QEMU ignores gentler signals.

    def _serve(self, serve: Callable[[bytes], bytes], call: bytes) -> None:
        try:
            self._send(serve(call))
        except RuntimeError as error:
            # A Studio export would ignore an error code and repeat its old scores, so stop it.
            self._stopped = f"LiteRT cannot run a model's network: {error}"
            raise CoreStoppedError(self._stopped) from None

    def _send(self, message: bytes) -> None:
        processes.send(self._process, message.hex().encode() + b"\n")

    def _read(self) -> None:
        with suppress(OSError, ValueError):  # Its output is closed when the board is turned off.
            for line in self._process.stdout or ():
                self._lines.put(line)
        self._lines.put(b"")

    def _next_line(self) -> bytes:
        try:
            if line := self._lines.get(timeout=ANSWER_SECONDS):
                return line
            status = self._process.wait()
            said = self._last_noise.decode(errors="replace")
            self._stopped = _EXITS.get(status, f"the firmware ended with status {status} {said}")
        except queue.Empty:
            self._process.kill()
            self._stopped = f"a model did not return within {ANSWER_SECONDS:g} s"
        raise CoreStoppedError(self._stopped.strip())


@contextmanager
def start_cm55(image: bytes) -> Iterator[Cm55]:
    """Runs a copy, so that the board can be flashed meanwhile."""
    with TemporaryDirectory(prefix="bento-pack-") as folder:
        copy = Path(folder, "firmware.exe")
        copy.write_bytes(image)
        copy.chmod(0o700)
        if not is_for_cortex_m(image):
            command = [str(copy)]
        elif find_qemu():
            command = [*qemu_command(copy), "-icount", "shift=0"]  # 1 ns for each instruction.
        else:
            raise PackError(
                "The virtual board's firmware was built for QEMU, which is not installed now.",
                f"Run `bento-pack flash` to build it for this computer. Or: {QEMU_HINT}",
            )
        pipe = subprocess.PIPE
        with (
            processes.running(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
            ) as process,
            closing(Cm55(process)) as cm55,
        ):
            yield cm55
