"""Turns the virtual board's two cores on and off."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from packager.boards.repl import Repl
from packager.boards.serial_repl import open_repl
from packager.boards.virtual.bench.bench import Bench
from packager.boards.virtual.cm33 import Cm33, SerialPort
from packager.boards.virtual.cm55 import start_cm55
from packager.boards.virtual.cpython import CPythonRepl
from packager.boards.virtual.engine import Engine
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.stand_ins import StandIns
from packager.recordings.recording import Recording


@contextmanager
def start_engine(
    image: bytes,
    senses: Bench | Recording | None = None,
    stand_ins: StandIns | None = None,
    int8_only: bool = False,
) -> Iterator[Engine]:
    bench = senses if isinstance(senses, Bench) else Bench([senses] if senses else [])
    with start_cm55(image) as cm55, closing(stand_ins or StandIns()) as stand_ins:
        yield Engine(cm55, bench, stand_ins, int8_only)


@contextmanager
def plug_in(micropython: Path | None, files: Path) -> Iterator[Cm33 | None]:
    """The first core and its serial port, if there is a MicroPython to run on it."""
    if not micropython:
        yield None
        return
    with closing(SerialPort()) as port:
        yield Cm33(micropython, files, port)


@contextmanager
def start_python(engine: Engine, micropython: Path | None, files: Path) -> Iterator[Repl]:
    """MicroPython, reached through a serial port as a kit is. Without it, CPython."""
    hardware = Hardware(engine)
    with plug_in(micropython, files) as cm33:
        if cm33:
            with cm33.running(hardware), open_repl(cm33.port.name, virtual=True) as repl:
                yield repl
        else:
            yield CPythonRepl(hardware, files)
