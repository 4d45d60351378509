"""A recording's signal, features and scores, thinned as they come to what one page can show."""

from dataclasses import dataclass

import numpy as np

from packager.recordings import Span

SLICES = 1000


class Track:
    """The least and the greatest of each series, in each slice of time."""

    def __init__(self, frame_count: int) -> None:
        self._frame_count = frame_count
        self.low = self.high = np.empty((SLICES, 0))

    def add(self, frames: np.ndarray, values: np.ndarray) -> None:
        """`values[n]` stands at frame `frames[n]`, in rising order."""
        if not len(frames):
            return
        if not self.low.size:
            self.low, self.high = np.full((2, SLICES, values.shape[1]), np.nan)
        slices = np.minimum(frames * SLICES // self._frame_count, SLICES - 1)
        starts = np.flatnonzero(np.diff(slices, prepend=-1))
        touched = slices[starts]
        self.low[touched] = np.fmin(self.low[touched], np.fmin.reduceat(values, starts))
        self.high[touched] = np.fmax(self.high[touched], np.fmax.reduceat(values, starts))

    @property
    def is_constant(self) -> bool:
        at = self.filled
        return len(at) > 0 and np.array_equal(self.low[at].min(axis=0), self.high[at].max(axis=0))

    @property
    def filled(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.high).any(axis=1))


@dataclass
class Timeline:
    frame_count: int
    rate_hz: int | None  # None if the frames are separate inputs.
    signal_names: tuple[str, ...]
    score_names: tuple[str, ...]
    spans: tuple[Span, ...] = ()

    def __post_init__(self) -> None:
        self.signal, self.features, self.scores, self.desktop_scores = (
            Track(self.frame_count) for _ in range(4)
        )
