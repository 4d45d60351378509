"""MicroPython's unix port as a board that is no kit, and modules to put on it."""

import json
import os
import platform
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from packager.base import processes
from packager.boards.virtual.cm33 import SerialPort
from packager.commands.mpy import write_mpy
from packager.engine.contract import PackOptions
from tests.support.boards import micropython
from tests.support.packs import draft_of

needs_x64 = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="runs x64 machine code"
)


def build(model, folder, arch="x64", cpu=None, **flags):
    module, _ = write_mpy(draft_of(model, flags), PackOptions(save_card=False), arch, cpu, folder)
    return module


def run_script(folder, script, **values):
    """Runs `script` with `values` as globals, and gives whatever it leaves in `answer`."""
    (folder / "given.json").write_text(json.dumps(values))
    given = (
        "import json\nfrom array import array\nglobals().update(json.load(open('given.json')))\n"
    )
    ending = "\nprint(json.dumps(answer))\n"
    (folder / "script.py").write_text(given + script + ending, encoding="utf-8")
    command = [micropython(), "-X", "heapsize=8M", "script.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@contextmanager
def plugged_in(folder, heap="400K", boot="pass"):
    """Gives the port of a board whose files are in `folder`. It has run `boot`."""
    with closing(SerialPort()) as port:
        os.set_blocking(port.board_end, True)
        with processes.running(
            [micropython(), "-X", f"heapsize={heap}", "-i", "-c", boot],
            stdin=port.board_end,
            stdout=port.board_end,
            stderr=port.board_end,
            cwd=folder,
            env={"MICROPYPATH": ".frozen"},
        ):
            yield port.name
