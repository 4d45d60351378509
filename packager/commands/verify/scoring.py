"""Scores a stream of verdicts against a recording's labels, by windows and by events."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from packager.commands.verify.accuracy import Confusion
from packager.commands.verify.events import Alerts
from packager.commands.verify.truth import Truth, match_labels, stranger_note
from packager.engine.contract import Sensor
from packager.engine.feed import FEEDS
from packager.recipe.recipe import Recipe
from packager.recordings import Recording

SECONDS_AN_HOUR = 3600


class Scorer:
    """A verdict is known by its end: the number of frames that had gone in when it came."""

    def __init__(
        self,
        recording: Recording,
        labels: tuple[str, ...],
        classes: Mapping[str, str],
        window: int,
    ) -> None:
        """`labels` name the scores, the negative first. `classes` is as for `match_labels`."""
        self.labels, self.window, self._recording = labels, window, recording
        self.classes = classes
        found = dict.fromkeys(span.label for span in recording.spans)
        names = match_labels(found, classes)
        strangers = [label for label in found if label not in names]
        self.notes = [stranger_note(strangers, labels, none_match=not names)] if strangers else []
        self.is_scored = bool(names)
        self._is_sound = recording.sensor is Sensor.MIC
        cuts = {extent.start for extent in recording.extents}
        self._truth = Truth(recording.spans, names, labels[0], self._is_sound, cuts)

    @classmethod
    def of(cls, recipe: Recipe, recording: Recording) -> Self:
        scores = recipe.scores
        low = scores.given_labels[: -scores.tensor.size]
        verdicts = [*low, *(scores.labels[index] for index in scores.classes), *scores.labels]
        classes = dict(zip([*scores.given_labels, *scores.labels], verdicts, strict=True))
        window = recipe.front_end.geometry.frames_to_first_verdict
        return cls(recording, scores.labels, classes, window)

    def truths(self, ends: np.ndarray) -> list[str | None]:
        """None for a window that has no label, or that is not all from one labelled file."""
        extents = self._recording.extents
        takes = np.searchsorted([extent.start for extent in extents], ends - self.window, "right")
        stops = np.array([e.stop if self._is_labelled(e) else 0 for e in extents])[takes - 1]
        return [
            self._truth.of_window(end - self.window, end) if end <= stop else None
            for end, stop in zip(ends.tolist(), stops.tolist(), strict=True)
        ]

    def confusion(
        self, ends: np.ndarray, scores: np.ndarray, labels: tuple[str, ...] = ()
    ) -> Confusion:
        """`labels` name the scores, if those have further classes after its own."""
        labels = labels or self.labels
        confusion = Confusion(labels, self.is_scored)
        pairs = zip(self.truths(ends), scores.argmax(axis=1).tolist(), strict=True)
        confusion.counts.update((truth, labels[top]) for truth, top in pairs if truth)
        return confusion

    def alerts(self, ends: np.ndarray, scores: np.ndarray) -> Alerts:
        """Where nothing is labelled, an alert is neither right nor wrong, so none is counted.

        The silence round a sound clip does count, since a word is heard as it passes through.
        """
        rate_hz, extents = FEEDS[self._recording.sensor].rate_hz, self._recording.extents
        labelled = [extent for extent in extents if self._is_labelled(extent)]
        if self._is_sound:
            takes = np.searchsorted([extent.start for extent in extents], ends) - 1
            counts = np.array([*map(self._is_labelled, extents)])[takes]
            frames = sum(map(len, labelled))
        else:
            counts = np.array([truth is not None for truth in self.truths(ends)], bool)
            frames = sum(span.stop - span.start for span in self._truth.spans)
        spans = self._truth.spans
        events = [[], *([s for s in spans if s.label == label] for label in self.labels[1:])]
        scores = np.where(counts[:, None], scores, np.nan)
        return Alerts(
            ends, scores, events, self.window, rate_hz, frames / rate_hz / SECONDS_AN_HOUR
        )

    def _is_labelled(self, extent: range) -> bool:
        return bool(self._truth.spans_in(extent.start, extent.stop))
