"""The requests that a running firmware answers, as methods."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from packager.boards.check import Model
from packager.boards.virtual.cm55 import Cm55, Operation
from packager.boards.virtual.loader import Loader
from packager.boards.virtual.middleware import Middleware
from packager.engine.contract import MAX_CLASSES, MAX_TEXT_BYTES, Sensor

SENSORS = [*Sensor]  # By the firmware's numbers.

_MOST_FLOATS = 1024  # In one request: MAX_FLOATS in model_link.c.
_ROW = struct.Struct("<BB" + f"{MAX_TEXT_BYTES + 1}s" * (1 + MAX_CLASSES))
_VERDICT = struct.Struct(f"<IIBBBx{MAX_CLASSES}B")


class Status(NamedTuple):
    rows: int
    cm55_heap_free: int
    active: int
    last_init_rc: int
    unload_done: int
    unload_refused: int
    loop_iters: int


class Verdict(NamedTuple):
    frames_fed: int  # Of those that the call was given, when the verdict came.
    microseconds: int
    row: int
    top: int
    percents: list[int]


class ModelCore:
    def __init__(self, cm55: Cm55, *, int8_only: bool = False) -> None:
        self.loader = Loader(self._add_staged_row, int8_only=int8_only)
        self.middleware = Middleware()
        self._cm55 = cm55
        self._rows: dict[int, Model] = {}
        self._verdicts: list[bytes] = []
        cm55.on_verdict = self._verdicts.append
        cm55.servers = {b"?": self.loader.serve, b"&": self.middleware.serve}

    def status(self, after: Operation = Operation.STATUS, argument: int = 0) -> Status:
        return Status(*struct.unpack("<7i", self._cm55.request(after, argument)))

    def row(self, index: int) -> Model:
        if index not in self._rows:
            sensor, count, *fields = _ROW.unpack(self._cm55.request(Operation.ROW, index))
            name, *labels = (field.rstrip(b"\0").decode(errors="ignore") for field in fields)
            row = {"index": index, "name": name, "sensor": sensor, "labels": labels[:count]}
            self._rows[index] = row
        return self._rows[index]

    def start(self, index: int) -> bool:
        self.middleware.refusal = None
        return any(self._cm55.request(Operation.START, index))

    def define_set(self, index: int, members: list[int]) -> bool:
        return any(self._cm55.request(Operation.DEFINE_SET, index, len(members), bytes(members)))

    def feed(self, sensor: Sensor, frames: np.ndarray) -> Iterator[Verdict]:
        per_request = _MOST_FLOATS // frames.shape[1]
        for start in range(0, len(frames), per_request):
            batch = frames[start : start + per_request].astype("<f4")
            self._cm55.request(Operation.FEED, SENSORS.index(sensor), len(batch), batch.tobytes())
            while self._verdicts:
                fed, microseconds, row, count, top, *percents = _VERDICT.unpack(
                    self._verdicts.pop(0)
                )
                yield Verdict(start + fed, microseconds, row, top, percents[:count])

    def _add_staged_row(self, class_count: int, name_and_labels: Sequence[bytes]) -> int:
        row = _ROW.pack(SENSORS.index(Sensor.IMU), class_count, *name_and_labels)
        index = self._cm55.request(Operation.ADD_STAGED, payload=row)
        return int.from_bytes(index, "little", signed=True)
