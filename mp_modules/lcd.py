"""The kit's `lcd` module: the drawer behind the screen's Console button."""

from cm55_link import call as _call
from kit_arguments import string as _string


def console(*values, sep=" ", end="\n", markup=True):
    text = _string(sep).join([str(value) for value in values]) + _string(end)
    _call("lcd_print", text, bool(markup))


print = console


def clear():
    _call("lcd_clear")


def theme(name):
    _call("lcd_theme", _string(name))
