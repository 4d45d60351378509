"""The board's time, in microseconds since it was turned on."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable

from packager.boards.virtual.engine import STEPS_PER_SECOND

SECOND = 1_000_000
_STEP = SECOND // STEPS_PER_SECOND  # Also the longest that a sleeping script goes unheard.

# A virtual clock charges for each call, or a loop that waits on ticks_ms() would never end.
_CALL = 20
_CALLS_BEFORE_SPINNING, _SPINNING_CALL = 1000, 1000


class Clock:
    """Follows the computer's clock. The engine's own thread moves the sensors on."""

    def __init__(self) -> None:
        self._started_ns, self._start_date_ns = time.monotonic_ns(), time.time_ns()
        self._lock = threading.RLock()
        self._alarms: list[tuple[int, int, Callable[[], None]]] = []
        self._order = itertools.count()

    @property
    def now(self) -> int:
        return (time.monotonic_ns() - self._started_ns) // 1000

    @property
    def seconds(self) -> float:
        return round(self.now / SECOND, 3)

    @property
    def date_ns(self) -> int:
        return self._start_date_ns + 1000 * self.now

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        """Actions that are due together run in the order in which they were given."""
        with self._lock:
            due = self.now + round(seconds * SECOND)
            heapq.heappush(self._alarms, (due, next(self._order), action))

    def run_due_actions(self) -> bool:
        with self._lock:
            any_ran = False
            while self._alarms and self._alarms[0][0] <= self.now:
                heapq.heappop(self._alarms)[-1]()
                any_ran = True
            return any_ran

    def count_call(self) -> None:
        self.run_due_actions()

    def wait(self, until: int) -> int:
        """Gives how long the caller should sleep before it asks again."""
        return max(0, min(until - self.now, _STEP))

    def count_silence(self, seconds: float) -> None:
        """The script has been computing for this long, and has made no call."""


class VirtualClock(Clock):
    """Moves only when the script sleeps or makes a call, so a run is quick and repeatable."""

    def __init__(self, step_sensors: Callable[[], None]) -> None:
        super().__init__()
        self._step_sensors = step_sensors
        self._now = self._calls_since_wait = 0

    @property
    def now(self) -> int:
        return self._now

    def count_call(self) -> None:
        self._calls_since_wait += 1
        is_spinning = self._calls_since_wait > _CALLS_BEFORE_SPINNING
        self._advance(self._now + (_SPINNING_CALL if is_spinning else _CALL))

    def wait(self, until: int) -> int:
        self._calls_since_wait = 0
        self._advance(until)
        return 0

    def count_silence(self, seconds: float) -> None:
        self._advance(self._now + round(seconds * SECOND))

    def _advance(self, until: int) -> None:
        """Stops early after an action, which may have told the script to stop."""
        with self._lock:
            while not self.run_due_actions() and self._now < until:
                next_step = (self._now // _STEP + 1) * _STEP
                self._now = min(until, next_step, self._alarms[0][0] if self._alarms else until)
                if self._now == next_step:
                    self._step_sensors()
