"""The `imu` section of a model card."""

from typing import Annotated, Literal

from pydantic import Field

from packager.card.section import AnyCase, Count, Layout, Section, Words, if_text

_SPELLINGS = {"m/s²": "m/s2", "m/s^2": "m/s2", "dps": "deg/s", "°/s": "deg/s"}

# `-ay` is ay negated.
Axes = Annotated[tuple[Annotated[str, AnyCase], ...], Words, Field(min_length=1)]
Unit = if_text(lambda unit: _SPELLINGS.get(unit.lower(), unit.lower()))


class ImuCard(Section):
    """How the training data differs from what the card's `units` declare."""

    accel: Annotated[Literal["g", "m/s2"], Unit] | None = None
    gyro: Annotated[Literal["deg/s", "rad/s"], Unit] | None = None
    signs: Annotated[Literal["board", "feed"], AnyCase] | None = None
    rate_hz: Annotated[float, Field(gt=0)] | None = None
    layout: Layout | None = None
    window: Count | None = None  # As the card's own `window`.
