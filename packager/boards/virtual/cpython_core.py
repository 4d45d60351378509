"""The board's first core on CPython, with the same `mp_modules` that MicroPython runs.

A script gets an `import` and an `open` of its own, so nothing in this process's modules changes.
As a program, this runs the script that the host names, with the link on its input and its errors.
"""

import builtins
import gc
import os
import stat
import sys
import traceback
from collections.abc import Iterator, Sequence
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import IO, Any

import mp_modules

_MP_MODULES = Path(mp_modules.__file__).parent
_FILE_METHODS = ("chdir", "getcwd", "ilistdir", "mkdir", "remove", "rename", "rmdir", "stat")
_KIT_HEAP_BYTES = 64 * 1024


class _Folder:
    """What MicroPython's VfsPosix is: a file system whose paths are under one folder."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def __getattr__(self, name: str) -> Any:
        return lambda *paths: getattr(os, name)(*map(self._on_computer, paths))

    def chdir(self, path: str) -> None:
        os.listdir(self._on_computer(path))

    def ilistdir(self, path: str) -> Iterator[tuple[str, int, int]]:
        for entry in os.scandir(self._on_computer(path)):
            yield entry.name, stat.S_IFMT(entry.stat().st_mode), entry.inode()

    def open(self, path: str, mode: str) -> IO:
        """With no more buffering than a line, so that a script that is stopped loses nothing."""
        if "b" in mode:
            return open(self._on_computer(path), mode, buffering=0)
        return open(self._on_computer(path), mode, buffering=1, encoding="utf-8", newline="")

    def _on_computer(self, path: str) -> Path:
        return self._root / path.lstrip("/")


class CPythonCore:
    def __init__(self, replies: IO[bytes], requests: IO[bytes], files: Path) -> None:
        self._builtins = {**vars(builtins), "__import__": self._import, "const": lambda x: x}
        self.namespace: dict[str, Any] = {"__name__": "__main__", "__builtins__": self._builtins}
        self._modules: dict[str, Any] = {}
        self._sys = self._provide("sys", **vars(sys), print_exception=_print_exception)
        self._sys.modules, self._sys.path = self._modules, []
        self._provide("micropython", const=self._builtins["const"])
        self._provide("gc", **vars(gc), mem_free=lambda: _KIT_HEAP_BYTES, mem_alloc=lambda: 0)
        self._is_booting = True
        self.link = self._import("cm55_link")
        self.link.connect(replies, requests)
        self._mount(files)
        self.script = self._import("virtual_script")
        self._beside_script = self._import("virtual_files").BESIDE_SCRIPT
        self._import("kit_modules").install()
        self._is_booting = False

    def run_script(self) -> bool:
        self._sys.path.insert(0, self._beside_script)
        self.script.run_file("boot.py", self.namespace)

        def compiled() -> Any:
            source, name = self.link.call("script")
            return compile(source, name, "exec")

        return self.script.run(compiled, self.namespace)

    def _provide(self, name: str, **contents: Any) -> Any:
        self._modules[name] = SimpleNamespace(**contents)
        return self._modules[name]

    def _mount(self, folder: Path) -> None:
        self._files = files = self._import("virtual_files").PrivateFiles(_Folder(folder))
        methods = {name: getattr(files, name) for name in _FILE_METHODS}
        methods["listdir"] = lambda path="": [entry[0] for entry in files.ilistdir(path)]
        self._provide("os", **methods, sep="/", urandom=os.urandom)
        self._builtins["open"] = lambda path, mode="r", **options: files.open(path, mode)
        self._sys.path += ["", "/lib"]

    def _import(
        self,
        name: str,
        importer: dict[str, Any] | None = None,
        _locals: object = None,
        wanted: Sequence[str] | None = None,
        level: int = 0,
    ) -> Any:
        if level and importer:
            name = resolve_name("." * level + name, importer.get("__package__"))
        top = name.partition(".")[0]
        if not self._load(top):
            # MicroPython also knows its modules by older names, such as `ujson`.
            is_old_name = top.startswith("u") and top[1:] in sys.stdlib_module_names
            return (
                self._import(name[1:]) if is_old_name else __import__(name, fromlist=wanted or ())
            )
        if not (module := self._load(name)):
            raise ImportError(f"no module named '{name}'")
        for part in wanted or ():
            if hasattr(module, "__path__") and not hasattr(module, part):
                self._load(f"{name}.{part}")
        return module if wanted else self._modules[top]

    def _load(self, name: str) -> Any:
        """A module of the board's own, of its files or from beside the script. None if neither."""
        parent, _, last = name.rpartition(".")
        if name in self._modules or (parent and not self._load(parent)):
            return self._modules.get(name)
        if not (found := self._find(name.replace(".", "/"))):
            return None
        path, source, is_package = found
        module = self._modules[name] = ModuleType(name)
        vars(module).update(__builtins__=self._builtins, __file__=path)
        vars(module).update({"__path__": []} if is_package else {})
        module.__package__ = name if is_package else parent
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del self._modules[name]
            raise
        if parent:
            setattr(self._modules[parent], last, module)
        return module

    def _find(self, stem: str) -> tuple[str, bytes, bool] | None:
        """The module's path and source, and whether it is a package."""
        if self._is_booting:
            own = _MP_MODULES / f"{stem}.py"
            return (str(own), own.read_bytes(), False) if own.is_file() else None
        for folder in self._sys.path:
            base = f"{folder}/{stem}" if folder else stem
            for path in f"{base}/__init__.py", f"{base}.py":
                try:
                    with self._files.open(path, "rb") as file:
                        return path, file.read(), path != f"{base}.py"
                except OSError:
                    continue
        return None


def _print_exception(error: BaseException, file: IO[str] | None = None) -> None:
    """In MicroPython's form, with a line for each frame."""
    places = [(f.filename, f.lineno, f.name) for f in traceback.extract_tb(error.__traceback__)]
    print("Traceback (most recent call last):", file=file)
    for path, line, function in places:
        if path != __file__:
            print(f'  File "{path}", line {line}, in {function}', file=file)
    print("".join(traceback.format_exception_only(error)), end="", file=file)


if __name__ == "__main__":
    core = CPythonCore(sys.stdin.buffer, sys.stderr.buffer, Path(sys.argv[1]))
    succeeded = core.run_script()
    os._exit(0 if succeeded else 1)  # A normal exit would wait on the thread of the callbacks.
