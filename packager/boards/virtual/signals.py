"""What the virtual board's sensors sense: stillness, or a recording played in a loop."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from packager.engine.contract import Sensor
from packager.engine.feed import FEEDS
from packager.recordings.recording import Recording

# As (level, noise) in the feed's units: flat on a desk, in a quiet and empty room.
_AT_REST: dict[Sensor, tuple[Sequence[float], Sequence[float]]] = {
    Sensor.IMU: ((0, 0, 1, 0, 0, 0), (0.002, 0.002, 0.002, 0.1, 0.1, 0.1)),
    Sensor.MIC: ([0.0], [0.001]),
    Sensor.RADAR: ([FEEDS[Sensor.RADAR].limit / 2], [2.0]),
}


class Signal:
    """An endless series of frames. `blocks` gives those of one round."""

    def __init__(self, blocks: Callable[[], Iterator[np.ndarray]]) -> None:
        self._blocks = blocks
        self.rewind()

    def rewind(self) -> None:
        self._coming = itertools.chain.from_iterable(self._blocks() for _ in itertools.count())
        self._held = next(self._coming)
        self.latest = self._held[0]
        self.frames_taken = 0

    def take(self, count: int) -> np.ndarray:
        while len(self._held) < count:
            self._held = np.concatenate([self._held, next(self._coming)])
        frames, self._held = self._held[:count], self._held[count:]
        self.latest = frames[-1]
        self.frames_taken += count
        return frames


def signals(recording: Recording | None) -> dict[Sensor, Signal]:
    sensed = {sensor: _at_rest(sensor) for sensor in Sensor}
    if recording and recording.frame_count:
        sensed[recording.sensor] = Signal(recording.blocks)
    return sensed


def _at_rest(sensor: Sensor) -> Signal:
    feed = FEEDS[sensor]
    frames = np.random.default_rng(0).normal(*_AT_REST[sensor], (4 * feed.rate_hz, feed.width))
    return Signal(lambda: iter([frames]))
