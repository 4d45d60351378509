"""Boards for tests: the stand-in firmware behind real MicroPython, and hand-written models."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from packager.base.interaction import SILENT
from packager.boards.virtual.engine import Engine
from packager.boards.virtual.micropython import obtain_micropython
from packager.boards.virtual.power import start_engine, start_python
from packager.engine.contract import Sensor

MODUSTOOLBOX = Path(__file__).parent / "modustoolbox"


def micropython():
    found = obtain_micropython(SILENT)
    if not found:
        pytest.skip("needs MicroPython: put it on PATH, or run once with conda-forge in reach")
    return found


@contextmanager
def boot(image, recording=None, int8_only=False, speed=20):
    """Runs a firmware image, on QEMU if it is for Cortex-M, and gives its REPL."""
    with (
        TemporaryDirectory() as files,
        start_engine(image.read_bytes(), recording, int8_only=int8_only) as engine,
        engine.sensing(speed),
        start_python(engine, micropython(), Path(files)) as repl,
    ):
        yield repl


def miswire_the_gyroscope(monkeypatch):
    """Models are fed gx and gy with the other sign, while scripts read them as before."""
    feed = Engine.feed

    def miswired(engine, sensor, frames):
        feed(engine, sensor, frames * [1, 1, 1, -1, -1, 1] if sensor is Sensor.IMU else frames)

    monkeypatch.setattr(Engine, "feed", miswired)


def add_level_model(tree, **macros):
    """Installs level_model.c by hand, with no help from the code that installs packs."""
    defines = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    source = Path(__file__).with_name("level_model.c").read_text()
    (tree / "proj_cm55/level_model.c").write_text(defines + source, encoding="utf-8")
    main = tree / "proj_cm55/main.c"
    anchor = "CY_UNUSED_PARAMETER(arg);"
    call = " int level_register(void); level_register();"
    main.write_text(main.read_text().replace(call, "").replace(anchor, anchor + call))
