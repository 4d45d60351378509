"""The kit's `gpio` module: five LEDs and the user button."""

import kit_arguments as _check
import virtual_time as _time
from cm55_link import call as _call

_LED_NAMES = ("LED1", "LED2", "RGB_RED", "RGB_BLUE", "RGB_GREEN")
_BUTTON_NAME = "USER Button 1"
_FIRST_WITH_PWM = 2  # LEDs 0 and 1 can be dimmed only while a call lasts.
_PULSE_MS = 12


class _Led:
    def __init__(self, index):
        self._index = index
        self._duty = 0

    def name(self):
        return _LED_NAMES[self._index]

    def on(self):
        self.brightness(100)

    def off(self):
        self.brightness(0)

    def toggle(self):
        self.value(not self.value())

    def value(self, lit=None):
        if lit is None:
            return int(_call("led_percent", self._index) > 0)
        return self.brightness(100 if _check.integer(lit) else 0)

    def duty(self):
        return self._duty

    def brightness(self, percent):
        if self._index < _FIRST_WITH_PWM and 0 < _check.integer(percent) < 100:
            self.hold(percent, _PULSE_MS)
        else:
            self._light(percent)

    def hold(self, percent, ms=500):
        """A dimmed LED ends dark."""
        self._light(percent)
        _time.sleep_ms(ms)
        if self._duty < 100:
            _call("set_led", self._index, 0)

    def _light(self, percent):
        self._duty = _check.clamp(_check.integer(percent), 0, 100)
        _call("set_led", self._index, self._duty)


class _Button:
    def name(self):
        return _BUTTON_NAME

    def is_pressed(self):
        return bool(_call("conditions")["button"])

    def value(self):
        return int(not self.is_pressed())


_leds = [_Led(index) for index in range(len(_LED_NAMES))]
_buttons = [_Button()]


def num_leds():
    return len(_leds)


def num_buttons():
    return len(_buttons)


def led(index):
    return _pick("LED", _leds, index)


def button(index):
    return _pick("Button", _buttons, index)


def board_info():
    return {
        "name": "virtual board",
        "leds": num_leds(),
        "buttons": num_buttons(),
        "led_names": list(_LED_NAMES),
        "btn_names": [_BUTTON_NAME],
    }


def _pick(kind, parts, index):
    if not 0 <= _check.integer(index) < len(parts):
        raise ValueError("%s index %d out of range (0-%d)" % (kind, index, len(parts) - 1))
    return parts[index]
