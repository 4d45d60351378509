"""The orientation filter and the step counter of the kit's `dsp` module."""

import math

import virtual_time as time
from kit_arguments import clamp, integer, number

_REARM_FRACTION = 0.8  # Of the pedometer's threshold.


def _length(vector):
    return math.sqrt(sum([number(part) ** 2 for part in vector]))


def _unit(vector):
    length = _length(vector) or 1.0
    return [part / length for part in vector]


class Madgwick:
    """Integrates the gyroscope, and steps down the gradient of gravity's error to cancel drift."""

    def __init__(self, *, beta=0.1, fs=100):
        self._beta, self._period = number(beta), 1 / number(fs)
        self.reset()

    def reset(self):
        self._quaternion = 1.0, 0.0, 0.0, 0.0

    def quaternion(self):
        return self._quaternion

    def update(self, ax, ay, az, gx, gy, gz):
        """Takes the rotation in rad/s, and gives (roll, pitch, yaw) in degrees."""
        w, x, y, z = self._quaternion
        turning = (
            -x * gx - y * gy - z * gz,
            w * gx + y * gz - z * gy,
            w * gy - x * gz + z * gx,
            w * gz + x * gy - y * gx,
        )
        slope = self._error_gradient(*_unit((ax, ay, az))) if ax or ay or az else (0, 0, 0, 0)
        moved = [
            part + (turn / 2 - self._beta * uphill) * self._period
            for part, turn, uphill in zip(self._quaternion, turning, slope)
        ]
        w, x, y, z = self._quaternion = tuple(_unit(moved))
        roll = math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
        pitch = math.asin(clamp(2 * (w * y - z * x), -1, 1))
        yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        return math.degrees(roll), math.degrees(pitch), math.degrees(yaw)

    def _error_gradient(self, up_x, up_y, up_z):
        w, x, y, z = self._quaternion
        error_x = 2 * (x * z - w * y) - up_x
        error_y = 2 * (w * x + y * z) - up_y
        error_z = 1 - 2 * (x * x + y * y) - up_z
        return _unit(
            (
                x * error_y - y * error_x,
                z * error_x + w * error_y - 2 * x * error_z,
                z * error_y - w * error_x - 2 * y * error_z,
                x * error_x + y * error_y,
            )
        )


class Pedometer:
    def __init__(self, *, threshold=1.5, min_interval=300):
        self._threshold, self._interval_ms = number(threshold), integer(min_interval)
        self.reset()

    def reset(self):
        self._steps, self._last_step_ms, self._armed = 0, None, True

    def update(self, ax, ay, az):
        """Gives (steps so far, whether this sample is one)."""
        magnitude, stepped = _length((ax, ay, az)), False
        if self._armed and magnitude > self._threshold:
            self._armed, now, last = False, time.ticks_ms(), self._last_step_ms
            stepped = last is None or time.ticks_diff(now, last) >= self._interval_ms
            if stepped:
                self._steps, self._last_step_ms = self._steps + 1, now
        elif magnitude < _REARM_FRACTION * self._threshold:
            self._armed = True
        return self._steps, stepped
