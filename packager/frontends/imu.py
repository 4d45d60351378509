"""The IMU front end: the model's axes, in the units, signs and rate of its training data."""

import math
from dataclasses import dataclass

import numpy as np

from packager.base.errors import InputError
from packager.base.rendering import render
from packager.card.draft import Draft, Question
from packager.card.files import norm_file_beside
from packager.card.imu_section import ImuCard
from packager.card.schema import Card
from packager.engine.contract import Sensor
from packager.engine.feed import (
    ACCEL_UNITS,
    FEEDS,
    GYRO_UNITS,
    IMU_AXES,
    IMU_FEED_SIGNS,
    IMU_LIMITS,
)
from packager.frontends.base import FrontEnd, Geometry
from packager.frontends.refusal import NotAClassifier

FEED = FEEDS[Sensor.IMU]
_DECLARED = {
    "sensors": {"accel": "m/s2", "gyro": "deg/s", "signs": "board"},
    "feed": {"accel": "g", "gyro": "deg/s", "signs": "feed"},
}
_LONGEST_GUESSED_WINDOW = 10 * FEED.rate_hz
# Any raw recording reaches these: most of gravity, and a gentle turn. In the feed's units.
_LEAST_RAW_READING = (0.9, 0.9, 0.9, 30.0, 30.0, 30.0)


@dataclass(frozen=True)
class ImuFrontEnd(FrontEnd):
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
        """Where each of the model's axes is in a frame of the feed."""
        return [*map(IMU_AXES.index, self.unsigned_axes)]

    @property
    def gain(self) -> np.ndarray:
        units = 1 / np.repeat([ACCEL_UNITS[self.accel], GYRO_UNITS[self.gyro]], 3)
        signs = IMU_FEED_SIGNS if self.signs == "board" else 1
        negated = [-1 if axis.startswith("-") else 1 for axis in self.axes]
        return (units * signs)[self.channels] * negated

    @property
    def least_raw_reach(self) -> float:
        """An input range that stops short of this was calibrated on normalised data."""
        return float(np.abs(np.take(_LEAST_RAW_READING, self.channels) * self.gain).max())

    def describe(self) -> str:
        units = dict.fromkeys(self.accel if index < 3 else self.gyro for index in self.channels)
        return (
            f"{' '.join(self.axes)} in {' and '.join(units)}, {self.signs} signs, "
            f"{self.columns_per_second:g} Hz"
        )

    def columns(self, frames: np.ndarray) -> np.ndarray:
        step = self.geometry.frames_per_column
        return frames[step - 1 :: step, self.channels] * self.gain

    def files(self, prefix: str) -> dict[str, str]:
        first = self.channels[0]
        header = render(
            "packager.frontends",
            "imu.h.j2",
            prefix=prefix,
            summary=self.describe(),
            channels=self.channels,
            contiguous=self.channels == [*range(first, first + len(self.channels))],
            step=self.geometry.frames_per_column,
        )
        return {f"{prefix}_frontend.h": header}


def looks_like_imu(input_shape: tuple[int, ...]) -> bool:
    """Whether the shape alone suggests an IMU window, where the user has declared nothing."""
    match _long_dimensions(input_shape):
        case [flat]:
            return flat % FEED.width == 0 and flat // FEED.width <= _LONGEST_GUESSED_WINDOW
        case [first, second]:
            return second in (3, FEED.width) or first == FEED.width
    return False


def imu_front_end(draft: Draft, input_shape: tuple[int, ...]) -> ImuFrontEnd:
    section = draft.card.imu or ImuCard()
    step = _frames_per_column(section.rate_hz or FEED.rate_hz)
    axes = _settle_axes(draft, input_shape, section)
    window, time_first = _window(input_shape, len(axes), section)
    front_end = ImuFrontEnd(
        Geometry(window, len(axes), step, step, time_first),
        axes,
        **_settle_units(draft, axes, section),
    )
    origins = (draft.origins[key] for key in ("units", "axes", "imu") if key in draft.origins)
    draft.show("units", front_end.describe(), ", ".join(dict.fromkeys(origins)))
    return front_end


