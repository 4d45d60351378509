"""The kit's `ui` module. The widgets themselves live in packager/boards/virtual/display/."""

import os as _os

import cm55_link as _link
import sensors as _sensors
import virtual_time as _time
from kit_arguments import integer as _integer
from kit_arguments import lacking as _lacking
from kit_arguments import string as _string

WAVE_SINE, WAVE_SQUARE, WAVE_TRIANGLE, WAVE_SAW = range(4)

_DRAWN = (
    "Label Button Seg7 Panel Bar Slider Arc Dropdown Switch Chart Spinner Checkbox Textarea Led"
)
_NOT_DRAWN = (
    "Compass DotMatrix Image Scale Spinbox Table List Roller ButtonMatrix MsgBox Keyboard "
    "Tabview Tileview Win Line Picture Menu SpanGroup Calendar Sprite"
)
_SOUND_EFFECTS = (
    "UI_MOVE UI_SELECT UI_BACK UI_DENY UI_START SNAKE_EAT SNAKE_TURN SNAKE_DIE FLAPPY_FLAP "
    "FLAPPY_SCORE FLAPPY_DIE PONG_WALL PONG_PADDLE PONG_SCORE PONG_WIN PONG_LOSE SHOOT_FIRE "
    "SHOOT_HIT SHOOT_EXPLODE SHOOT_LOSE_LIFE GAME_OVER"
)
# The kit ignores these methods on every widget that is drawn here.
_OTHER_WIDGETS_METHODS = (
    "set_image set_pixels frame cell add_row add_button add_point ticks digits col_width bind "
    "separator opens add_span pen month"
)
_CONTAINERS_METHODS = "add_tab add_tile content add_page row section"
_DRAWING_WIDTH = 792
_SCREEN_SETTLES_MS = 50
_UNSET = object()


def _call(function, *arguments):
    _sensors._background.pause()
    return _link.call(function, *arguments)


class Widget:
    def __init__(self, handle):
        self._handle = handle

    def __repr__(self):
        return "<Widget handle=%d>" % self._handle

    def _do(self, action, *arguments):
        return _call("widget", self._handle, action, *arguments)

    def id(self):
        return self._handle

    def text(self, text=_UNSET):
        if text is _UNSET:
            return self._do("read_text") or ""
        return self._do("set_text", _string(text))

    def value(self, value=_UNSET):
        if value is _UNSET:
            return self._do("read_value") or 0
        return self._do("set_value", _integer(value))

    def color(self, rgb):
        self._do("set_color", _integer(rgb))

    def pos(self, x, y):
        self._do("move", _integer(x), _integer(y))

    def size(self, w, h):
        self._do("resize", _integer(w), _integer(h))

    def show(self):
        self._do("set_hidden", False)

    def hide(self):
        self._do("set_hidden", True)

    def enable(self):
        self._do("set_disabled", False)

    def disable(self):
        self._do("set_disabled", True)

    def delete(self):
        _call("ui_delete", self._handle)

    def add_series(self, rgb):
        index = self._do("add_series", _integer(rgb))
        if index is None:
            raise RuntimeError("ui: add_series failed (max 4)")
        return index

    def set_next(self, series, value):
        self._do("add_point", _integer(series), _integer(value))

    def add_option(self, text):
        self._do("add_option", _string(text))

    def add_item(self, text="", a=0, b=0, flags=0):
        self.add_option(text)

    def clear_items(self):
        self._do("clear_options")

    def listen(self, *names):
        self._do("listen", [_string(name) for name in names])
        return self

    icon = text
    prop = _lacking("Widget.prop")


def _ignore(self, *arguments):
    pass


def _refuse_pages(self, *arguments):
    raise RuntimeError("ui: this widget has no pages to add")


def _constructor(kind):
    def create(
        text=None, x=-1, y=-1, w=-1, h=-1, color=0, min=0, max=0, value=0,
        cols=0, rows=0, parent=None,
    ):  # fmt: skip
        if parent is not None and not isinstance(parent, Widget):
            raise TypeError("ui: parent must be a widget")
        numbers = [_integer(number) for number in (x, y, w, h, color, min, max, value, cols, rows)]
        text = "" if text is None else _string(text)
        return Widget(_call("ui_create", kind, parent and parent.id(), text, *numbers[:8]))

    return create


for _name in _OTHER_WIDGETS_METHODS.split():
    setattr(Widget, _name, _ignore)
for _name in _CONTAINERS_METHODS.split():
    setattr(Widget, _name, _refuse_pages)
for _name in _DRAWN.split():
    globals()[_name] = _constructor(_name)
for _name in _NOT_DRAWN.split():
    globals()[_name] = _lacking("ui." + _name)
for _number, _name in enumerate(_SOUND_EFFECTS.split()):
    globals()["SFX_" + _name] = _number


def __getattr__(name):
    if name.startswith(("PROP_", "ICON_")):
        _lacking("ui." + name)()
    raise AttributeError("module 'ui' has no attribute '%s'" % name)


def screen(w=_DRAWING_WIDTH, h=0):
    _integer(h)
    _call("ui_screen", _integer(w))
    _time.sleep_ms(_SCREEN_SETTLES_MS)


def clear():
    _call("ui_clear")


def poll():
    return _call("ui_poll")


def list():
    return _call("ui_list")


def get(handle):
    if not any(widget["id"] == _integer(handle) for widget in list()):
        raise ValueError("ui: widget not found")
    return Widget(handle)


def program(code=None):
    """Reads /main.py, writes it or, given "", deletes it."""
    if code:
        with open("/main.py", "w") as file:
            file.write(_string(code))
        return True
    try:
        if code is not None:
            return _os.remove("/main.py")
        with open("/main.py") as file:
            return file.read()
    except OSError:
        return None


def tone(*arguments):
    """tone(note[, wave, velocity, ms]). As on the kit, there are no keywords."""
    if not 1 <= len(arguments) <= 4:
        raise TypeError("ui.tone takes 1 to 4 arguments")
    defaults = (None, WAVE_SQUARE, 100, 150)
    _call("tone", *[_integer(value) for value in arguments + defaults[len(arguments) :]])


def sfx(effect):
    _call("sound_effect", _integer(effect))
