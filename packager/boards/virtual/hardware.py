"""All that the first core's modules can reach: the engine, the screen, and the small parts."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from packager.boards.virtual.clock import Clock
from packager.boards.virtual.display.console import Console
from packager.boards.virtual.display.screen import Screen
from packager.boards.virtual.engine import Engine
from packager.boards.virtual.journal import Journal
from packager.boards.virtual.microphone import MicrophoneQueue
from packager.engine.contract import Sensor

LED_COUNT = 5
WAVES = ("sine", "square", "triangle", "saw")
KEPT_ITEMS = 500  # Of the console's calls, and of sounds and messages, on a board that runs on.


class Hardware:
    def __init__(
        self, engine: Engine, clock: Clock | None = None, kept_items: int | None = KEPT_ITEMS
    ) -> None:
        self.engine = engine
        self.clock = clock or Clock()
        self.lock = threading.RLock()  # For the parts below. The engine has its own.
        self.screen = Screen(self.clock)
        self.console = Console(kept_items)
        self.leds = [0] * LED_COUNT  # Brightness, in percent.
        self.tones: Journal[dict[str, Any]] = Journal(kept_items)
        self.published: Journal[dict[str, Any]] = Journal(kept_items)
        self.on_soft_reset: Callable[[], None] = lambda: None
        self._microphone = MicrophoneQueue()
        engine.frame_listeners.append(self._sense)
        self._calls: dict[str, Callable[..., Any]] = {
            "conditions": lambda: engine.bench.conditions,
            "ui_screen": self.screen.start_afresh,
            "ui_clear": self.screen.clear,
            "ui_create": self.screen.create,
            "ui_delete": self.screen.delete,
            "ui_list": self.screen.listing,
            "ui_poll": self.screen.poll,
            "widget": self.screen.call_widget,
            "lcd_print": self.console.print,
            "lcd_clear": self.console.printed.clear,
            "lcd_theme": self.console.set_theme,
            "tone": self._tone,
            "sound_effect": lambda effect: self._log(self.tones, effect=effect),
            "set_led": self.leds.__setitem__,
            "led_percent": self.leds.__getitem__,
            "publish": self._publish,
            "mic_start": self._microphone.start,
            "mic_stop": self._microphone.stop,
            "mic_gains": self._microphone.set_gains,
            "mic_read": self._microphone.read,
            "mic_discard": self._microphone.discard,
            "mic_pending_ms": self._microphone.pending_ms,
        }

    def call(self, function: str, *arguments: Any) -> Any:
        if function not in self._calls:
            return self.engine.call(function, *arguments)
        with self.lock:
            return self._calls[function](*arguments)

    def forget_script(self) -> None:
        """What a soft reset does. As on the kit, the engine runs on."""
        with self.lock:
            self.screen.start_afresh()
            self.console.printed.clear()
            self.leds[:] = [0] * LED_COUNT
            self._microphone.stop()

    def _sense(self, sensor: Sensor, frames: np.ndarray) -> None:
        if sensor is Sensor.MIC:
            with self.lock:
                self._microphone.hear(frames.ravel())

    def _tone(self, note: int, wave: int, velocity: int, ms: int) -> None:
        """The kit checks no range: it keeps a byte of each number, and two of the duration."""
        shape = WAVES[wave % len(WAVES)]
        self._log(
            self.tones, note=note & 0xFF, wave=shape, velocity=velocity & 0xFF, ms=ms & 0xFFFF
        )

    def _publish(self, broker: str, topic: str, hex_digits: str) -> None:
        payload = bytes.fromhex(hex_digits).decode(errors="backslashreplace")
        self._log(self.published, broker=broker, topic=topic, payload=payload)

    def _log(self, journal: Journal[dict[str, Any]], **fields: Any) -> None:
        journal.add({"seconds": self.clock.seconds, **fields})
