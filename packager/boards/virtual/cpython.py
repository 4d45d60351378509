"""The same `edge_ai.py` under CPython, where there is no MicroPython or no pseudo-terminal."""

import builtins
import io
import time
from functools import partial
from importlib.resources import files as package_files
from pathlib import Path, PurePosixPath
from types import ModuleType, SimpleNamespace
from typing import Any

from packager.base.errors import PackError
from packager.boards.repl import Repl
from packager.boards.virtual.engine import Engine

_TIME = SimpleNamespace(
    **vars(time),
    sleep_ms=lambda milliseconds: time.sleep(milliseconds / 1e3),
    sleep_us=lambda microseconds: time.sleep(microseconds / 1e6),
    ticks_ms=lambda: time.monotonic_ns() // 1_000_000,
    ticks_us=lambda: time.monotonic_ns() // 1_000,
    ticks_add=lambda ticks, delta: ticks + delta,
    ticks_diff=lambda later, earlier: later - earlier,
)


def board_namespace(engine: Engine, files: Path) -> dict[str, Any]:
    """Globals in which `import edge_ai` works, `time` has MicroPython's additions, and `open`
    sees the board's files. Nothing in this process's own modules changes."""

    def call(function: str, *arguments: Any) -> Any:
        try:
            return engine.call(function, *arguments)
        except PackError as error:
            raise OSError(error.problem) from None

    modules: dict[str, Any] = {"cm55_link": SimpleNamespace(call=call), "time": _TIME}

    def import_module(name: str, *arguments: Any) -> Any:
        if name in ("edge_ai", "sensors") and name not in modules:
            modules[name] = module = ModuleType(name)
            vars(module)["__builtins__"] = own_builtins
            source = package_files("mp_modules").joinpath(f"{name}.py").read_bytes()
            exec(compile(source, f"{name}.py", "exec"), vars(module))
        return modules.get(name) or __import__(name, *arguments)

    def open_file(name: str, *arguments: Any, **options: Any) -> Any:
        inside = [part for part in PurePosixPath(name).parts if part not in ("/", "..")]
        return open(files.joinpath(*inside), *arguments, **options)

    own_builtins = {**vars(builtins), "__import__": import_module, "open": open_file}
    return {"__name__": "__main__", "__builtins__": own_builtins}


class CPythonRepl(Repl):
    def __init__(self, engine: Engine, files: Path) -> None:
        super().__init__()
        self._namespace = board_namespace(engine, files)

    def run(self, code: str, timeout: float) -> str:
        printed = io.StringIO()
        self._namespace["__builtins__"]["print"] = partial(print, file=printed)
        exec(code, self._namespace)
        return printed.getvalue()
