"""Faults of ports, cables and boards, each on a pseudo-terminal."""

import os
import threading
from contextlib import closing

import pytest
import serial

from packager.base.errors import PackError
from packager.boards import serial_repl
from packager.boards.check import Expected
from packager.boards.deploy import check_boards
from packager.boards.kit import Kit
from tests.support.fake_kits import Cable, cabled_board, unchanged

NOBODY = 65534


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(serial_repl, "BOOT_SECONDS", 1.0)
    monkeypatch.setattr(serial_repl, "HANDSHAKE_SECONDS", 0.3)


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(serial_repl, "BOOT_SECONDS", 20.0)
    monkeypatch.setattr(serial_repl, "HANDSHAKE_SECONDS", 1.0)


@pytest.fixture
def plug_in(level_image, tmp_path):
    def with_files(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        return cabled_board(level_image(), tmp_path)

    return with_files


def verdict(port):
    (report,) = check_boards([Kit(port)], [Expected("Level", ["flat", "tilted"])])
    return report.result["label"]


def failure(port):
    with pytest.raises(PackError) as caught:
        verdict(port)
    return str(caught.value)


def test_missing_port(tmp_path):
    assert "There is no port" in failure(str(tmp_path / "ttyACM0"))


def test_a_file_that_is_no_port(tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "did not open as a serial port" in failure(str(tmp_path / "notes"))
    assert (tmp_path / "notes").read_text() == "mine"


def test_busy_port():
    with closing(Cable()) as cable, serial.Serial(cable.name, exclusive=True):
        assert "is busy" in failure(cable.name)


def test_forbidden_port():
    user = os.geteuid()
    with closing(Cable()) as cable, pytest.raises(PackError, match="dialout"):
        os.chmod(cable.name, 0)
        os.seteuid(user or NOBODY)  # Nothing is forbidden to root.
        try:
            with serial_repl.open_repl(cable.name):
                pass
        finally:
            os.seteuid(user)


@pytest.mark.parametrize(
    ("chatter", "advice"),
    [(b"", "is silent"), (b"\xff\x00\xfe\x80", "sends noise"), ("วัด 1\r\n".encode(), "Ctrl-C")],
)
def test_no_prompt(chatter, advice):
    with closing(Cable(chatter=chatter)) as cable:
        assert advice in failure(cable.name)


def test_main_py_that_swallows_ctrl_c(plug_in):
    stubborn = "import time\nwhile 1:\n try:\n  while 1: print('tick'); time.sleep(.05)\n except: 0"
    with plug_in(main=stubborn) as cable:
        message = failure(cable.name)
        assert "Ctrl-C does not stop" in message and "user button" in message


def test_main_py_is_interrupted_and_never_rerun(plug_in, tmp_path, patient):
    count_run = "with open('runs', 'a') as runs: runs.write('x')\n"
    loop = "import time\nwhile 1: print('>OK\\x04'); time.sleep(.01)"
    with plug_in(main=count_run + loop) as cable:
        assert verdict(cable.name) == "flat"
    assert (tmp_path / "runs").read_text() == "x"


def test_board_that_is_still_booting(plug_in, patient):
    slow_engine = (
        "import edge_ai\nreal = edge_ai.models\n"
        "def once():\n edge_ai.models = real\n raise OSError('edge_ai: model link timeout')\n"
        "edge_ai.models = once"
    )
    with plug_in(boot=slow_engine) as cable:
        cable.to_board, cable.chatter = (lambda data: b""), b"[boot] \xaa\x55\x00\r\n"

        def finish_booting():
            cable.to_board, cable.chatter = unchanged, b""

        threading.Timer(1, finish_booting).start()
        assert verdict(cable.name) == "flat"


def test_doubled_carriage_returns(plug_in, patient):
    with plug_in() as cable:
        cable.to_host = lambda data: data.replace(b"\n", b"\r\n")
        assert verdict(cable.name) == "flat"


def test_board_that_prints_while_it_is_checked(plug_in, patient):
    talker = "import _thread, time\ndef talk():\n while 1: print('wifi: retry'); time.sleep(.05)\n"
    with plug_in(boot=talker + "_thread.start_new_thread(talk, ())") as cable:
        assert verdict(cable.name) == "flat"


def losing_one_byte_of(marker):
    lost = []

    def carry(data):
        if lost or marker not in data:
            return data
        lost.append(at := data.index(marker))
        return data[:at] + data[at + 1 :]

    return carry, lost


@pytest.mark.parametrize(
    ("direction", "marker"),
    [
        ("to_board", b"binascii"),
        ("to_board", b"\x01"),
        ("to_board", b"\x04"),
        ("to_board", b"'import"),
        ("to_host", b"raw REPL"),
        ("to_host", b"oaded"),
        ("to_host", b"7b22"),
    ],
)
def test_a_lost_byte_is_survived(plug_in, patient, direction, marker):
    with plug_in() as cable:
        carry, lost = losing_one_byte_of(marker)
        setattr(cable, direction, carry)
        assert verdict(cable.name) == "flat"
        assert lost


def test_a_lost_byte_neither_changes_a_call_nor_repeats_it(plug_in, patient):
    with plug_in() as cable, serial_repl.open_repl(cable.name) as repl:
        repl.call("import sys")
        cable.to_board, lost_digit = losing_one_byte_of(b"12345")
        cable.to_host, lost_reply = losing_one_byte_of(b"7b22")
        repl.call("sys.path.append(12345)")
        assert [entry for entry in repl.call("sys.path") if isinstance(entry, int)] == [12345]
        assert lost_digit
        assert lost_reply


def test_cable_pulled(plug_in, patient):
    with plug_in() as cable:
        cable.to_board = lambda data: (cable.pull() or b"") if b"select" in data else data
        assert "Was the cable pulled?" in failure(cable.name)


def test_firmware_without_edge_ai(plug_in, patient):
    with plug_in(boot="import sys\ndel sys.modules['edge_ai']") as cable:
        assert "has no edge_ai" in failure(cable.name)
