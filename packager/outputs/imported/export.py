"""What both kinds of import have in common."""

import math
import re
from abc import ABC, abstractmethod
from pathlib import Path

from packager.base.errors import InputError
from packager.engine.contract import Sensor
from packager.engine.feed import FEEDS
from packager.native.c_source import string_values

RATE_TOLERANCE = 0.01
MAX_FILE_BYTES = 32 << 20  # Five times the board's flash, which allows for C's way with numbers.


class Export(ABC):
    """A model that meets the four-function contract already, under other names."""

    path: Path
    data: bytes
    name: str  # What the file's name suggests.
    # Each of these is None where the files do not say.
    labels: tuple[str, ...] | None = None
    class_count: int | None = None
    sensor: Sensor | None = None
    period_ms: int | None = None

    likely_sensor = Sensor.MIC
    is_for_evaluation = False
    _width: int | None = None  # Values in a frame.
    _rate: float | None = None  # Frames a second.
    flash_bytes: int
    weights_bytes: int

    @abstractmethod
    def entry_prefix(self, name: str) -> str: ...

    @abstractmethod
    def renamed(self, name: str) -> dict[str, bytes]:
        """Its files, with no global that another model could have."""

    def check_sensor(self, sensor: Sensor) -> None:
        """Raises InputError if the model is known not to take what `sensor`'s feed gives."""
        feed = FEEDS[sensor]
        on_pace = math.isclose(self._rate or feed.rate_hz, feed.rate_hz, rel_tol=RATE_TOLERANCE)
        if self._width not in (None, feed.width) or not on_pace:
            raise self._misfit(sensor)

    def _read_header(self, defined: dict[str, str], prefix: str) -> None:
        """Takes the labels and the counts from a header's macros, and finds the feed that fits."""
        self.labels = _labels_in(defined, self.path)
        self.class_count = self._count(defined, prefix, "OUT")
        self._width = self._count(defined, prefix, "IN")
        if self.labels and len(self.labels) != self.class_count:
            raise InputError(
                f"the header of {self.path.name} names {len(self.labels)} labels, but counts "
                f"{self.class_count} scores",
                "Get the model and its header again.",
            )
        sensor = next((s for s, feed in FEEDS.items() if feed.width == self._width), None)
        if not sensor:
            raise self._misfit(*Sensor)
        self.check_sensor(sensor)
        self.likely_sensor = sensor

    def _count(self, defined: dict[str, str], prefix: str, side: str) -> int:
        macro = f"{prefix}DATA_{side}_COUNT"
        text = defined.get(macro) or defined.get(f"{prefix}DATA{side}_COUNT", "")
        if not (found := re.fullmatch(r"[( ]*+([1-9]\d{0,5})[uU) ]*+", text)):
            raise InputError(
                f"{macro} of {self.path} is {text!r:.40}, not a count",
                "Get the model and its header again.",
            )
        return int(found[1])

    def _misfit(self, *sensors: Sensor) -> InputError:
        rate = f" at {self._rate:g} Hz" if self._rate else ""
        feeds = (f"{s} gives {FEEDS[s].width} at {FEEDS[s].rate_hz} Hz" for s in sensors)
        return InputError(
            f"{self.path} takes {self._width} values at a time{rate}, but {', '.join(feeds)}",
            "Use a model that was trained on what the board's feed gives.",
        )


def read_bounded(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}",
            "No model of that size fits the board. Check that this is the right file.",
        )
    return path.read_bytes()


def _labels_in(macros: dict[str, str], path: Path) -> tuple[str, ...] | None:
    for name, text in macros.items():
        if name.endswith(("DATA_OUT_SYMBOLS", "DATAOUT_SYMBOLS", "SYMBOL_MAP")):
            try:
                return string_values(text) or None
            except ValueError as error:
                raise InputError(
                    f"the labels of {path.name} are not C strings of UTF-8 text",
                    "Export the model again.",
                ) from error
    return None
