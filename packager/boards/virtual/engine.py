"""Stands between the two cores: it answers `edge_ai`, and feeds the firmware from the sensors."""

import struct
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from packager.base.errors import PackError
from packager.boards.check import Model, Result
from packager.boards.virtual.cm55 import Cm55, CoreStoppedError, Operation
from packager.boards.virtual.loader import Loader
from packager.boards.virtual.middleware import Middleware
from packager.boards.virtual.signals import signals
from packager.engine.contract import MAX_CLASSES, MAX_TEXT_BYTES, Sensor
from packager.engine.feed import FEEDS, IMU_FEED_SIGNS, IMU_FEED_TO_SENSORS
from packager.recordings.recording import Recording

STEPS_PER_SECOND = FEEDS[Sensor.IMU].rate_hz  # Every feed has a whole number of frames in a step.
IDLE = -1
FIRST_SET = 252

_SENSORS = [*Sensor]
_ROW = struct.Struct("<BB" + f"{MAX_TEXT_BYTES + 1}s" * (1 + MAX_CLASSES))
_VERDICT = struct.Struct(f"<IIBBBx{MAX_CLASSES}B")


@dataclass(frozen=True)
class Quirks:
    """Things that are not established about the kit, so that either answer can be tried."""

    feed_signs: tuple[int, ...] = IMU_FEED_SIGNS
    int8_only: bool = False  # The loader of staged models takes every input for int8.


class _Status(NamedTuple):
    rows: int
    cm55_heap_free: int
    active: int
    last_init_rc: int
    unload_done: int
    unload_refused: int
    loop_iters: int


class Engine:
    def __init__(self, cm55: Cm55, recording: Recording | None, quirks: Quirks) -> None:
        # Called with each result, and the seconds of signal since the select.
        self.on_result: Callable[[Result, float], None] = lambda result, seconds: None
        self._cm55 = cm55
        self._signals = signals(recording)
        self._miswiring = np.multiply(quirks.feed_signs, IMU_FEED_SIGNS)
        self._lock = threading.RLock()
        self._rows: dict[int, Model] = {}
        self._result: Result | None = None
        self._fed: list[Sensor] = []
        self._verdicts: list[bytes] = []
        self._loader = Loader(self._add_staged_row, int8_only=quirks.int8_only)
        cm55.on_verdict = self._verdicts.append
        self._middleware = Middleware()
        cm55.servers = {b"?": self._loader.serve, b"&": self._middleware.serve}
        self._calls: dict[str, Callable[..., Any]] = {
            "count": lambda: self._status().rows,
            "model": self._model,
            "select": self._select,
            "stop": self._stop,
            "active": lambda: self._status().active,
            "result": self._last_result,
            "unload": lambda row: self._status(Operation.UNLOAD, row),
            "define_set": self._define_set,
            "diag": self._diag,
            "motion": self._motion,
            "stage_begin": self._loader.begin,
            "stage_write": self._loader.write,
            "stage_load": self._loader.load,
            "stage_info": self._loader.info,
        }

    def call(self, function: str, *arguments: Any) -> Any:
        """What `mp_modules` reaches through `cm55_link.call`."""
        with self._lock:
            return self._calls[function](*arguments)

    def step(self) -> None:
        """Lets one IMU frame's worth of time pass."""
        with self._lock:
            for sensor, signal in self._signals.items():
                frames = signal.take(FEEDS[sensor].rate_hz // STEPS_PER_SECOND)
                if sensor in self._fed:
                    self._feed(sensor, frames * self._miswiring if sensor is Sensor.IMU else frames)

    @contextmanager
    def sensing(self, speed: float = 1.0) -> Iterator[None]:
        """Steps in the background, `speed` times as fast as real time if the core keeps up."""
        done = threading.Event()

        def keep_time() -> None:
            due = time.monotonic()
            with suppress(CoreStoppedError):  # The next call reports it.
                while not done.wait(max(due - time.monotonic(), 0.0005)):
                    self.step()
                    due = max(due + 1 / (STEPS_PER_SECOND * speed), time.monotonic() - 0.5)

        clock = threading.Thread(target=keep_time, daemon=True)
        clock.start()
        try:
            yield
        finally:
            done.set()
            clock.join(1)

    def _status(self, operation: Operation = Operation.STATUS, argument: int = 0) -> _Status:
        return _Status(*struct.unpack("<7i", self._cm55.request(operation, argument)))

    def _model(self, index: int) -> Model:
        if index not in self._rows:
            sensor, count, *fields = _ROW.unpack(self._cm55.request(Operation.ROW, index))
            name, *labels = (field.rstrip(b"\0").decode(errors="ignore") for field in fields)
            row = {"index": index, "name": name, "sensor": sensor, "labels": labels[:count]}
            self._rows[index] = row
        return self._rows[index]

    def _add_staged_row(self, class_count: int, name_and_labels: Sequence[bytes]) -> int:
        row = _ROW.pack(_SENSORS.index(Sensor.IMU), class_count, *name_and_labels)
        index = self._cm55.request(Operation.ADD_STAGED, payload=row)
        return int.from_bytes(index, "little", signed=True)

    def _select(self, index: int) -> bool:
        self._middleware.refusal = None
        started = any(self._cm55.request(Operation.START, index))
        active = self._status().active
        if active == IDLE or active >= FIRST_SET:
            self._fed = [] if active == IDLE else _SENSORS
        else:
            self._fed = [_SENSORS[self._model(active)["sensor"]]]
        if started:
            for signal in self._signals.values():
                signal.rewind()  # So that a model hears a recording from its start.
        elif self._middleware.refusal:
            raise PackError(f"edge_ai: the model did not load: {self._middleware.refusal}")
        return started

    def _stop(self) -> None:
        self._status(Operation.STOP)
        self._fed = []

    def _define_set(self, index: int, members: list[int]) -> bool:
        return any(self._cm55.request(Operation.DEFINE_SET, index, len(members), bytes(members)))

    def _last_result(self) -> Result | None:
        running = self._status().active != IDLE
        return self._result and {**self._result, "running": running}

    def _diag(self) -> dict[str, int]:
        counters = self._status()._asdict()
        del counters["rows"], counters["active"]
        no_npu = {"ml_state": 0, "npu_cycles": 0, "stale_drops": 0}
        return {**no_npu, **counters, **self._loader.counters}

    def _motion(self) -> list[float]:
        return (self._signals[Sensor.IMU].latest * IMU_FEED_TO_SENSORS).tolist()

    def _feed(self, sensor: Sensor, frames: np.ndarray) -> None:
        payload = frames.astype("<f4").tobytes()
        self._cm55.request(Operation.FEED, _SENSORS.index(sensor), len(frames), payload)
        frames_before = self._signals[sensor].frames_taken - len(frames)
        while self._verdicts:
            frames_fed, microseconds, row, count, top, *percents = _VERDICT.unpack(
                self._verdicts.pop(0)
            )
            self._result = {
                "index": row,
                "label": self._model(row)["labels"][top] or None,
                "top": top,
                "conf": percents[top] / 100,
                "scores": [percent / 100 for percent in percents[:count]],
                "latency_ms": microseconds / 1000,
                "seq": self._result["seq"] + 1 if self._result else 1,
                "running": True,
            }
            self.on_result(self._result, (frames_before + frames_fed) / FEEDS[sensor].rate_hz)
