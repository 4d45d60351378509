"""The kit's `machine` module, in place of the unix port's, which has no reset or microphone."""

import binascii as _binascii
import math as _math
import struct as _struct

import cm55_link as _link
import kit_arguments as _check
import virtual_time as _time

_SAMPLE_RATES = (8000, 16000, 22050, 44100, 48000)
_DEFAULT_GAIN = 13
_READ_TIMEOUT_MS = 2000
_PIECE_BYTES = 1024  # Of sound in one reply, which passes through the small heap.

Pin, I2C, I2CTarget, RTC = [
    _check.lacking("machine." + name) for name in ("Pin", "I2C", "I2CTarget", "RTC")
]


def reset():
    _link.call("reset")


def soft_reset():
    raise SystemExit


class PDM_PCM:
    MONO_LEFT, MONO_RIGHT, STEREO = range(3)

    def __init__(self, id, **settings):
        self._callback = self._filling = None
        self._task = self._fill_in_background
        self._open(**settings)

    def _open(
        self,
        *,
        sck,
        data,
        sample_rate=16000,
        decimation_rate=96,
        bits=16,
        format=MONO_LEFT,
        left_gain=_DEFAULT_GAIN,
        right_gain=_DEFAULT_GAIN,
    ):
        if _check.integer(sample_rate) not in _SAMPLE_RATES:
            raise ValueError("sample rate not supported")
        if format not in (self.MONO_LEFT, self.MONO_RIGHT, self.STEREO):
            raise ValueError("invalid format")
        if bits != 16:
            _check.lacking("PDM_PCM with bits=%d" % bits)()
        self._sample_rate, self._format, self._gains = sample_rate, format, [0, 0]
        self.set_gain(left_gain=left_gain, right_gain=right_gain)
        self.init()

    def init(self):
        _link.call("mic_start", self._sample_rate)

    def deinit(self):
        _link.stop_task(self._task)
        _link.call("mic_stop")

    def set_gain(self, *, left_gain=None, right_gain=None):
        for side, gain in enumerate((left_gain, right_gain)):
            self._gains[side] = self._gains[side] if gain is None else _check.integer(gain)
        recorded = self._gains if self._format == self.STEREO else [self._gains[self._format]]
        _link.call("mic_gains", recorded)

    def pending(self):
        return _link.call("mic_pending_ms")

    def irq(self, callback):
        """With a callback, readinto returns at once, and `callback(self)` follows."""
        self._callback = _check.callback(callback)

    def readinto(self, buffer):
        self._filling = buffer, 0
        if self._callback:
            _link.start_task(self._task)
        else:
            self._fill_now()
        return _check.byte_length(buffer)

    def stats(self, buffer, fresh=True):
        """Fills `buffer`, and gives (rms, peak, dc), of which the first two are about the third."""
        if fresh:
            _link.call("mic_discard")
        self._filling = buffer, 0
        self._fill_now()
        offsets = range(0, _check.byte_length(buffer) - 1, 2)

        def samples():
            return (_struct.unpack_from("<h", buffer, offset)[0] for offset in offsets)

        dc = int(sum(samples()) / len(offsets))
        rms = _math.sqrt(sum((sample - dc) ** 2 for sample in samples()) / len(offsets))
        return int(rms), max(abs(sample - dc) for sample in samples()), dc

    def _fill(self):
        """Moves what the queue holds into the buffer. True once that is full."""
        buffer, filled = self._filling
        while wanted := min(_check.byte_length(buffer) - filled, _PIECE_BYTES):
            piece = _binascii.a2b_base64(_link.call("mic_read", wanted))
            if not piece:
                self._filling = buffer, filled
                return False
            _struct.pack_into("%ds" % len(piece), buffer, filled, piece)
            filled += len(piece)
        return True

    def _fill_now(self):
        started = _time.ticks_ms()
        while not self._fill():
            if _time.ticks_diff(_time.ticks_ms(), started) > _READ_TIMEOUT_MS:
                raise OSError("PDM_PCM: read timed out")
            _time.sleep_ms(5)

    def _fill_in_background(self):
        if self._fill():
            _link.stop_task(self._task)
            if self._callback:
                self._callback(self)
