"""Makes commands that want the same tree or board take turns."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from packager.base.interaction import Interaction


def cache_folder() -> Path:
    return user_cache_path("bento-pack", appauthor=False, ensure_exists=True)


def shared_lock_file(key: str) -> Path:
    """For something that commands in any folder may want, such as a kit."""
    return cache_folder() / "locks" / hashlib.sha256(os.fsencode(key)).hexdigest()[:16]


@contextmanager
def in_turn(lock_file: Path, wanted: str, interaction: Interaction) -> Iterator[None]:
    """Waits for any other command that holds `lock_file`. A killed one lets go by itself."""
    lock = FileLock(lock_file, is_singleton=True)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        with interaction.step(f"Waiting for another command to finish with {wanted}"):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()