def _long_dimensions(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1] or [1]


def _frames_per_column(rate_hz: float) -> int:
    step = round(min(FEED.rate_hz / rate_hz, 1e6))
    if not math.isclose(step * rate_hz, FEED.rate_hz, rel_tol=1e-3):
        raise InputError(
            f"the model was trained at {rate_hz:g} Hz, which does not divide the feed's "
            f"{FEED.rate_hz} Hz, so every movement would reach it at the wrong speed",
            "Resample the training data to 50, 25, 12.5 or 10 Hz, and train again.",
        )
    return step


def _settle_axes(draft: Draft, shape: tuple[int, ...], section: ImuCard) -> tuple[str, ...]:
    lengths = _long_dimensions(shape)
    channels = FEED.width
    if len(lengths) == 2:
        ends = {"time-first": lengths[1:], "channels-first": lengths[:1], None: lengths[::-1]}
        candidates = ends[section.layout]
        channels = next((n for n in candidates if n <= FEED.width), min(candidates))
    elif section.window and lengths[0] % section.window == 0:
        channels = lengths[0] // section.window
    if channels > FEED.width:
        raise NotAClassifier(
            f"its input {list(shape)} has {channels} channels, but the IMU feed has only "
            f"{' '.join(IMU_AXES)}: no magnetometer, and nothing derived",
            "Train on those axes, or compute the others in a C front end of your own.",
        )
    if channels < FEED.width:
        guess = IMU_AXES[:channels]
        draft.require(
            Question(
                "axes",
                f"Which {channels} of {' '.join(IMU_AXES)} does the model take, in its order?",
                f"--axes {','.join(guess)}",
                guess,
                check=lambda card: _window(shape, len(_checked_axes(card)), section),
            )
        )
    return _checked_axes(draft.card)


def _checked_axes(card: Card) -> tuple[str, ...]:
    axes = card.axes or IMU_AXES
    names = [axis[1:] if axis[:1] in ("+", "-") else axis for axis in axes]
    if unknown := [name for name in names if name not in IMU_AXES]:
        raise InputError(
            f"the IMU feed has no channel {unknown[0]!r:.40}: it has {' '.join(IMU_AXES)}",
            "Train on those axes, or compute the others in a C front end of your own.",
        )
    if len(set(names)) < len(names):
        raise InputError(f"an axis is named twice in {' '.join(axes):.80}", "Name each once.")
    return axes


def _window(shape: tuple[int, ...], channels: int, section: ImuCard) -> tuple[int, bool]:
    """How many steps the window has, and whether time comes first."""
    match _long_dimensions(shape):
        case [flat] if flat % channels == 0:
            window, time_first = flat // channels, section.layout != "channels-first"
        case [steps, last] if last == channels and section.layout != "channels-first":
            window, time_first = steps, True
        case [first, steps] if first == channels and section.layout != "time-first":
            window, time_first = steps, False
        case _:
            raise NotAClassifier(
                f"its input {list(shape)} is not a window of {channels} IMU axes",
                "Name the axes that it takes with --axes. If it takes features computed from a "
                "window, give it a C front end of your own.",
            )
    if section.window not in (None, window):
        raise InputError(
            f"the card's window is {section.window} steps, but the model's input {list(shape)} "
            f"holds {window}",
            "Correct imu.window or the axes.",
        )
    return window, time_first


def _settle_units(draft: Draft, axes: tuple[str, ...], section: ImuCard) -> dict[str, str]:
    given = section.model_dump(include={"accel", "gyro", "signs"}, exclude_none=True)
    needed = {"signs", *("accel" if "a" in axis else "gyro" for axis in axes)}
    if not needed <= given.keys():
        if beside := norm_file_beside(draft.model):
            draft.infer("units", "sensors", beside.name)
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
