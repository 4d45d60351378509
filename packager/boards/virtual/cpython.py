"""The board's prompt in this process, where there is no MicroPython or no pseudo-terminal."""

import io
from functools import partial
from pathlib import Path
from typing import Any

from packager.boards.repl import Repl
from packager.boards.virtual.cpython_core import CPythonCore
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.link import REQUEST_MARK, Link


class _DirectLink(io.BytesIO):
    """Writing a request to it replaces its contents with the reply."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link

    def write(self, request: Any) -> int:
        super().__init__(self._link.answer(request.removeprefix(REQUEST_MARK)))
        return len(request)


def board_namespace(hardware: Hardware, files: Path) -> dict[str, Any]:
    """Globals in which the kit's modules can be imported, and `open` sees the board's files."""
    link = _DirectLink(Link(hardware))
    return CPythonCore(link, link, files).namespace


class CPythonRepl(Repl):
    def __init__(self, hardware: Hardware, files: Path) -> None:
        super().__init__()
        self._namespace = board_namespace(hardware, files)

    def run(self, code: str, timeout: float) -> str:
        printed = io.StringIO()
        self._namespace["__builtins__"]["print"] = partial(print, file=printed)
        exec(code, self._namespace)
        return printed.getvalue()
