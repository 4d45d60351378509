"""MicroPython's raw REPL on a serial port, through mpremote's transport and with no soft reset."""

import errno
import io
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

import serial
from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from packager.base.errors import PackError
from packager.boards.repl import Repl

BAUD_RATE = 115_200
BOOT_SECONDS = 30.0  # After power-on, the kit's second core answers in about 15.
HANDSHAKE_SECONDS = 1.0

# The kit polls a 256-byte ring, which mpremote's 256-byte writes could overrun.
_CHUNK_BYTES = 128
_CHUNK_SECONDS = 0.015
_CTRL_D, _RAW_BANNER = b"\x04", b"raw REPL; CTRL-B to exit\r\n"
_SKIP_MAIN = (
    "Unplug the kit for ten seconds, and hold its user button while you plug it in: that skips "
    "main.py."
)


class PortLostError(PackError):
    def __init__(self, port: str) -> None:
        super().__init__(
            f"The connection to {port} was lost.",
            "Was the cable pulled? Plug it back in, wait for the board to start, and try again.",
        )


@contextmanager
def open_repl(port: str, *, virtual: bool = False) -> Iterator[Repl]:
    """Interrupts whatever the board is running, and leaves it at its ordinary prompt."""
    repl = _SerialRepl(port)
    if not virtual:
        repl.boot_seconds, repl.select_spacing_seconds = BOOT_SECONDS, 1.0
    try:
        yield repl
    finally:
        repl.close()


class _Transport(SerialTransport):  # type: ignore[misc]
    """Bounds every wait, paces writes and tolerates doubled carriage returns."""

    heard = b""

    def __init__(self, port: str) -> None:
        super().__init__(port, BAUD_RATE, timeout=HANDSHAKE_SECONDS)
        self.serial.write_timeout = 2 * HANDSHAKE_SECONDS
        self._write, self.serial.write = self.serial.write, self._write_paced

    def _write_paced(self, data: bytes) -> None:
        for start in range(0, len(data), _CHUNK_BYTES):
            self._write(data[start : start + _CHUNK_BYTES])
            if not self.use_raw_paste:  # Raw paste has flow control.
                time.sleep(_CHUNK_SECONDS)

    def read_until(self, _: int, ending: bytes, timeout: float | None = None, **__: Any) -> bytes:
        """mpremote's own never returns from a board that never stops printing."""
        deadline = time.monotonic() + (timeout or HANDSHAKE_SECONDS)
        data = bytearray()
        while not data.endswith(ending) and time.monotonic() < deadline:
            byte = self.serial.read(1)
            if not (byte == b"\r" and data.endswith(byte)):
                data += byte
        self.heard = (self.heard + data)[-200:]
        return bytes(data)


class _SerialRepl(Repl):
    def __init__(self, port: str) -> None:
        super().__init__()
        self._port = port
        try:
            self._transport = _Transport(port)
        except (TransportError, ValueError, OSError):
            raise why_port_will_not_open(port) or _busy(port) from None

    def run(self, code: str, timeout: float) -> str:
        try:
            with redirect_stdout(io.StringIO()):  # mpremote prints what it did not expect.
                if not self._transport.in_raw_repl:
                    self._interrupt()
                self._transport.in_raw_repl = False  # Until the exchange ends in step.
                printed, _ = self._transport.exec_raw(code, timeout=timeout)
        except (TransportError, struct.error, serial.SerialTimeoutException):
            return ""
        except OSError:
            raise PortLostError(self._port) from None
        self._transport.in_raw_repl = True
        return printed.decode(errors="replace")

    def soft_reset(self) -> None:
        self._caller_loaded = False
        try:
            self._transport.serial.write(_CTRL_D)
            printed = self._transport.read_until(1, _RAW_BANNER, BOOT_SECONDS)
        except OSError:
            raise PortLostError(self._port) from None
        self._transport.in_raw_repl = printed.endswith(_RAW_BANNER)  # Or `run` interrupts boot.py.

    def close(self) -> None:
        if self._transport.in_raw_repl:
            self.tidy()
        with suppress(OSError):
            self._transport.exit_raw_repl()
        # The transport's own close fails on a port that has gone, or has no modem lines.
        self._transport.serial.close()

    def _interrupt(self) -> None:
        deadline = time.monotonic() + max(self.boot_seconds, 5 * HANDSHAKE_SECONDS)
        self._transport.heard = b""
        while time.monotonic() < deadline:
            with suppress(TransportError, serial.SerialTimeoutException):
                self._transport.enter_raw_repl(soft_reset=False)
                return
        raise _why_there_is_no_prompt(self._port, self._transport.heard)


def why_port_will_not_open(port: str) -> PackError | None:
    """mpremote keeps the cause to itself, so pyserial is asked."""
    try:
        serial.serial_for_url(port, BAUD_RATE, exclusive=True).close()
        return None
    except (OSError, ValueError) as error:
        code, text = getattr(error, "errno", None), str(error)
    # On Windows pyserial gives only the text, and a busy port is "access denied".
    if code in (errno.EBUSY, errno.EAGAIN) or (sys.platform == "win32" and "Permission" in text):
        return _busy(port)
    if code in (errno.EACCES, errno.EPERM):
        return PackError(
            f"Permission to open {port} was denied.",
            "Run `sudo usermod -aG dialout $USER` (the group is uucp on Arch), and log in again.",
        )
    if code == errno.ENOENT or "FileNotFoundError" in text:
        return PackError(
            f"There is no port {port}.",
            "Plug in a data cable (on a kit, to KitProg3's socket). `mpremote devs` lists ports.",
        )
    return PackError(
        f"{port} did not open as a serial port: {text}",
        "`bento-pack doctor` lists the kits' ports.",
    )


def _busy(port: str) -> PackError:
    return PackError(
        f"The port {port} is busy.",
        "Close the program that has it open: Thonny, mpremote, an IDE or a serial monitor.",
    )


def _why_there_is_no_prompt(port: str, heard: bytes) -> PackError:
    if not heard:
        return PackError(
            f"The board on {port} is silent.",
            f"Its main.py may never sleep. {_SKIP_MAIN} If it stays silent, its firmware may have "
            "no MicroPython: the SDK's mtb-only variant has none.",
        )
    text = heard.decode(errors="replace")
    last = repr(text[-60:])
    if text.count("\ufffd") + text.count("\0") > len(text) // 8:
        return PackError(
            f"The board on {port} sends noise, and no prompt: {last}",
            "Check that this port is the kit's. Then try another cable, with no hub.",
        )
    return PackError(
        f"The board on {port} is running something that Ctrl-C does not stop. It printed {last}",
        "A main.py that never sleeps, or that catches KeyboardInterrupt, does this. "
        f"{_SKIP_MAIN} Then put a time.sleep_ms() in the loop.",
    )
