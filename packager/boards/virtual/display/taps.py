"""Finds what `sim --tap` names on the screen, and taps it."""

import re

from packager.base.errors import PackError
from packager.boards.virtual.display.screen import Screen
from packager.boards.virtual.display.widget import Widget

Aim = tuple[Widget, int | str | None]  # And its setting, as `Screen.tap` takes it.

_BY_KIND = re.compile(
    r"(?P<type>[A-Za-z]+)(?:#(?P<number>[0-9]+))?(?:=(?P<setting>.*))?", re.DOTALL
)


def tap(screen: Screen, target: str, seconds: float) -> None:
    """`target` is a widget's text, a dropdown's option, or such as `Switch` or `Slider#2=70`."""
    aims = _aims_by_text(screen, target.strip()) or _aims_by_kind(screen, target)
    aims = [aim for aim in aims if aim[0].is_visible and not aim[0].disabled]
    if len(aims) != 1:
        found = f"{len(aims)} widgets" if aims else "nothing to tap"
        raise PackError(f'The tap on "{target}" at {seconds:g} s found {found}.', _advice(screen))
    widget, setting = aims[0]
    screen.touch(widget, "pressed")
    screen.touch(widget, "released")
    screen.tap(widget, setting)


def describe(screen: Screen) -> list[str]:
    """A line for each visible widget that shows or takes something, with the name for a tap."""
    lines = []
    for widget in screen:
        if widget.is_visible and widget.type not in ("Panel", "Spinner"):
            same_type = _of_type(screen, widget.type)
            is_numbered = widget.kind.event and len(same_type) > 1
            name = f"{widget.type}#{same_type.index(widget) + 1}" if is_numbered else widget.type
            lines.append(f"{name:<10} {_content(widget)}" + " (disabled)" * widget.disabled)
    return lines


def _aims_by_text(screen: Screen, text: str) -> list[Aim]:
    aims: list[Aim] = []
    for widget in screen:
        aims += [(widget, i) for i, option in enumerate(widget.options) if option.strip() == text]
        if widget.type in ("Button", "Checkbox") and widget.text.strip() == text:
            aims.append((widget, None))
    return aims


def _aims_by_kind(screen: Screen, target: str) -> list[Aim]:
    if not (named := _BY_KIND.fullmatch(target)):
        return []
    return [
        aim
        for number, widget in enumerate(_of_type(screen, named["type"]), 1)
        if int(named["number"] or number) == number and (aim := _aim(widget, named["setting"]))
    ]


def _aim(widget: Widget, setting: str | None) -> Aim | None:
    """None unless the widget can take just this setting."""
    if setting is None:
        return (widget, None) if widget.kind.event in ("clicked", "toggled") else None
    if widget.type == "Textarea":
        return widget, setting
    if setting in widget.options:
        return widget, widget.options.index(setting)
    if widget.type in ("Slider", "Arc") and re.fullmatch("-?[0-9]+", setting):
        return (widget, int(setting)) if widget.min <= int(setting) <= widget.max else None
    return None


def _of_type(screen: Screen, type_name: str) -> list[Widget]:
    return [widget for widget in screen if widget.type == type_name and widget.is_visible]


def _content(widget: Widget) -> str:
    if widget.options:
        return ", ".join(
            f'"{option}"' + " (chosen)" * (index == widget.value)
            for index, option in enumerate(widget.options)
        )
    if widget.series:
        newest = [str(series.points[-1]) for series in widget.series if series.points]
        return f"ends at {', '.join(newest)}" if newest else "is empty"
    if widget.kind.has_range:
        return f"{widget.value}, of {widget.min} to {widget.max}"
    state = ("on" if widget.value else "off") if widget.kind.is_on_or_off else ""
    return f'"{widget.text}" {state}'.strip() if widget.kind.font else state


def _advice(screen: Screen) -> str:
    if not (lines := describe(screen)):
        return "The screen is empty. Tap later, once the script has made its widgets."
    return (
        "The screen shows:\n  " + "\n  ".join(lines) + "\n"
        "Give the whole text of a button, a checkbox or a dropdown's option. "
        "Name any other widget as in Switch, Button#2 or Slider=70."
    )
