"""What each sensor senses now: rest, one of the bench's actions, a recording or live sound."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from packager.base.errors import InputError
from packager.boards.virtual.bench.controls import ACTIONS, CONDITIONS, at_rest, check_control
from packager.boards.virtual.bench.motions import tilted
from packager.boards.virtual.bench.signals import LiveSound, Loop
from packager.engine.contract import Sensor
from packager.engine.feed import IMU_FEED_SIGNS
from packager.recordings.recording import Recording

# The standard deviation of each sensor's own noise, in the feed's units.
_NOISE = {Sensor.IMU: [0.002] * 3 + [0.1] * 3, Sensor.MIC: [0.001], Sensor.RADAR: [2.0]}
_REST = {action.sensor: name for name, action in ACTIONS.items() if not action.frames}


@dataclass
class _Source:
    name: str  # Of an action, or of a recording's file.
    loop: Loop
    is_recording: bool = False
    ends_after: float = np.inf  # Frames, after which the sensor is at rest again.


class Bench:
    def __init__(self, recordings: Sequence[Recording] = ()) -> None:
        self.conditions = {name: float(each.start) for name, each in CONDITIONS.items()}
        self._lock = threading.RLock()  # The page changes it while the engine takes from it.
        self._sources: dict[Sensor, _Source] = {}
        self._live_sound = LiveSound()
        self._latest_motion: np.ndarray | None = None
        for name in _REST.values():
            self.control(name)
        for recording in recordings:
            self.play(recording)

    @property
    def playing(self) -> dict[Sensor, str]:
        return {sensor: source.name for sensor, source in self._sources.items()}

    def control(self, name: str, value: float | None = None) -> None:
        """Starts an action, or sets a condition to `value`."""
        check_control(name, value)
        with self._lock:
            if value is None:
                self._start(name)
                return
            self.conditions[name] = float(value)
            if name == "distance" and self.playing[Sensor.RADAR] == _REST[Sensor.RADAR]:
                self._start(_REST[Sensor.RADAR])

    def play(self, recording: Recording) -> None:
        """In a loop, until another action for its sensor."""
        if not recording.frame_count:
            raise InputError(f"{recording.path.name} holds no frames.", "Record it again.")
        source = _Source(recording.path.name, Loop(recording.blocks), is_recording=True)
        with self._lock:
            self._sources[recording.sensor] = source

    def hear(self, samples: np.ndarray) -> None:
        """Live sound. While it comes, it takes the place of a quiet room."""
        with self._lock:
            self._live_sound.add(samples)

    def rewind_recordings(self) -> None:
        with self._lock:
            for sensor, source in self._sources.items():
                if source.is_recording:
                    source.loop.rewind()
                    if sensor is Sensor.IMU:
                        self._latest_motion = None

    def take(self, sensor: Sensor, count: int) -> np.ndarray:
        """The next frames, in the feed's units."""
        with self._lock:
            source = self._sources[sensor]
            frames = source.loop.take(count)
            if source.loop.frames_taken >= source.ends_after:
                self._start(_REST[sensor])
            if sensor is Sensor.IMU:
                frames = self._as_fed(frames, source)
                self._latest_motion = frames[-1]
            elif sensor is Sensor.MIC:
                live = self._live_sound.take(count)
                return live if live is not None and source.name == _REST[sensor] else frames
            return frames

    def latest_motion(self) -> np.ndarray:
        with self._lock:
            if self._latest_motion is not None:
                return self._latest_motion
            source = self._sources[Sensor.IMU]
            return self._as_fed(source.loop.first, source)

    def _as_fed(self, frames: np.ndarray, source: _Source) -> np.ndarray:
        """The bench's own motions are on the board's axes, and follow its tilt."""
        if source.is_recording:
            return frames
        roll, pitch = self.conditions["roll"], self.conditions["pitch"]
        return (tilted(frames, roll, pitch) if roll or pitch else frames) * IMU_FEED_SIGNS

    def _start(self, name: str) -> None:
        action = ACTIONS[name]
        sensor, make = action.sensor, action.frames
        clean = make() if make else at_rest(sensor, self.conditions["distance"])
        frames = np.random.default_rng(0).normal(clean, _NOISE[sensor])
        ends_after = len(frames) if make and not action.repeats else np.inf
        self._sources[sensor] = _Source(name, Loop(lambda: iter([frames])), ends_after=ends_after)
