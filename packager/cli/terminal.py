"""Printing and asking. Results go to stdout; progress, questions and errors go to stderr."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.prompt import Confirm, Prompt
from rich.status import Status
from rich.text import Text

from packager.base.interaction import Interaction

# Markup is off because users' names and labels are text, whatever brackets they hold.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
has_printed_json = False

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_json(value: object) -> None:
    global has_printed_json
    print(json.dumps(value, indent=2))
    has_printed_json = True


def printable(text: str) -> str:
    """A board or a file may hold any bytes, and a terminal would obey its escape codes."""
    return _CONTROL_CHARACTER.sub("?", text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


class Terminal(Interaction):
    def __init__(self) -> None:
        self.can_ask = sys.stdin.isatty() and sys.stderr.isatty()
        self._doing = ""
        self._status: Status | None = None

    @contextmanager
    def step(self, doing: str) -> Iterator[None]:
        if self._status:
            self.progress(doing)
            yield
        elif err.is_terminal:
            self._doing = doing
            try:
                with err.status(Text(doing), spinner="line") as self._status:
                    yield
            finally:
                self._status = None
        else:
            err.print(f"{doing}...")
            yield

    def progress(self, detail: str) -> None:
        if self._status:
            self._status.update(Text(f"{self._doing}: {detail}", no_wrap=True, overflow="crop"))

    def note(self, text: str) -> None:
        err.print(text)

    def ask(self, question: str, default: str | None = None, choices: Sequence[str] = ()) -> str:
        prompt = Prompt(
            Text(question), console=err, choices=[*choices] or None, case_sensitive=False
        )
        with self._spinner_paused():
            return prompt() if default is None else prompt(default=default)

    def confirm(self, question: str) -> bool:
        with self._spinner_paused():
            return self.can_ask and Confirm.ask(Text(question), console=err, default=False)

    @contextmanager
    def _spinner_paused(self) -> Iterator[None]:
        if self._status:
            self._status.stop()
        try:
            yield
        except KeyboardInterrupt:
            err.print()  # Or the shell's prompt would follow the question on its line.
            raise
        if self._status:
            self._status.start()
