"""Finds MicroPython's unix port, or fetches conda-forge's build of it once."""

import asyncio
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import mp_modules
from packager.base import processes
from packager.base.interaction import Interaction
from packager.base.locks import cache_folder, in_turn

OLDEST_VERSION = (1, 28)  # Earlier releases of the unix port may have no raw REPL.
FETCH_SECONDS = 60
RETRY_SECONDS = 3600
HEAP = "512K"  # To compile in. mp_modules/virtual_heap.py then leaves a script the kit's share.


def find_micropython() -> Path | None:
    """Always None on Windows, which has no pseudo-terminal to serve as its serial port."""
    if sys.platform == "win32":
        return None
    if path := shutil.which("micropython"):
        _, printed = processes.run([path, "-c", "import sys; print(sys.implementation.version)"])
        version = re.match(r"\((\d+), (\d+)", printed)
        if version and (int(version[1]), int(version[2])) >= OLDEST_VERSION:
            return Path(path)
    prefix = _prefix()
    return prefix / "bin" / "micropython" if (prefix / "complete").exists() else None


def obtain_micropython(interaction: Interaction) -> Path | None:
    """None if it cannot be had, as when offline."""
    if (found := find_micropython()) or sys.platform == "win32":
        return found
    with in_turn(_prefix().with_suffix(".lock"), "the download of MicroPython", interaction):
        if not find_micropython():
            _try_to_fetch(interaction)
    return find_micropython()


def start_options(micropython: Path, boot: str, files: Path, *flags: str) -> dict[str, Any]:
    """The arguments of `processes.running` that make `boot`, a call in virtual_boot.py."""
    code = f"__import__('virtual_boot').{boot}"
    return {
        "command": [micropython, "-X", f"heapsize={HEAP}", *flags, "-c", code],
        "cwd": files,
        "env": {"MICROPYPATH": f"{Path(mp_modules.__file__).parent}:.frozen"},
    }


def _try_to_fetch(interaction: Interaction) -> None:
    """After a download that timed out, as behind a firewall, none is tried for an hour."""
    timed_out = _prefix().with_suffix(".timed-out")
    if timed_out.exists() and time.time() - timed_out.stat().st_mtime < RETRY_SECONDS:
        return
    with interaction.step("Fetching MicroPython from conda-forge, once"):
        try:
            # In a process of its own, which can be timed out, and needs no event loop of ours.
            processes.run([sys.executable, "-P", "-m", __name__], FETCH_SECONDS)
        except subprocess.TimeoutExpired:
            timed_out.touch()


def _prefix() -> Path:
    return cache_folder() / "micropython"


async def _fetch() -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = cache_folder() / "conda"
    records = await solve(
        ["conda-forge"],
        [f"micropython >={'.'.join(map(str, OLDEST_VERSION))}"],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    shutil.rmtree(_prefix(), ignore_errors=True)
    await install(records, _prefix(), cache_dir=downloads / "packages", show_progress=False)
    if processes.run([_prefix() / "bin" / "micropython", "--version"])[0] == 0:
        (_prefix() / "complete").touch()


if __name__ == "__main__":
    asyncio.run(_fetch())
