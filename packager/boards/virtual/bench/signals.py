"""Endless series of frames for one sensor, in the feed's units."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from packager.engine.feed import MIC

Blocks = Callable[[], Iterator[np.ndarray]]

_CUSHION_FRAMES = MIC.rate_hz // 8  # Gathered before live sound plays, to ride out late messages.
_MOST_DELAY_FRAMES = MIC.rate_hz


class Loop:
    """Plays what `blocks` gives, again and again."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self.rewind()

    def rewind(self) -> None:
        self._coming = itertools.chain.from_iterable(self._blocks() for _ in itertools.count())
        self._held = next(self._coming)
        self.first = self._held[0]
        self.frames_taken = 0

    def take(self, count: int) -> np.ndarray:
        while len(self._held) < count:
            self._held = np.concatenate([self._held, next(self._coming)])
        frames, self._held = self._held[:count], self._held[count:]
        self.frames_taken += count
        return frames


class LiveSound:
    """Sound from the computer's microphone, which comes in bursts and on a clock of its own."""

    def __init__(self) -> None:
        self._held = np.zeros((0, 1), np.float32)
        self._is_playing = False

    def add(self, samples: np.ndarray) -> None:
        self._held = np.concatenate([self._held, samples[:, None]])[-_MOST_DELAY_FRAMES:]

    def take(self, count: int) -> np.ndarray | None:
        """None while there is too little."""
        self._is_playing = len(self._held) >= (count if self._is_playing else _CUSHION_FRAMES)
        if not self._is_playing:
            return None
        frames, self._held = self._held[:count], self._held[count:]
        return frames
