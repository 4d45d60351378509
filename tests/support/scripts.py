"""Runs a script on the virtual board's first core, on a virtual clock and with no command line."""

import json
from dataclasses import dataclass
from functools import partial
from textwrap import dedent

from packager.boards.virtual.bench.bench import Bench
from packager.boards.virtual.clock import VirtualClock
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.power import start_engine
from packager.boards.virtual.script import ScriptRun
from packager.commands.sim.cues import parse_bench_change, parse_tap

# Scripts give their findings to `show`, and what a call raises through `raised`.
_HELPERS = """
import json
def show(*values):
    print(json.dumps(values))
def raised(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except Exception as error:
        return type(error).__name__ + ": " + str(error)
"""


@dataclass
class Ran:
    printed: str
    notes: list[str]
    hardware: Hardware
    has_failed: bool

    @property
    def shown(self):
        assert not self.has_failed, self.printed
        return [json.loads(line) for line in self.printed.splitlines() if line.startswith("[")]


def run_script(image, interpreter, source, *, taps=(), bench=(), recordings=(), seconds=60):
    """The script is lab.py, in the folder above the board's files."""
    path = interpreter.files.parent / "lab.py"
    path.write_text(dedent(source).lstrip("\n"), encoding="utf-8")
    (interpreter.files / "boot.py").write_text(_HELPERS)
    printed, notes = [], []
    with start_engine(image, Bench(recordings)) as engine:
        hardware = Hardware(engine, VirtualClock(engine.step))
        script = ScriptRun(path, hardware, printed.append, notes.append)
        for cue in *map(parse_tap, taps), *map(parse_bench_change, bench):
            hardware.clock.after(cue.seconds, partial(cue.play, hardware))
        hardware.clock.after(seconds, script.stop)
        with script.running(interpreter):
            while script.tend(0.02):
                pass
            has_failed = script.has_failed
    return Ran("".join(printed), notes, hardware, has_failed)
