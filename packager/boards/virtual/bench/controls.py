"""What a user can do on the bench, from the page or with `sim --bench`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from packager.base.errors import InputError
from packager.boards.virtual.bench import echoes, motions, sounds
from packager.engine.contract import Sensor
from packager.engine.feed import MIC

_LOUDNESS = 0.3  # Of full scale.


@dataclass(frozen=True)
class Action:
    """Something for a sensor to sense. With `frames` of None, the sensor is left at rest."""

    title: str
    sensor: Sensor
    frames: Callable[[], np.ndarray] | None = None
    repeats: bool = False


@dataclass(frozen=True)
class Condition:
    """A value that holds until it is changed. One with no unit is a button: 1 while pressed."""

    title: str
    start: float = 0
    least: float = 0
    most: float = 1
    unit: str = ""
    step: float = 1


def _sound(make: Callable[[], np.ndarray]) -> Callable[[], np.ndarray]:
    return lambda: _LOUDNESS * make()[:, None]


ACTIONS = {
    "still": Action("Still", Sensor.IMU),
    "shake": Action("Shake", Sensor.IMU, motions.shake, repeats=True),
    "circle": Action("Circle", Sensor.IMU, motions.circle, repeats=True),
    "fall": Action("Fall", Sensor.IMU, motions.fall),
    "quiet": Action("Quiet", Sensor.MIC),
    "cry": Action("Baby cry", Sensor.MIC, _sound(sounds.baby_cry)),
    "cough": Action("Cough", Sensor.MIC, _sound(sounds.cough)),
    "alarm": Action("Alarm", Sensor.MIC, _sound(sounds.alarm)),
    "siren": Action("Siren", Sensor.MIC, _sound(sounds.siren)),
    "no-hand": Action("No hand", Sensor.RADAR),
    "push": Action("Push", Sensor.RADAR, echoes.push),
    "hand-circle": Action("Hand circle", Sensor.RADAR, echoes.hand_circle),
}

CONDITIONS = {
    "roll": Condition("Roll", 0, -180, 180, "°"),
    "pitch": Condition("Pitch", 0, -90, 90, "°"),
    "temperature": Condition("Temperature", 24, -10, 60, "°C", 0.5),
    "humidity": Condition("Humidity", 50, 0, 100, "%"),
    "pressure": Condition("Pressure", 1010, 850, 1050, "hPa", 0.1),
    "distance": Condition("Radar distance", 1.5, 0, 5, "m", 0.05),
    "heading": Condition("Heading", 0, 0, 360, "°"),
    "pot": Condition("Knob", 50, 0, 100, "%"),
    "slider": Condition("Touch slider", 0, 0, 100, "%"),
    "touch0": Condition("Touch 0"),
    "touch1": Condition("Touch 1"),
    "button": Condition("User button"),
}


def check_control(name: str, value: float | None) -> None:
    """An action takes no value, and a condition takes one in its range."""
    if name in ACTIONS and value is None:
        return
    if name not in CONDITIONS or value is None:
        fault = "needs a value" if name in CONDITIONS else "takes no value"
        raise InputError(
            f"{name!r} {fault if name in ACTIONS | CONDITIONS else 'is not on the bench'}.",
            f"Its actions are {', '.join(ACTIONS)}.\n"
            f"These take a value, as in humidity=80: {', '.join(CONDITIONS)}.",
        )
    condition = CONDITIONS[name]
    if not condition.least <= value <= condition.most:
        span = f"{condition.least:g} to {condition.most:g} {condition.unit}".strip()
        raise InputError(f"The bench cannot set {name} to {value:g}.", f"Give {span}.")


def at_rest(sensor: Sensor, radar_metres: float) -> np.ndarray:
    """Flat on a desk, in a quiet room."""
    if sensor is Sensor.MIC:
        return np.zeros((round(sounds.SECONDS * MIC.rate_hz), 1))
    return motions.still() if sensor is Sensor.IMU else echoes.standing(radar_metres)
