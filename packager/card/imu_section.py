"""The `imu` section of a model card."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from packager.card.section import AnyCase, Count, Section

_SPELLINGS = {"m/s²": "m/s2", "m/s^2": "m/s2", "dps": "deg/s", "°/s": "deg/s"}


def _usual_spelling(unit: object) -> object:
    if not isinstance(unit, str):
        return unit
    return _SPELLINGS.get(unit.strip().lower(), unit.strip().lower())


def _split_axes(axes: object) -> object:
    return re.split(r"[,;\s]+", axes.strip()) if isinstance(axes, str) else axes


# `-ay` is ay negated.
Axes = Annotated[
    tuple[Annotated[str, AnyCase], ...], BeforeValidator(_split_axes), Field(min_length=1)
]
Unit = BeforeValidator(_usual_spelling)


class ImuCard(Section):
    """How the training data differs from what the card's `units` declare."""

    accel: Annotated[Literal["g", "m/s2"], Unit] | None = None
    gyro: Annotated[Literal["deg/s", "rad/s"], Unit] | None = None
    signs: Annotated[Literal["board", "feed"], AnyCase] | None = None
    rate_hz: Annotated[float, Field(gt=0)] | None = None
    layout: Annotated[Literal["time-first", "channels-first"], AnyCase] | None = None
    window: Count | None = None  # As the card's own `window`.
