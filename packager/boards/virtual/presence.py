"""How `sim` tells other commands that it keeps a board running, and on which port."""

import json
import time
from pathlib import Path

from filelock import FileLock, Timeout

from packager.base.errors import PackError
from packager.base.locks import shared_lock_file
from packager.base.output_folder import replace_file

RESTART_SECONDS = 20.0


def is_held(lock_file: Path) -> bool:
    try:
        with FileLock(lock_file, timeout=0):
            return False
    except Timeout:
        return True


class Presence:
    """A running `sim` holds a lock, and names its port in a notice. A killed one frees the lock."""

    def __init__(self, folder: Path) -> None:
        self._lock = FileLock(shared_lock_file(f"sim {folder.resolve()}"))
        self._notice = Path(f"{self._lock.lock_file}.json")

    def begin(self) -> None:
        try:
            self._lock.acquire(timeout=1)  # is_alive() takes it for a moment, too.
        except Timeout:
            where = f" on {port}" if (port := self.port()) else ""
            raise PackError(
                f"This folder's virtual board is already running{where}.",
                "Use that one, or stop it with Ctrl-C.",
            ) from None
        self._notice.unlink(missing_ok=True)

    def announce(self, port: str, flash_stamp: str) -> None:
        replace_file(self._notice, json.dumps({"port": port, "flashed": flash_stamp}).encode())

    def end(self) -> None:
        self._notice.unlink(missing_ok=True)
        self._lock.release()

    def is_alive(self) -> bool:
        return is_held(Path(self._lock.lock_file))

    def port(self) -> str | None:
        return self._announced().get("port")

    def port_once_running(self, flash_stamp: str) -> str | None:
        """A running board restarts by itself when it has been flashed."""
        deadline = time.monotonic() + RESTART_SECONDS
        while (notice := self._announced()) and notice["flashed"] != flash_stamp:
            if time.monotonic() > deadline:
                raise PackError(
                    f"The virtual board on {notice['port']} did not restart with its new firmware.",
                    "Stop `bento-pack sim` and try again.",
                )
            time.sleep(0.05)
        return notice.get("port")

    def _announced(self) -> dict[str, str]:
        try:
            notice = json.loads(self._notice.read_bytes())
        except FileNotFoundError:
            return {}
        return notice if self.is_alive() else {}
