"""What a host types must reach the prompt: mpremote asks for it once, and then waits for ever."""

import shlex
from contextlib import closing, contextmanager

from mpremote.transport_serial import SerialTransport

from packager.boards.virtual import cm33
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.power import plug_in, start_engine
from tests.support.boards import micropython

PATIENCE_SECONDS = 20


@contextmanager
def connected(image, interpreter, files):
    with (
        start_engine(image.read_bytes()) as engine,
        plug_in(interpreter, files) as core,
        core.running(Hardware(engine)),
        closing(SerialTransport(core.port.name, timeout=PATIENCE_SECONDS)) as transport,
    ):
        yield transport


def test_ctrl_c_waits_for_an_interpreter_that_is_slow_to_start(level_image, tmp_path):
    slow = tmp_path / "slow"
    slow.write_text(f'#!/bin/sh\n/bin/sleep 1.5\nexec {shlex.quote(str(micropython()))} "$@"\n')
    slow.chmod(0o755)
    with connected(level_image(), slow, tmp_path) as transport:
        transport.serial.write(b"\r\x03\r\x01")
        printed = transport.read_until(1, cm33.RAW_BANNER)
    assert printed.endswith(cm33.RAW_BANNER)
    assert b"soft reboot" not in printed


def test_what_follows_a_fatal_ctrl_c_reaches_the_next_interpreter(
    level_image, tmp_path, monkeypatch
):
    with connected(level_image(), micropython(), tmp_path) as transport:
        assert transport.read_until(1, cm33.FRIENDLY_PROMPT).endswith(cm33.FRIENDLY_PROMPT)
        # With no handler, as just after a script ends.
        script = "import micropython, time; micropython.kbd_intr(-1); print(6 * 7); time.sleep(60)"
        transport.serial.write(script.encode() + b"\r")
        assert transport.read_until(1, b"42").endswith(b"42")
        monkeypatch.setattr(cm33, "_HOLD_SECONDS", 0)  # So the rest goes to the one that is dying.
        transport.serial.write(b"\x03\r\x01")
        printed = transport.read_until(1, cm33.RAW_BANNER)
    assert printed.endswith(cm33.RAW_BANNER)
