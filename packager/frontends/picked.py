"""Front ends that compute nothing: a column is some or all of a frame's values."""

from dataclasses import dataclass

import numpy as np

from packager.base.rendering import render
from packager.engine.contract import Sensor
from packager.frontends.base import FrontEnd, Geometry


@dataclass(eq=False)
class UnchangedFrontEnd(FrontEnd):
    """Each frame is a column already. For the IMU, those are the user's own, and not the feed's."""

    sensor: Sensor
    geometry: Geometry
    rate_hz: float = 0

    @property
    def frame_width(self) -> int:
        return self.geometry.features

    @property
    def channels(self) -> list[int]:
        return [*range(self.frame_width)]

    def describe(self) -> str:
        if self.sensor is Sensor.IMU:
            return f"{self.frame_width} values in the training's units, {self.rate_hz:g} Hz"
        return f"{self.geometry.window} frames of the feed, unchanged"

    def columns(self, frames: np.ndarray) -> np.ndarray:
        return frames.astype(float)

    def files(self, prefix: str) -> dict[str, str]:
        return channel_picker(prefix, self, self.channels)


def channel_picker(prefix: str, front_end: FrontEnd, channels: list[int]) -> dict[str, str]:
    header = render(
        "packager.frontends",
        "picked.h.j2",
        prefix=prefix,
        summary=front_end.describe(),
        channels=channels,
        contiguous=channels == [*range(channels[0], channels[0] + len(channels))],
        step=front_end.geometry.frames_per_column,
    )
    return {f"{prefix}_frontend.h": header}
