"""One widget, with the kit's defaults and limits. A method that does not apply to it is ignored."""

import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import Any

FONT_SIZES = (14, 16, 20, 24, 28)
TEXT_BYTES, OPTION_BYTES, READ_BYTES = 126, 123, 239
CHART_POINTS, CHART_SERIES = 50, 4
FIT = -1  # As a width or height: the kind's own, or that of the text.

EXTRA_EVENTS = (
    *("pressed", "released", "press_lost", "long_pressed", "long_pressed_repeat", "ready"),
    *("cancel", "focused", "defocused", "scroll_begin", "scroll_end", "gesture"),
)


_serials = itertools.count()


@dataclass(frozen=True)
class Kind:
    """Where the SDK's headers give no size, the page's look decides it."""

    event: str | None = None  # What a tap sends.
    font: int | None = None  # Only these show text, and take a font size as their `value`.
    size: tuple[int, int] = (FIT, FIT)
    color: int | None = None
    has_range: bool = False
    is_on_or_off: bool = False


KINDS = {
    "Label": Kind(font=20),
    "Button": Kind("clicked", font=20),
    "Seg7": Kind(font=28, color=0x00FF00),
    "Panel": Kind(size=(200, 150), color=0x1A1A2E),
    "Bar": Kind(size=(200, 14), has_range=True),
    "Slider": Kind("value_changed", size=(200, 14), has_range=True),
    "Arc": Kind("value_changed", size=(150, 150), has_range=True),
    "Dropdown": Kind("value_changed", font=16, size=(150, FIT)),
    "Switch": Kind("toggled", size=(52, 28), is_on_or_off=True),
    "Chart": Kind(size=(250, 150), color=0x00BFFF, has_range=True),
    "Spinner": Kind(size=(80, 80)),
    "Checkbox": Kind("toggled", font=16, is_on_or_off=True),
    "Textarea": Kind("value_changed", font=16, size=(200, 80)),
    "Led": Kind(size=(28, 28), is_on_or_off=True),
}


@dataclass
class Series:
    color: int | None
    points: deque[int] = field(default_factory=lambda: deque(maxlen=CHART_POINTS))


def cut_text(text: str, most_bytes: int) -> str:
    """At a character's boundary. As in C, text also ends at a NUL."""
    return text.partition("\0")[0].encode(errors="replace")[:most_bytes].decode(errors="ignore")


class Widget:
    def __init__(self, handle: int, type_name: str, parent: "Widget | None") -> None:
        self.handle, self.type, self.kind, self.parent = handle, type_name, KINDS[type_name], parent
        self.serial = next(_serials)  # Unlike a handle, it is never used again.
        self.text = ""
        self.x = self.y = self.value = self.min = 0
        self.max = 100
        self.w, self.h = self.kind.size
        self.color, self.font = self.kind.color, self.kind.font
        self.hidden = self.disabled = False
        self.extra_events: list[str] = []
        self.series = [Series(self.color)] if type_name == "Chart" else []
        self._border: dict[str, Any] = {}

    def take_arguments(self, text: str, color: int, least: int, most: int, value: int) -> None:
        """The constructor's last three numbers mean something else to each kind."""
        self.set_text(text or ("Label" if self.type == "Label" else ""))
        if color:
            self.set_color(color)
        if self.type == "Panel":
            self._border = {"color": _css(least or 0x16213E), "radius": most or 12}
            self._border["width"] = value or 1
        elif self.kind.font and value in FONT_SIZES:
            self.font = value
        elif self.kind.has_range or self.kind.is_on_or_off:
            self.min, self.max = least, most or self.max
            if not self.series:
                self.set_value(value)

    @property
    def options(self) -> list[str]:
        return self.text.split("\n") if self.type == "Dropdown" and self.text else []

    @property
    def is_visible(self) -> bool:
        return not self.hidden and (self.parent is None or self.parent.is_visible)

    def read_text(self) -> str:
        is_readable = self.type in ("Label", "Textarea", "Dropdown")
        shown = self.options[self.value] if self.options else self.text
        return cut_text(shown, READ_BYTES) if is_readable else ""

    def read_value(self) -> int:
        return self.value

    def set_text(self, text: str) -> None:
        if self.kind.font:
            self.text = cut_text(text, TEXT_BYTES)
        if self.type == "Dropdown":
            self.value = 0

    def set_value(self, value: int) -> None:
        if self.series:
            self.add_point(0, value)
        elif self.kind.has_range:
            self.value = sorted((self.min, value, self.max))[1]
        elif self.kind.is_on_or_off:
            self.value = int(value != 0)
        elif self.options:
            self.value = sorted((0, value, len(self.options) - 1))[1]
        elif self.type == "Seg7":
            self.text = str(value)

    def set_color(self, rgb: int) -> None:
        self.color = rgb
        if self.series:
            self.series[0].color = rgb

    def move(self, x: int, y: int) -> None:
        self.x, self.y = x, y

    def resize(self, w: int, h: int) -> None:
        self.w, self.h = (w if w > 0 else self.w), (h if h > 0 else self.h)

    def set_hidden(self, hidden: bool) -> None:
        self.hidden = hidden

    def set_disabled(self, disabled: bool) -> None:
        self.disabled = disabled

    def add_series(self, rgb: int) -> int | None:
        if not 0 < len(self.series) < CHART_SERIES:
            return None
        self.series.append(Series(rgb))
        return len(self.series) - 1

    def add_point(self, series: int, value: int) -> None:
        if 0 <= series < len(self.series):
            self.series[series].points.append(value)

    def add_option(self, text: str) -> None:
        if self.type == "Dropdown":
            self.text = "\n".join([*self.options, cut_text(text, OPTION_BYTES)])

    def clear_options(self) -> None:
        if self.type == "Dropdown":
            self.set_text("")

    def listen(self, names: list[str]) -> None:
        if unknown := [name for name in names if name not in EXTRA_EVENTS]:
            raise ValueError(f"ui: unknown event '{unknown[0]}'")
        self.extra_events = names

    def as_json(self) -> dict[str, Any]:
        shown = {"id": self.handle, "type": self.type, "text": self.text, "value": self.value}
        shown |= {"visible": self.is_visible, "enabled": not self.disabled}
        shown |= {"x": self.x, "y": self.y, "w": self.w, "h": self.h, "color": _css(self.color)}
        only_some_have = {
            "parent": self.parent and self.parent.handle,
            "font": self.font,
            "range": [self.min, self.max] if self.kind.has_range else None,
            "options": self.options if self.type == "Dropdown" else None,
            "border": self._border or None,
            "series": [{"color": _css(s.color), "points": [*s.points]} for s in self.series]
            or None,
        }
        return shown | {key: value for key, value in only_some_have.items() if value is not None}


def _css(rgb: int | None) -> str | None:
    return None if rgb is None else f"#{rgb & 0xFFFFFF:06X}"
