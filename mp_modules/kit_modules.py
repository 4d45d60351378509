"""The modules that a script finds on the virtual board, by the names that it imports."""

import sys

import deepcraft
import dsp
import edge_ai
import gpio
import lcd
import mqtt
import sensors
import ui
import virtual_machine
import virtual_time
import wifi

_MODULES = {
    "deepcraft": deepcraft,
    "dsp": dsp,
    "edge_ai": edge_ai,
    "gpio": gpio,
    "lcd": lcd,
    "machine": virtual_machine,
    "mqtt": mqtt,
    "sensors": sensors,
    "time": virtual_time,
    "ui": ui,
    "utime": virtual_time,
    "wifi": wifi,
}
OUR_FOLDER = __file__[: -len("kit_modules.py")]


def install():
    """The helpers behind them are forgotten, or they would hide a user's file of the same name."""
    for name, module in list(sys.modules.items()):
        if getattr(module, "__file__", "").startswith(OUR_FOLDER):
            del sys.modules[name]
    sys.modules.update(_MODULES)
