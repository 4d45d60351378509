"""What the page may ask for. Each request is a JSON object, and anything else is refused."""

import base64
import json
import re
import threading
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from packager.base.errors import InputError, PackError
from packager.boards.virtual.engine import IDLE
from packager.boards.virtual.hardware import Hardware
from packager.commands.sim.live import LiveBoard
from packager.engine.feed import MIC_FULL_SCALE
from packager.recordings import read_recording

_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f\\/:*?"<>|]|^\.*$')
_MOST_NAME_LETTERS = 60


class Requests:
    def __init__(self, board: LiveBoard, uploads: Path) -> None:
        self._board, self._uploads = board, uploads

    def carry_out(self, message: str | bytes) -> str | None:
        """Gives what went wrong, for the page to show."""
        try:
            self._dispatch(json.loads(message))
        except (PackError, OSError) as error:
            return str(error)
        except (ValueError, OverflowError, RecursionError):
            return "The page sent a request that the board does not know. Reload it."
        return None

    def _dispatch(self, request: object) -> None:
        board, hardware = self._board, self._board.hardware
        match request:
            case {"do": "control", "name": str(name), "value": None | int() | float() as value}:
                board.bench.control(name, value)
            case {"do": "sound", "samples": str(samples)}:
                board.bench.hear(np.frombuffer(base64.b64decode(samples), "<i2") / MIC_FULL_SCALE)
            case {"do": "recording", "name": str(name), "data": str(data)}:
                self._play(name, base64.b64decode(data))
            case {"do": "run", "script": str(name)} if name in board.script_choices:
                board.scripts.ask_to_run(board.script_choices[name])
            case {"do": "stop"}:
                board.scripts.ask_to_stop()
            case _ if not hardware:
                raise PackError("The board is restarting.")
            case {"do": "select", "row": int(row)} if IDLE <= row < len(board.models):
                threading.Thread(target=self._select, args=(hardware, row), daemon=True).start()
            case {"do": "tap", "widget": int(key), "setting": None | int() | str() as setting}:
                with hardware.lock:
                    if widget := hardware.screen.with_serial(key):
                        hardware.screen.tap(widget, setting)
            case {"do": "touch", "widget": int(key), "event": str(event)}:
                with hardware.lock:
                    if widget := hardware.screen.with_serial(key):
                        hardware.screen.touch(widget, event)
            case _:
                raise ValueError(request)

    def _select(self, hardware: Hardware, row: int) -> None:
        """In a thread of its own, so that the page stays live while a stand-in is built."""
        try:
            hardware.engine.call(*(("stop",) if row == IDLE else ("select", row)))
        except PackError as error:
            self._board.interaction.note(str(error))

    def _play(self, name: str, data: bytes) -> None:
        """The file stays until `sim` ends, since sound is read from it as it plays."""
        safe_name = _NOT_IN_FILE_NAMES.sub("_", name)[-_MOST_NAME_LETTERS:]
        path = Path(mkdtemp(dir=self._uploads), safe_name)
        path.write_bytes(data)
        try:
            recording = read_recording(path)
            self._board.bench.play(recording)
        except InputError as error:
            raise InputError(str(error).replace(str(path), safe_name)) from None
        for note in recording.notes:
            self._board.interaction.note(note)
