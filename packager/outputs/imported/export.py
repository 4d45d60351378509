"""What both kinds of import have in common."""

from abc import ABC, abstractmethod
from pathlib import Path

from packager.base.errors import InputError
from packager.engine.contract import Sensor
from packager.native.c_source import string_values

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
    flash_bytes: int
    weights_bytes: int

    @abstractmethod
    def entry_prefix(self, name: str) -> str: ...

    @abstractmethod
    def renamed(self, name: str) -> dict[str, bytes]:
        """Its files, with no global that another model could have."""

    def check_sensor(self, sensor: Sensor) -> None:  # noqa: B027
        """Raises InputError if the model is known not to take what `sensor`'s feed gives."""


def read_bounded(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}",
            "No model of that size fits the board. Check that this is the right file.",
        )
    return path.read_bytes()


def labels_in(macros: dict[str, str], path: Path) -> tuple[str, ...] | None:
    for name, text in macros.items():
        if name.endswith(("DATA_OUT_SYMBOLS", "SYMBOL_MAP")):
            try:
                return string_values(text) or None
            except ValueError as error:
                raise InputError(
                    f"the labels of {path.name} are not C strings of UTF-8 text",
                    "Export the model again.",
                ) from error
    return None
