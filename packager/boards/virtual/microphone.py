"""The queue of samples that `machine.PDM_PCM` reads."""

import base64

import numpy as np

from packager.engine.feed import MIC, MIC_FULL_SCALE

QUEUE_BYTES = 20_000
SETTLING_SAMPLES = 4096  # Dropped after a start.
FEED_GAIN = 13  # The setting that the engine's feed has. Each one lower is 6 dB louder.

_SAMPLE = np.dtype("<i2")
_GAIN_SETTINGS = (0, 31)


class MicrophoneQueue:
    def __init__(self) -> None:
        self._rate_hz: int | None = None  # None while it is stopped.
        self._scales = np.ones(1)  # For each channel.
        self._queue = bytearray()
        self._samples_to_drop = 0

    def start(self, rate_hz: int) -> None:
        self._rate_hz, self._samples_to_drop = rate_hz, SETTLING_SAMPLES
        self.discard()

    def stop(self) -> None:
        self._rate_hz = None
        self.discard()

    def discard(self) -> None:
        self._queue.clear()

    def set_gains(self, gains: list[int]) -> None:
        self._scales = 2.0 ** (FEED_GAIN - np.clip(gains, *_GAIN_SETTINGS))

    def hear(self, sound: np.ndarray) -> None:
        """`sound` is one step of the feed. A full queue loses its oldest samples."""
        if not self._rate_hz:
            return
        count = len(sound) * self._rate_hz // MIC.rate_hz
        times = np.arange(count) * MIC.rate_hz / self._rate_hz
        resampled = np.interp(times, np.arange(len(sound)), sound)[self._samples_to_drop :]
        self._samples_to_drop = max(self._samples_to_drop - count, 0)
        counts = np.round(np.outer(resampled, self._scales) * MIC_FULL_SCALE)
        self._queue += counts.clip(-MIC_FULL_SCALE, MIC_FULL_SCALE - 1).astype(_SAMPLE).tobytes()
        del self._queue[:-QUEUE_BYTES]

    def pending_ms(self) -> int:
        samples = len(self._queue) // (_SAMPLE.itemsize * len(self._scales))
        return samples * 1000 // self._rate_hz if self._rate_hz else 0

    def read(self, most_bytes: int) -> str:
        """In base64."""
        piece, self._queue = self._queue[:most_bytes], self._queue[most_bytes:]
        return base64.b64encode(piece).decode()
