"""Keeps a `.bento/` that someone else made from running with this user's rights.

The board's image, its sources and its scripts are all programs. A ledger outside the folder holds
the digest of each one that this user's commands have left behind, and no other is accepted.
"""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from platformdirs import user_state_path

from packager.base.errors import InputError

_FIRMWARE = (".bin", ".c", ".s", ".h", ".inc", ".o", ".a", ".ld")
_SCRIPTS = (".py", ".mpy")
_INSTRUCTIONS = ("makefile", "installed.json", "journal.json")


def refuse_strangers(folder: Path) -> None:
    """A folder that is in use is not looked at: our own commands and scripts are changing it."""
    if not folder.exists() or _in_use_mark(folder).exists():
        return
    for path in _programs(folder):
        if not _entry(path).exists():
            raise InputError(
                f"{path} was not made by your bento-pack, and the virtual board would use it "
                "with access to your files.",
                f"Delete {folder.name} for a new board, and add the model again. If you trust "
                "all that is in it, run `bento-pack flash --port virtual --allow-user-code`.",
            )


def begin_use(folder: Path) -> None:
    """If this command is killed the mark stays, so the next one accepts its unrecorded changes."""
    _in_use_mark(folder).touch()


def end_use(folder: Path) -> None:
    if folder.exists():
        for path in _programs(folder):
            _entry(path).touch()
        _in_use_mark(folder).unlink(missing_ok=True)


def _programs(folder: Path) -> Iterator[Path]:
    """The files that could run, and every symbolic link, which could lead out of the folder."""
    if folder.is_symlink():
        yield folder
    for parent, folders, files in os.walk(folder):
        for name in sorted(folders + files):
            path, lowered = Path(parent, name), name.lower()
            kinds = _SCRIPTS if path.is_relative_to(folder / "files") else _FIRMWARE + _INSTRUCTIONS
            if path.is_symlink() or (lowered.endswith(kinds) and path.is_file()):
                yield path


def _entry(path: Path) -> Path:
    if path.is_symlink():
        return _in_ledger("link", os.fsencode(f"{path} {path.readlink()}"))
    return _in_ledger("file", path.read_bytes())


def _in_use_mark(folder: Path) -> Path:
    return _in_ledger("in-use", os.fsencode(f"{folder.resolve()} {folder.stat().st_ino}"))


def _in_ledger(kind: str, content: bytes) -> Path:
    ledger = user_state_path("bento-pack", appauthor=False) / "ledger"
    ledger.mkdir(parents=True, exist_ok=True)
    return ledger / f"{kind}-{hashlib.sha256(content).hexdigest()}"
