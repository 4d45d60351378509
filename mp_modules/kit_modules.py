"""The modules that a script finds on the virtual board, by the names that it imports."""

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

MODULES = {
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
