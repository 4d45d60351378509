"""The IMU front end: the model's axes, in the units, signs and rate of its training data."""

import math
from dataclasses import dataclass

import numpy as np

from helia_aot.air.graph import Shape
from packager.base.errors import InputError
from packager.card.draft import Draft, Question
from packager.card.files import norm_files_of
from packager.card.imu_section import ImuCard
from packager.card.shape import long_axes
from packager.engine.contract import Sensor
from packager.engine.feed import (
    ACCEL_AXES,
    ACCEL_UNITS,
    GYRO_UNITS,
    IMU,
    IMU_AXES,
    IMU_FEED_SIGNS,
    IMU_LIMITS,
)
from packager.frontends.base import FrontEnd, Geometry
from packager.frontends.imu_window import settle_axes, settle_channels, window_of
from packager.frontends.picked import PickedFrontEnd, UnchangedFrontEnd

_LONGEST_STEP = 1e6  # Frames from one column to the next. It keeps a tiny rate from overflowing.
_MOST_MOTION_CHANNELS = 9  # With a magnetometer. A wider input is more likely a spectrogram.
_LONGEST_FLAT_WINDOW = 10 * IMU.rate_hz * IMU.width  # Ten seconds. Longer is more likely sound.
_DECLARED = {
    "sensors": {"accel": "m/s2", "gyro": "deg/s", "signs": "board"},
    "feed": {"accel": "g", "gyro": "deg/s", "signs": "feed"},
}


@dataclass(frozen=True)
class ImuFrontEnd(PickedFrontEnd):
    geometry: Geometry
    axes: tuple[str, ...]  # As the card writes them, so perhaps with a sign.
    accel: str
    gyro: str
    signs: str

    sensor = Sensor.IMU
    limit = 2 * max(IMU_LIMITS)

    @property
    def unsigned_axes(self) -> list[str]:
        return [axis.lstrip("+-") for axis in self.axes]

    @property
    def channels(self) -> list[int]:
        return [*map(IMU_AXES.index, self.unsigned_axes)]

    @property
    def gain(self) -> np.ndarray:
        units = 1 / np.repeat([ACCEL_UNITS[self.accel], GYRO_UNITS[self.gyro]], 3)
        signs = IMU_FEED_SIGNS if self.signs == "board" else 1
        negated = [-1 if axis.startswith("-") else 1 for axis in self.axes]
        return (units * signs)[self.channels] * negated

    def describe(self) -> str:
        units = dict.fromkeys(self.accel if index < 3 else self.gyro for index in self.channels)
        return (
            f"{' '.join(self.axes)} in {' and '.join(units)}, {self.signs} signs, "
            f"{self.columns_per_second:g} Hz"
        )


def looks_like_imu(shape: Shape) -> bool:
    """Whether the shape alone suggests the IMU, where the user has declared nothing."""
    sizes = long_axes(shape)
    if len(sizes) == 1:
        return sizes[0] % len(ACCEL_AXES) == 0 and sizes[0] <= _LONGEST_FLAT_WINDOW
    return len(sizes) == 2 and min(sizes) <= _MOST_MOTION_CHANNELS


def imu_front_end(draft: Draft, input_shape: Shape) -> ImuFrontEnd:
    axes = settle_axes(draft, input_shape)
    return imu_samples(draft, axes, *window_of(input_shape, len(axes), draft.card.imu_section))


def imu_samples(draft: Draft, axes: tuple[str, ...], window: int, time_first: bool) -> ImuFrontEnd:
    """A window of `axes`, in the units and at the rate that the card declares."""
    section = draft.card.imu_section
    step = _frames_per_column(section.rate_hz or IMU.rate_hz)
    geometry = Geometry(window, len(axes), step, step, time_first)
    front_end = ImuFrontEnd(geometry, axes, **_settle_units(draft, axes, section))
    if draft.card.axes:
        draft.show("axes", " ".join(axes))
    origins = (draft.origins[key] for key in ("units", "imu") if key in draft.origins)
    draft.show("units", front_end.describe(), ", ".join(dict.fromkeys(origins)))
    return front_end


def own_frames_front_end(draft: Draft, input_shape: Shape) -> FrontEnd:
    section, channels = draft.card.imu_section, settle_channels(draft, input_shape)
    window, time_first = window_of(input_shape, channels, section)
    geometry = Geometry(window, channels, time_first=time_first)
    front_end = UnchangedFrontEnd(Sensor.IMU, geometry, section.rate_hz or IMU.rate_hz)
    draft.show("frame", front_end.describe(), "the input's shape")
    return front_end


def _frames_per_column(rate_hz: float) -> int:
    step = round(min(IMU.rate_hz / rate_hz, _LONGEST_STEP))
    if not math.isclose(step * rate_hz, IMU.rate_hz, rel_tol=1e-3):
        raise InputError(
            f"the model was trained at {rate_hz:g} Hz, which does not divide the feed's "
            f"{IMU.rate_hz} Hz, so every movement would reach it at the wrong speed",
            "Resample the training data to 50, 25, 12.5 or 10 Hz, and train again.",
        )
    return step


def _settle_units(draft: Draft, axes: tuple[str, ...], section: ImuCard) -> dict[str, str]:
    given = section.model_dump(include={"accel", "gyro", "signs"}, exclude_none=True)
    needed = {"signs", *("accel" if "a" in axis else "gyro" for axis in axes)}
    _check_flag_against_section(draft, given)
    if not needed <= given.keys():
        for file in norm_files_of(draft.model):
            draft.infer("units", "sensors", file.name)
        draft.require(
            Question(
                "units",
                "Was the model trained on 50 Hz IMU data as sensors.bmi270.motion() logs it, in "
                "m/s2 (sensors), or as the engine feeds it, in g with X and Y negated (feed)?",
                "--units sensors|feed",
                "sensors",
                [*_DECLARED],
            )
        )
    return _DECLARED[draft.card.units or "feed"] | given


def _check_flag_against_section(draft: Draft, section: dict[str, str]) -> None:
    """The `imu` section amends the card's own `units`. It must not undo --units unseen."""
    flag = draft.flags.units
    if not flag or flag == draft.saved.units or not draft.is_in_card("imu"):
        return
    for key in "accel", "signs":  # The two values of `units` agree on the rest.
        if section.get(key) not in (None, _DECLARED[flag][key]):
            raise InputError(
                f"--units {flag} means `{key}: {_DECLARED[flag][key]}`, but the `imu` section of "
                f"{draft.path.name} says `{key}: {section[key]}`",
                f"Delete `{key}` from the card. If the card is right, put `units: {flag}` in it, "
                "which the section then amends.",
            )
