"""What a script makes of a stream of verdicts: alerts, which find events or are false alarms."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import product

import numpy as np

from packager.recordings import Span

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98)
STREAKS = (1, 2, 3, 4, 5, 6, 8)
COOLDOWNS_MS = (0, 500, 1000, 1500, 2000, 3000, 5000)
NO_HIT = 0  # The negative class comes first.


@dataclass(frozen=True)
class Rule:
    """When the course's scripts raise an alert. The default is that of the simplest of them.

    A hit is a verdict for any class but the negative one, with a score of at least `threshold`.
    The hit that makes `streak` in a row of one class raises an alert, unless the last alert was
    less than `cooldown_ms` ago.
    """

    threshold: float = 0.5
    streak: int = 1
    cooldown_ms: int = 0

    def as_script(self) -> str:
        return "THRESHOLD, STREAK, COOLDOWN_MS = {}, {}, {}".format(*astuple(self))


@dataclass(frozen=True)
class Tally:
    rule: Rule
    found: int
    missed: int
    false_alarms: int  # A second alert for one event is one too.
    false_alarms_an_hour: float
    delay_s: float | None  # The median, from an event's start to its alert.

    @property
    def errors(self) -> int:
        return self.missed + self.false_alarms

    def describe(self) -> str:
        delay = "" if self.delay_s is None else f"; median delay {self.delay_s:.2f} s"
        alarms = f"{self.false_alarms} false alarm{'s' * (self.false_alarms != 1)}"
        rate = f" ({self.false_alarms_an_hour:,.1f} an hour)" * bool(self.false_alarms)
        return f"{self.found} found, {self.missed} missed, {alarms}{rate}{delay}"


@dataclass(frozen=True)
class EventReport:
    plain: Tally  # With the default rule.
    tried: tuple[Tally, ...]  # With every rule. Empty if the data holds no event to fit them to.

    @property
    def best(self) -> Tally | None:
        """Of those with the fewest errors, the soonest to alert and the nearest to the default."""

        def rank(tally: Tally) -> tuple[float, ...]:
            rule = tally.rule
            oddness = abs(rule.threshold - Rule.threshold)
            return tally.errors, tally.missed, rule.streak, oddness, rule.cooldown_ms

        return min(self.tried, key=rank, default=None)


class Alerts:
    """Applies rules to the verdicts that were given after the frames `ends`."""

    def __init__(
        self,
        ends: np.ndarray,
        scores: np.ndarray,
        events: Sequence[Sequence[Span]],
        window: int,
        rate_hz: float,
        hours: float,
    ) -> None:
        """`events` has those of each class, in order. A row of NaN in `scores` is never a hit."""
        self._ends, self._rate_hz, self._hours = ends, rate_hz, hours
        self._top, self._confidence = scores.argmax(axis=1), scores.max(axis=1)
        self._starts = [[span.start for span in spans] for spans in events]
        # A verdict can find the events of its class, from `first` up to `last`, that its window
        # overlaps.
        self._first, self._last = np.zeros((2, len(ends)), int)
        for index, spans in enumerate(events):
            own = self._top == index
            stops = np.maximum.accumulate([span.stop for span in spans])
            self._first[own] = np.searchsorted(stops, ends[own] - window, side="right")
            self._last[own] = np.searchsorted(self._starts[index], ends[own])

    def report(self) -> EventReport:
        tried: list[Tally] = []
        if any(self._starts):
            for threshold, streak in product(THRESHOLDS, STREAKS):
                due = self._streaks_reached(threshold, streak)
                tried += (self._tally(Rule(threshold, streak, ms), due) for ms in COOLDOWNS_MS)
        return EventReport(self.tally(Rule()), tuple(tried))

    def tally(self, rule: Rule) -> Tally:
        return self._tally(rule, self._streaks_reached(rule.threshold, rule.streak))

    def _streaks_reached(self, threshold: float, streak: int) -> list[list[int]]:
        """The end, the class and the range of events of each verdict that completes a streak."""
        hits = np.where(self._confidence >= threshold, self._top, NO_HIT)
        starts = np.flatnonzero(np.diff(hits, prepend=NO_HIT))
        lengths = np.diff(starts, append=len(hits))
        due = starts[(lengths >= streak) & (hits[starts] != NO_HIT)] + streak - 1
        return np.stack([a[due] for a in (self._ends, hits, self._first, self._last)], 1).tolist()

    def _tally(self, rule: Rule, due: list[list[int]]) -> Tally:
        cooldown, ready = rule.cooldown_ms * self._rate_hz / 1000, 0.0
        next_event, delays, false_alarms = [0] * len(self._starts), [], 0
        for end, index, first, last in due:
            if end < ready:
                continue
            ready, event = end + cooldown, max(first, next_event[index])
            if event < last:
                delays.append(end - self._starts[index][event])
                next_event[index] = event + 1
            else:
                false_alarms += 1
        missed = sum(map(len, self._starts)) - len(delays)
        delay = float(np.median(delays)) / self._rate_hz if delays else None
        return Tally(rule, len(delays), missed, false_alarms, false_alarms / self._hours, delay)
