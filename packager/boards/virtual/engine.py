"""Stands between the two cores: it answers `edge_ai`, and feeds the models from the bench."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from packager.base.errors import PackError
from packager.boards.check import ROWS_READ_AS_SETS, Model, Result
from packager.boards.virtual.bench.bench import Bench
from packager.boards.virtual.cm55 import Cm55, Operation
from packager.boards.virtual.model_core import SENSORS, ModelCore, Verdict
from packager.boards.virtual.stand_ins import StandIns
from packager.engine.contract import Sensor
from packager.engine.feed import FEEDS, IMU, IMU_FEED_TO_SENSORS

STEPS_PER_SECOND = IMU.rate_hz  # Every feed has a whole number of frames in a step.
IDLE = -1
FIRST_SET = 252

_SET_OF_OLD_NAME = dict(zip(ROWS_READ_AS_SETS, range(FIRST_SET + 1, 256), strict=True))
_NO_SUCH_ROW = 255
_MOST_CATCHING_UP_SECONDS = 0.5  # A core that falls further behind than this loses the time.
_LEAST_PAUSE_SECONDS = 0.0005  # Between steps, so that callers get the lock.


class Engine:
    def __init__(self, cm55: Cm55, bench: Bench, stand_ins: StandIns, int8_only: bool) -> None:
        self.bench, self.stand_ins = bench, stand_ins
        self.active = IDLE
        # Each is called with every result, and the seconds of signal since the select.
        self.result_listeners: list[Callable[[Result, float], None]] = []
        self.frame_listeners: list[Callable[[Sensor, np.ndarray], None]] = []
        self.on_failure: Callable[[PackError], None] = lambda error: None
        self._core = self._last_started = core = ModelCore(cm55, int8_only=int8_only)
        self._lock = threading.RLock()
        self._result: Result | None = None
        self._running: list[ModelCore] = []
        self._frames_fed: dict[Sensor, int] = {}  # Since the select, for each sensor that is fed.
        self._sets: dict[int, list[int]] = {}
        self._calls: dict[str, Callable[..., Any]] = {
            "count": lambda: core.status().rows,
            "model": core.row,
            "select": self._select,
            "stop": self._stop,
            "active": self._active,
            "result": self._last_result,
            "unload": self._unload,
            "define_set": self._define_set,
            "diag": self._diag,
            "motion": lambda: (bench.latest_motion() * IMU_FEED_TO_SENSORS).tolist(),
            "stage_begin": core.loader.begin,
            "stage_write": core.loader.write,
            "stage_load": core.loader.load,
            "stage_info": core.loader.info,
        }

    def call(self, function: str, *arguments: Any) -> Any:
        """What `mp_modules` reaches through `cm55_link.call`."""
        with self._lock:
            return self._calls[function](*arguments)

    def models(self) -> list[Model]:
        return [self.call("model", index) for index in range(self.call("count"))]

    def step(self) -> None:
        """Lets one IMU frame's worth of time pass. The sensors outlive a model that crashes."""
        with self._lock:
            for sensor in Sensor:
                try:
                    frames = self.bench.take(sensor, FEEDS[sensor].rate_hz // STEPS_PER_SECOND)
                    for listener in self.frame_listeners:
                        listener(sensor, frames)
                    self.feed(sensor, frames)
                except PackError as error:
                    self._frames_fed.clear()
                    self.on_failure(error)

    def feed(self, sensor: Sensor, frames: np.ndarray) -> None:
        """Gives any number of frames to the models that run."""
        if sensor not in self._frames_fed:
            return
        for core in self._running:
            for verdict in core.feed(sensor, frames):
                frames_fed = self._frames_fed[sensor] + verdict.frames_fed
                self._publish(verdict, frames_fed / FEEDS[sensor].rate_hz)
        self._frames_fed[sensor] += len(frames)

    @contextmanager
    def sensing(self, speed: float = 1.0) -> Iterator[None]:
        """Steps in the background, `speed` times as fast as real time if the core keeps up."""
        done = threading.Event()

        def keep_time() -> None:
            due = time.monotonic()
            while not done.wait(max(due - time.monotonic(), _LEAST_PAUSE_SECONDS)):
                self.step()
                due += 1 / (STEPS_PER_SECOND * speed)
                due = max(due, time.monotonic() - _MOST_CATCHING_UP_SECONDS)

        clock = threading.Thread(target=keep_time, daemon=True)
        clock.start()
        try:
            yield
        finally:
            done.set()
            clock.join(1)

    def _select(self, index: int) -> bool:
        index = _SET_OF_OLD_NAME.get(index, index)
        if self._core.status().rows <= index < FIRST_SET:
            return False
        self._stop()
        if self._core.start(index):
            self._running.append(self._core)
        self._last_started = self._core
        if index >= FIRST_SET or not self._running:
            self._start_stand_ins(index)
        if not self._running:
            if refusal := self._core.middleware.refusal:
                raise PackError(f"edge_ai: the model did not load: {refusal}")
            code = self._last_started.status().last_init_rc
            self.on_failure(PackError(f"edge_ai.select({index}) failed: its init gave {code}."))
            return False
        sensors = SENSORS if index >= FIRST_SET else [SENSORS[self._core.row(index)["sensor"]]]
        self.active, self._frames_fed = index, dict.fromkeys(sensors, 0)
        self.bench.rewind_recordings()  # So that a model hears each from its start.
        return True

    def _start_stand_ins(self, index: int) -> None:
        """Each has a whole firmware of its own, which knows who is in a set that nobody defined."""
        members = self._sets.get(index) if index >= FIRST_SET else [index]
        for row in range(self._core.status().rows) if members is None else members:
            if not self.stand_ins.covers(self._core.row(row)):
                continue
            core = self.stand_ins.core(self._core.row(row))
            if core.start(index if members is None else row):
                self._running.append(core)
                self._last_started = core

    def _stop(self) -> None:
        for core in self._running or [self._core]:
            core.status(after=Operation.STOP)
        self.active, self._running, self._frames_fed = IDLE, [], {}

    def _unload(self, row: int) -> None:
        """The board's own firmware counts the refusal even when only a stand-in runs."""
        self._core.status(Operation.UNLOAD, _NO_SUCH_ROW if self._running else row)
        if not self._running and (core := self.stand_ins.started.get(row)):
            core.status(Operation.UNLOAD, row)

    def _define_set(self, index: int, members: list[int]) -> bool:
        if is_defined := self._core.define_set(index, members):
            self._sets[_SET_OF_OLD_NAME.get(index, index)] = sorted(set(members))
        return is_defined

    def _active(self) -> int:
        self._last_started.status()  # Raises if a model has crashed it.
        return self.active

    def _last_result(self) -> Result | None:
        is_running = self._active() != IDLE
        return self._result and {**self._result, "running": is_running}

    def _diag(self) -> dict[str, int]:
        counters, latest = self._core.status()._asdict(), self._last_started.status()
        del counters["rows"], counters["active"]
        counters |= {"last_init_rc": latest.last_init_rc, "loop_iters": latest.loop_iters}
        no_npu = {"ml_state": 0, "npu_cycles": 0, "stale_drops": 0}
        return {**no_npu, **counters, **self._core.loader.counters}

    def _publish(self, verdict: Verdict, seconds: float) -> None:
        self._result = {
            "index": verdict.row,
            "label": self._core.row(verdict.row)["labels"][verdict.top] or None,
            "top": verdict.top,
            "conf": verdict.percents[verdict.top] / 100,
            "scores": [percent / 100 for percent in verdict.percents],
            "latency_ms": max(verdict.microseconds, 1) / 1000,  # Scripts divide by it.
            "seq": self._result["seq"] + 1 if self._result else 1,
            "running": True,
        }
        for listener in self.result_listeners:
            listener(self._result, seconds)
