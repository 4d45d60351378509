"""Runs the SDK's own `make build` and `make program`, with progress and a log."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from packager.base import processes
from packager.base.errors import PackError
from packager.base.interaction import Interaction
from packager.boards.board import Firmware
from packager.boards.explain import FLASH_WITH_MODUSTOOLBOX, MISMATCH, explain_build, explain_flash
from packager.native.toolchain import arm_gcc

MODUSTOOLBOX_HINT = (
    "Install ModusToolbox 3.6 from Infineon. If it is in an unusual place, set CY_TOOLS_PATHS "
    "to its tools_3.6 folder."
)
_MODUSTOOLBOX_HOMES = ("~/ModusToolbox", "/Applications/ModusToolbox", "/opt/Tools/ModusToolbox")
SDK_RELEASE = "tools_3.6"


def find_modustoolbox() -> Path | None:
    """The `tools_*` folder: the release that the SDK needs if it is there, else the newest."""
    named = os.environ.get("CY_TOOLS_PATHS", "")
    folders = [Path(path) for path in (named, *named.split()) if path and os.path.isdir(path)]
    if not folders:
        homes = (Path(os.path.expanduser(home)) for home in _MODUSTOOLBOX_HOMES)
        folders = [folder for home in homes for folder in home.glob("tools_*")]
    return max(folders, key=lambda folder: (folder.name == SDK_RELEASE, folder.name), default=None)


def find_make() -> str | None:
    return shutil.which("make", path=_environment()["PATH"])


def build(tree: Path, interaction: Interaction) -> Firmware:
    log = tree / "build" / "bento-pack-build.log"
    with interaction.step("Building the firmware, which takes ten minutes the first time"):
        status, output = _make(tree, ["build", f"-j{os.cpu_count() or 1}"], log, interaction)
    if status:
        raise explain_build(output, log)
    # MTB also keeps a copy of the last image, in last_config.
    images = [*tree.glob("proj_cm55/build/**/proj_cm55.elf")]
    images = images or [*tree.glob("build/**/proj_cm55.elf")]
    if not images:
        raise PackError(
            "`make build` succeeded, but there is no proj_cm55.elf under proj_cm55/build.",
            f"It ended with {output.strip()[-200:]!r}. The whole output is in {log}.",
        )
    return Firmware(tree, max(images, key=lambda image: image.stat().st_mtime))


def program(tree: Path, serial: str | None, interaction: Interaction) -> bool:
    """True if the flasher read the image back. Its exit status alone proves nothing."""
    if serial and not re.fullmatch(r"[\w-]+", serial, re.ASCII):  # make hands it to a shell.
        raise PackError(f"The probe's serial number is {serial!r}.", "Update it with fw-loader.")
    log = tree / "build" / f"bento-pack-flash{f'-{serial}' if serial else ''}.log"
    probe = [f"MTB_PROBE_SERIAL={serial}"] if serial else []
    status, output = _make(tree, ["program", *probe], log, interaction)

    def said(pattern: str) -> bool:
        return re.search(pattern, output) is not None

    # After a checksum mismatch OpenOCD compares every byte, and may then find no difference.
    compared = said(r"\bverified [1-9]\d* bytes")
    verified = compared or said(r"\*\* Verified OK")
    in_doubt = (said("checksum mismatch") and not verified) or (
        said("no flash bank found") and not compared
    )
    if status or in_doubt or said(MISMATCH):
        raise explain_flash(output, log)
    if not said(r"\bwrote [1-9]\d* bytes") and (not verified or said(r"\bwrote 0 bytes")):
        raise PackError(
            "The flasher reported success, but wrote nothing.",
            f"{FLASH_WITH_MODUSTOOLBOX} The output is in {log}.",
        )
    return verified


def _make(
    tree: Path, arguments: Sequence[str], log: Path, interaction: Interaction
) -> tuple[int, str]:
    make = find_make()
    if not make:
        raise PackError("make was not found.", f"Install make. {MODUSTOOLBOX_HINT}")
    log.parent.mkdir(exist_ok=True)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "env": _environment()}
    with (
        log.open("wb", buffering=0) as record,
        processes.running([make, *arguments], cwd=tree, **options) as child,
    ):
        for line in child.stdout or ():
            record.write(line)
            shown = "".join(filter(str.isprintable, line.decode(errors="replace"))).strip()
            interaction.progress(shown[:120])
        status = child.wait()
    return status, log.read_text(encoding="utf-8", errors="replace")


def _environment() -> dict[str, str]:
    # A make that started us must not pass its goals' variables on to the SDK's.
    environment = {"PATH": os.defpath, **os.environ, "MAKEFLAGS": ""}
    if tools := find_modustoolbox():
        environment.setdefault("CY_TOOLS_PATHS", tools.as_posix())  # The SDK misses /opt/Tools.
        if sys.platform == "win32":  # Its makefiles need the make and bash of modus-shell.
            environment["PATH"] = f"{tools / 'modus-shell' / 'bin'};{environment['PATH']}"
    if gcc := arm_gcc():  # The SDK builds MicroPython with whichever one is on PATH.
        environment["PATH"] += os.pathsep + os.path.dirname(gcc.command[0])
    return environment
