"""A recording, as the engine would feed it to a model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from unicodedata import normalize

import numpy as np

from packager.engine.contract import Sensor
from packager.engine.feed import FEEDS

BLOCK_VALUES = 1 << 16


@dataclass(frozen=True)
class Span:
    """Frames `start` up to `stop` show `label`."""

    start: int
    stop: int
    label: str


@dataclass(frozen=True)
class Recording:
    path: Path
    sensor: Sensor
    frame_count: int
    blocks: Callable[[], Iterator[np.ndarray]]  # float32 [frames, width] in the feed's units.
    spans: tuple[Span, ...] = ()
    notes: tuple[str, ...] = ()  # What was converted or assumed, for the user.
    takes: tuple[range, ...] = ()  # The frames of each file, if several were joined.

    @property
    def extents(self) -> tuple[range, ...]:
        """The stretches that were recorded without a break."""
        return self.takes or (range(self.frame_count),)

    def frames(self) -> np.ndarray:
        return np.concatenate([*self.blocks()])

    def first_frames(self, count: int) -> np.ndarray:
        blocks: list[np.ndarray] = []
        for block in self.blocks():
            blocks.append(block)
            if sum(map(len, blocks)) >= count:
                break
        return np.concatenate(blocks)[:count]

    @property
    def seconds(self) -> float:
        return self.frame_count / FEEDS[self.sensor].rate_hz


def recording_in_memory(
    path: Path,
    sensor: Sensor,
    frames: np.ndarray,
    labels: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Recording:
    """`labels` has one for each frame, or none at all."""

    def blocks() -> Iterator[np.ndarray]:
        step = BLOCK_VALUES // frames.shape[1]
        for start in range(0, len(frames), step):
            yield np.ascontiguousarray(frames[start : start + step], np.float32)

    return Recording(path, sensor, len(frames), blocks, _spans(labels), tuple(notes))


def _spans(labels: Sequence[str]) -> tuple[Span, ...]:
    spans, start = [], 0
    for label, run in groupby(labels, cache(lambda label: normalize("NFKC", label).casefold())):
        stop = start + len([*run])
        if label:
            spans.append(Span(start, stop, normalize("NFC", labels[stop - 1])))
        start = stop
    return tuple(spans)
