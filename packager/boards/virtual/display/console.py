"""The drawer that `lcd.print` writes to. Its few tags become styles here, and nowhere else."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from packager.boards.virtual.journal import Journal

CALL_BYTES = 127
CLASSES = ("muted", "info", "ok", "warn", "error")

_TAG_OR_NEWLINE = re.compile(r"(\n|</?(?:h2|b|i|u|pre)>|<span\b[^<>\n]*>|</span>)")
_CLASS = re.compile(rf"<span class=({'|'.join(CLASSES)})>")
_COLOR = re.compile(r'<span style="color:(#[0-9A-Fa-f]{6})">')
_ENTITIES = {"&gt;": ">", "&lt;": "<", "&amp;": "&"}


class Span(NamedTuple):
    text: str
    styles: tuple[str, ...] = ()  # Names of tags and of classes, and colours as #RRGGBB.


class Console:
    def __init__(self, most_calls: int | None) -> None:
        self.printed: Journal[list[Span]] = Journal(most_calls)
        self.theme = "dark"

    def print(self, text: str, markup: bool) -> None:
        """The kit cuts by bytes, even inside a character, and the newline is lost with the rest."""
        text = text.encode(errors="replace")[:CALL_BYTES].decode(errors="replace")
        self.printed.add([*_spans(text)] if markup else [Span(text)])

    def set_theme(self, name: str) -> None:
        if name in ("dark", "light"):
            self.theme = name

    def lines(self) -> list[str]:
        text = "".join(span.text for call in self.printed for span in call)
        return text.removesuffix("\n").split("\n") if text else []


def _spans(text: str) -> Iterator[Span]:
    styles: list[str] = []
    for index, part in enumerate(_TAG_OR_NEWLINE.split(text)):
        is_text = index % 2 == 0
        if is_text and part:
            plain = re.sub("|".join(_ENTITIES), lambda entity: _ENTITIES[entity[0]], part)
            yield Span(plain, tuple(filter(None, styles)))
        elif part == "\n":  # Tags end with the line.
            styles.clear()
            yield Span(part)
        elif part.startswith("</"):
            del styles[-1:]
        elif part.startswith("<span"):
            known = _CLASS.fullmatch(part) or _COLOR.fullmatch(part)
            styles.append(known[1] if known else "")
        elif part:
            styles.append(part.strip("<>"))
