"""The BSTG container that the firmware's loader reads: a header, then the flatbuffer."""

import hashlib
import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

from packager.engine.contract import MAX_CLASSES, MAX_TEXT_BYTES, Sensor
from packager.engine.feed import IMU

MAGIC, VERSION = b"BSTG", 2
MODEL_OFFSET, MODEL_ALIGNMENT = 512, 32
AXES_XY_NEGATED = 1
CAPACITY = 239_040  # Inferred from where the shared buffer starts in the vendor's link.
MAX_LOADS = 24

FRAME_BYTES = 4 * IMU.width
SENSOR_NUMBER = [*Sensor].index(Sensor.IMU)

_NUMBERS = struct.Struct("<4s9IBBHIB3x16s")
_TEXTS = struct.Struct(f"{MAX_TEXT_BYTES + 1}s" * (1 + MAX_CLASSES))
_CRC = struct.Struct("<I")
HEADER_BYTES = _NUMBERS.size + _TEXTS.size + _CRC.size


class Refusal(IntEnum):
    """The loader's codes, as `edge_ai.diag()["staged_last_rc"]` gives them."""

    BAD_CONTAINER = -1
    FULL_OR_DUPLICATE = -2
    INIT_FAILED = -3
    SENSOR = -4
    AXES = -5
    RATE = -6
    FRAME_WIDTH = -7


class Header(NamedTuple):
    magic: bytes
    version: int
    model_offset: int
    model_bytes: int
    model_crc32: int
    arena_bytes: int
    frame_bytes: int
    window_depth: int
    window_stride: int
    in_elements: int
    sensor: int
    class_count: int
    period_ms: int
    sample_rate_hz: int
    axis_convention: int
    model_id: bytes
    texts: tuple[bytes, ...]  # The name, then every label.

    def encode(self) -> bytes:
        fields = _NUMBERS.pack(*self[:-1]) + _TEXTS.pack(*self.texts)
        return fields + _CRC.pack(zlib.crc32(fields))

    @classmethod
    def decode(cls, container: bytes) -> Self | None:
        """None if the header is cut short, or fails its CRC."""
        fields = container[: HEADER_BYTES - _CRC.size]
        if container[len(fields) : HEADER_BYTES] != _CRC.pack(zlib.crc32(fields)):
            return None
        return cls._make((*_NUMBERS.unpack_from(fields), _TEXTS.unpack_from(fields, _NUMBERS.size)))


@dataclass(frozen=True)
class Container:
    title: str
    labels: tuple[str, ...]
    flatbuffer: bytes
    depth: int  # In frames of the feed, as is the stride.
    stride: int
    period_ms: int

    @property
    def size(self) -> int:
        return MODEL_OFFSET + len(self.flatbuffer)

    def encode(self) -> bytes:
        """Unsigned, so with no trailer."""
        texts = (self.title, *self.labels, *[""] * (MAX_CLASSES - len(self.labels)))
        header = Header(
            magic=MAGIC,
            version=VERSION,
            model_offset=MODEL_OFFSET,
            model_bytes=len(self.flatbuffer),
            model_crc32=zlib.crc32(self.flatbuffer),
            arena_bytes=0,  # The board tries sizes until one fits.
            frame_bytes=FRAME_BYTES,
            window_depth=self.depth,
            window_stride=self.stride,
            in_elements=self.depth * IMU.width,
            sensor=SENSOR_NUMBER,
            class_count=len(self.labels),
            period_ms=self.period_ms,
            sample_rate_hz=IMU.rate_hz,
            axis_convention=AXES_XY_NEGATED,
            model_id=hashlib.sha256(self.flatbuffer).digest()[:16],
            texts=tuple(text.encode() for text in texts),
        )
        return header.encode().ljust(MODEL_OFFSET, b"\0") + self.flatbuffer


def is_container(data: bytes) -> bool:
    return data.startswith(MAGIC)
