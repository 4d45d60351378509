"""What the firmware's engine gives to `enqueue`: rates, widths, units and signs.

Nothing else in the project states these facts.
"""

import math
from dataclasses import dataclass

import numpy as np

from packager.engine.contract import Sensor


@dataclass(frozen=True)
class Feed:
    width: int  # Floats in one frame.
    rate_hz: int
    limit: float  # No reading is larger than this.

    def times(self, seconds: float) -> np.ndarray:
        """Of each frame in that many seconds."""
        return np.arange(round(seconds * self.rate_hz)) / self.rate_hz


IMU = Feed(width=6, rate_hz=50, limit=2000.0)  # g and deg/s.
MIC = Feed(width=1, rate_hz=16_000, limit=1.0)  # int16 / MIC_FULL_SCALE.
RADAR = Feed(width=128, rate_hz=200, limit=4095.0)  # One chirp of 12-bit ADC counts.
FEEDS = {Sensor.IMU: IMU, Sensor.MIC: MIC, Sensor.RADAR: RADAR}

MIC_FULL_SCALE = 32768

IMU_AXES = ("ax", "ay", "az", "gx", "gy", "gz")
IMU_LIMITS = (8.0, 8.0, 8.0, 2000.0, 2000.0, 2000.0)
ACCEL_AXES, GYRO_AXES = IMU_AXES[:3], IMU_AXES[3:]
STANDARD_GRAVITY = 9.80665

# The size of each unit in the feed's.
ACCEL_UNITS = {"g": 1.0, "mg": 1e-3, "m/s2": 1 / STANDARD_GRAVITY}
GYRO_UNITS = {"deg/s": 1.0, "mdeg/s": 1e-3, "rad/s": 180 / math.pi}

# The feed's axes against the board's, which `sensors.bmi270.motion()` reports. The gyroscope's
# signs are inferred from Infineon's reference code; `doctor --kit` tests them on a kit.
IMU_FEED_SIGNS = (-1, -1, 1, -1, -1, 1)

# Multiply a frame of the feed by this to get what `motion()` logs: m/s² and deg/s, board axes.
IMU_FEED_TO_SENSORS = tuple(
    sign * (STANDARD_GRAVITY if axis.startswith("a") else 1.0)
    for axis, sign in zip(IMU_AXES, IMU_FEED_SIGNS, strict=True)
)


def unit_of_gravity(gravity: float) -> str | None:
    """The unit in which gravity is about this large, if there is one."""
    reach = STANDARD_GRAVITY**0.5  # Halfway from g to m/s².
    fits = (unit for unit in ("g", "m/s2") if 1 / reach < gravity * ACCEL_UNITS[unit] <= reach)
    return next(fits, None)
