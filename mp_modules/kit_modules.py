"""The modules that a script finds on the virtual board, by the names that it imports."""

import sys

_NAMES = ("deepcraft", "dsp", "edge_ai", "gpio", "lcd", "mqtt", "sensors", "ui", "wifi")
_STAND_INS = {"machine": "virtual_machine", "time": "virtual_time", "utime": "virtual_time"}
_MODULES = {name: __import__(_STAND_INS.get(name, name)) for name in _NAMES + tuple(_STAND_INS)}
OUR_FOLDER = __file__[: -len("kit_modules.py")]


def install():
    """The helpers behind them are forgotten, or they would hide a user's file of the same name."""
    for name, module in list(sys.modules.items()):
        if getattr(module, "__file__", "").startswith(OUR_FOLDER):
            del sys.modules[name]
    sys.modules.update(_MODULES)
