"""The widgets that a script has made, and the events that wait for its `ui.poll()`."""

from collections.abc import Iterator
from typing import Any

from packager.boards.virtual.clock import SECOND, Clock
from packager.boards.virtual.display.widget import READ_BYTES, Widget, cut_text

MOST_WIDGETS = 64
QUEUED_EVENTS, EVENTS_PER_POLL = 15, 8
DRAWING_WIDTH = 792

_SHOWN_WITHOUT_POLL = 2 * SECOND
_NO_POSITION = (-1, -1)
_CELL_WIDTH, _CELL_HEIGHT, _MARGIN, _WRAP_SHORT_OF_EDGE = 200, 60, 10, 100


class Screen:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._widgets: dict[int, Widget] = {}  # By handle, oldest first: later ones cover earlier.
        self._appears_at: dict[Widget, int] = {}
        self._events: list[dict[str, Any]] = []
        self.start_afresh()

    def __iter__(self) -> Iterator[Widget]:
        return iter(self._widgets.values())

    def start_afresh(self, width: int = DRAWING_WIDTH) -> None:
        self.clear()
        self._width, self._next_cell = width, (_MARGIN, _MARGIN)

    def clear(self) -> None:
        self._widgets.clear()
        self._appears_at.clear()
        self._events.clear()

    def create(self, type_name: str, parent: int | None, text: str, *numbers: int) -> int:
        """`numbers` are the constructor's: x, y, w, h, color, min, max and value."""
        handle = next((h for h in range(MOST_WIDGETS) if h not in self._widgets), None)
        if handle is None:
            raise RuntimeError(f"ui: max {MOST_WIDGETS} widgets")
        if parent is not None and parent not in self._widgets:
            raise RuntimeError("ui: create failed")
        widget = Widget(handle, type_name, None if parent is None else self._widgets[parent])
        position, size, style = numbers[:2], numbers[2:4], numbers[4:]
        widget.move(*(self._take_cell() if position == _NO_POSITION else position))
        widget.resize(*size)
        widget.take_arguments(text, *style)
        self._widgets[handle] = widget
        self._appears_at[widget] = self._clock.now + _SHOWN_WITHOUT_POLL
        return handle

    def delete(self, handle: int) -> None:
        if widget := self._widgets.pop(handle, None):
            self._appears_at.pop(widget, None)
            for child in [child for child in self if child.parent is widget]:
                self.delete(child.handle)

    def call_widget(self, handle: int, method: str, *arguments: Any) -> Any:
        """As on the kit, a call to a deleted widget is ignored."""
        widget = self._widgets.get(handle)
        return getattr(widget, method)(*arguments) if widget else None

    def with_serial(self, serial: int) -> Widget | None:
        return next((widget for widget in self if widget.serial == serial), None)

    def listing(self) -> list[dict[str, Any]]:
        return [{"id": h, "type": self._widgets[h].type} for h in sorted(self._widgets)]

    def poll(self) -> list[dict[str, Any]]:
        self._appears_at.clear()
        events, self._events = self._events[:EVENTS_PER_POLL], self._events[EVENTS_PER_POLL:]
        return events

    def has_appeared(self, widget: Widget) -> bool:
        """A new widget is drawn at the script's next poll, or after two seconds."""
        return self._clock.now >= self._appears_at.get(widget, 0)

    def tap(self, widget: Widget, setting: int | str | None = None) -> None:
        """Sends the widget's one event. `setting` is a position, an option's index or text."""
        if not (widget.kind.event and self._takes_touches(widget)):
            return
        if widget.kind.is_on_or_off:
            widget.set_value(not widget.value)
        elif widget.type == "Textarea" and isinstance(setting, str):
            widget.text = cut_text(setting, READ_BYTES)
        elif isinstance(setting, int):
            widget.set_value(setting)
        self._send(widget, widget.kind.event, widget.value)

    def touch(self, widget: Widget, extra_event: str) -> None:
        """Sends an event such as `pressed`, if the script listens for it."""
        if extra_event in widget.extra_events and self._takes_touches(widget):
            self._send(widget, extra_event, 0)

    def _takes_touches(self, widget: Widget) -> bool:
        return widget.is_visible and not widget.disabled

    def _send(self, widget: Widget, event: str, value: int) -> None:
        if len(self._events) < QUEUED_EVENTS:
            self._events.append({"handle": widget.handle, "type": event, "value": value})

    def _take_cell(self) -> tuple[int, int]:
        x, y = cell = self._next_cell
        wraps = x + _CELL_WIDTH > self._width - _WRAP_SHORT_OF_EDGE
        self._next_cell = (_MARGIN, y + _CELL_HEIGHT) if wraps else (x + _CELL_WIDTH, y)
        return cell
