"""Stand-ins for kits on USB: virtual boards behind cables that can be faulty or pulled."""

import os
import select
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from packager.boards.virtual.cm33 import SerialPort
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.power import plug_in, start_engine
from packager.boards.virtual.tree import create_tree
from tests.support.boards import MODUSTOOLBOX, micropython


def unchanged(data):
    return data


class Cable:
    """A pseudo-terminal whose bytes pass through `to_board` and `to_host`. With no board on its far
    end, it repeats `chatter`."""

    def __init__(self, board_port=None, chatter=b""):
        self.to_board = self.to_host = unchanged
        self.chatter = chatter
        self._port = SerialPort()
        self.name = self._port.name
        self._board = serial.Serial(board_port, timeout=0) if board_port else None
        self._pulled = threading.Event()
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def pull(self):
        self._pulled.set()

    def close(self):
        self.pull()
        self._thread.join()

    def _carry(self):
        ends = [self._port.board_end, *([self._board] if self._board else [])]
        with closing(self._port), suppress(serial.SerialException):
            while not self._pulled.is_set():
                ready = select.select(ends, [], [], 0.01)[0]
                if self._port.board_end in ready:
                    sent = self.to_board(os.read(self._port.board_end, 4096))
                    if self._board:
                        self._board.write(sent)
                if self._board in ready:
                    self._port.write(self.to_host(self._board.read(4096)))
                self._port.write(self.chatter)
        if self._board:
            self._board.close()


@contextmanager
def cabled_board(image, files, recording=None):
    files.mkdir(exist_ok=True)
    with (
        start_engine(image.read_bytes(), recording) as engine,
        engine.sensing(10),
        plug_in(micropython(), files) as cm33,
        cm33.running(Hardware(engine)),
        closing(Cable(cm33.port.name)) as cable,
    ):
        yield cable


class Bench:
    """An SDK tree that make builds, and kits. A person power-cycles each kit that is flashed."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.sdk = create_tree(folder / "sdk")
        self.ports = {}  # By serial number.
        self._done = threading.Event()
        self._people = []
        monkeypatch.setenv("CY_TOOLS_PATHS", str(MODUSTOOLBOX))
        monkeypatch.setenv("FLASHER", f"sh '{MODUSTOOLBOX / 'flasher.sh'}' '{folder}'")
        monkeypatch.setattr(list_ports, "comports", self._usb_ports)

    def plug_in(self, serial_number, image, *, flasher=None, comes_back=True, **board):
        """`flasher` is shell code that replaces the flashing of this kit."""
        (self.folder / f"{serial_number}.elf").write_bytes(image.read_bytes())
        if flasher is not None:
            (self.folder / f"{serial_number}.sh").write_text(flasher)
        micropython()
        person = threading.Thread(target=self._attend, args=(serial_number, comes_back, board))
        self._people.append(person)
        person.start()
        while serial_number not in self.ports and person.is_alive():
            time.sleep(0.01)

    def close(self):
        self._done.set()
        for person in self._people:
            person.join()

    def _attend(self, serial_number, comes_back, board):
        flash = self.folder / f"{serial_number}.elf"
        while not self._done.is_set():
            flashed = flash.stat().st_mtime_ns
            with ExitStack() as power:
                cable = power.enter_context(cabled_board(flash, flash.with_suffix(""), **board))
                self.ports[serial_number] = cable.name
                power.callback(self.ports.pop, serial_number)
                while flash.stat().st_mtime_ns == flashed and not self._done.wait(0.02):
                    pass
            self._done.wait(0.5 if comes_back else None)

    def _usb_ports(self):
        adapter = ListPortInfo("/dev/ttyUSB-not-a-kit", skip_link_detection=True)
        adapter.vid, adapter.pid = 0x0403, 0x6001
        ports = [adapter]
        for serial_number, device in [*self.ports.items()]:
            ports.append(kit := ListPortInfo(device, skip_link_detection=True))
            kit.vid, kit.pid, kit.serial_number = 0x04B4, 0xF155, serial_number
        return ports
