"""Front ends that compute nothing: a column is some or all of a frame's values."""

from dataclasses import dataclass

import numpy as np

from packager.base.rendering import render
from packager.engine.contract import Sensor
from packager.frontends.base import FrontEnd, Geometry


class PickedFrontEnd(FrontEnd):
    @property
    def channels(self) -> list[int]:
        """Where each value of a column is in a frame."""
        return [*range(self.frame_width)]

    def columns(self, frames: np.ndarray) -> np.ndarray:
        step = self.geometry.frames_per_column
        return frames[step - 1 :: step, self.channels] * self.gain

    def files(self, prefix: str) -> dict[str, str]:
        channels = self.channels
        header = render(
            __package__,
            "picked.h.j2",
            prefix=prefix,
            summary=self.describe(),
            channels=channels,
            contiguous=channels == [*range(channels[0], channels[0] + len(channels))],
            step=self.geometry.frames_per_column,
        )
        return {f"{prefix}_frontend.h": header}


@dataclass(eq=False)
class UnchangedFrontEnd(PickedFrontEnd):
    """Each frame is a column already. For the IMU, those are the user's own, and not the feed's."""

    sensor: Sensor
    geometry: Geometry
    rate_hz: float = 0

    @property
    def frame_width(self) -> int:
        return self.geometry.features

    def describe(self) -> str:
        if self.sensor is Sensor.IMU:
            return f"{self.frame_width} values in the training's units, {self.rate_hz:g} Hz"
        return f"{self.geometry.window} frames of the feed, unchanged"
