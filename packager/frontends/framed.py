"""Front ends that make each column from the last few frames of the feed."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from packager.base.errors import InputError
from packager.base.rendering import render
from packager.card.section import TIME_FIRST
from packager.card.shape import long_axes
from packager.engine.contract import FIRMWARE_MACRO, WEIGHTS_SECTION, Sensor
from packager.frontends.base import FrontEnd, Geometry


@dataclass(frozen=True)
class Framing:
    """In frames of the feed."""

    length: int = 1
    step: int = 1
    lead: int = 0  # Zeros taken to come before the first frame.


def split_frames(frames: np.ndarray, framing: Framing) -> np.ndarray:
    """[frames, width] to [columns, the values that each is made from]."""
    width = frames.shape[1]
    values = np.concatenate([np.zeros(framing.lead * width), frames.ravel()])
    if len(values) < framing.length * width:
        return np.empty((0, framing.length * width))
    return sliding_window_view(values, framing.length * width)[:: framing.step * width]


class FramedFrontEnd(FrontEnd):
    """A subclass has a `model`, or else C for `{prefix}_frontend_features(frames, features)`."""

    padding_floats = 0  # Zeros that a `model` may read after its frames.

    def __init__(self, sensor: Sensor, framing: Framing, geometry: Geometry) -> None:
        self.sensor, self.framing, self.geometry = sensor, framing, geometry

    @property
    def span(self) -> int:
        """The floats that are gathered for a column."""
        return max(self.framing.length, self.framing.step) * self.frame_width

    @property
    def skipped(self) -> int:
        """At the start of the span, when the step is longer than the frames that count."""
        return self.span - self.framing.length * self.frame_width

    def files(self, prefix: str) -> dict[str, str]:
        values = {
            "prefix": prefix,
            "description": self.describe(),
            "firmware_macro": FIRMWARE_MACRO,
            "weights_section": WEIGHTS_SECTION,
            "revises_window": self.revises_window,
            "width": self.frame_width,
            "is_compiled": self.model is not None,
            "span": self.span,
            "skipped": self.skipped,
            "kept": self.span - self.framing.step * self.frame_width,
            "start": self.skipped + self.framing.lead * self.frame_width,
            "padding": self.padding_floats,
            "features": self.geometry.features,
        }
        return {
            f"{prefix}_frontend.h": render(__package__, "framed.h.j2", **values),
            f"{prefix}_frontend.c": render(__package__, "framed.c.j2", **values),
        }


def fit_geometry(
    input_shape: tuple[int, ...], framing: Framing, features: int, layout: str | None, advice: str
) -> Geometry:
    """Finds the time axis of a model's input. `layout` decides where the shape cannot."""
    sizes = long_axes(input_shape)
    window, left_over = divmod(math.prod(sizes), features)
    if left_over or len(sizes) > 2 or (len(sizes) == 2 and features not in sizes):
        raise InputError(
            f"The front end makes {features} values for each step of time, "
            f"which does not fit the model's input, {list(input_shape)}.",
            advice,
        )
    if 1 in (window, features):
        time_first = True
    elif len(sizes) == 2 and window != features:
        time_first = sizes[1] == features
    elif layout:
        time_first = layout == TIME_FIRST
    else:
        raise InputError(
            f"The model's input, {list(input_shape)}, does not show which axis is time.",
            "Add `layout: time-first` or `layout: channels-first` to the front end in the card.",
        )
    return Geometry(window, features, framing.step, framing.length - framing.lead, time_first)
