"""What the contract wrapper asks of a front end."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from packager.engine.contract import Sensor
from packager.engine.feed import FEEDS
from packager.native.checksum import Stored


@dataclass(frozen=True)
class Geometry:
    """A front end turns frames of the feed into columns: the steps of the model's time axis."""

    window: int  # Columns in the model's input.
    features: int  # Values in a column.
    frames_per_column: int = 1
    frames_to_first_column: int = 1
    time_first: bool = True  # The input is [window, features], and not [features, window].

    @property
    def frames_to_first_verdict(self) -> int:
        return self.frames_to_first_column + (self.window - 1) * self.frames_per_column


class FrontEnd(ABC):
    """The wrapper does the rest: normalisation, quantisation, the window and the hop."""

    sensor: Sensor
    geometry: Geometry
    default_hop: int | None = None  # In columns. Set it only where a recipe fixes the hop.
    rate_hz: float = 0  # Of frames that the user brings. 0 stands for the feed's.
    has_user_code = False
    revises_window = False  # Its columns depend on the whole window: see `finish` and `files`.
    limit = 1e15  # No sane feature is larger, and its square is still a float.
    weights_bytes = 0  # What its tables and buffers add to the weights section.

    @property
    def frame_width(self) -> int:
        """Floats in a frame."""
        return FEEDS[self.sensor].width

    @property
    def frames_per_second(self) -> float:
        return self.rate_hz or FEEDS[self.sensor].rate_hz

    @property
    def columns_per_second(self) -> float:
        return self.frames_per_second / self.geometry.frames_per_column

    @property
    def gain(self) -> np.ndarray:
        """A factor for each feature that the C leaves out, for the wrapper to fold into its own."""
        return np.ones(self.geometry.features)

    @abstractmethod
    def describe(self) -> str:
        """One line for the summary."""

    @abstractmethod
    def columns(self, frames: np.ndarray) -> np.ndarray:
        """The desktop reference: [frames, feed width] to [columns, features], `gain` included."""

    def finish(self, window: np.ndarray) -> np.ndarray:
        """What one window of `columns` becomes, where `revises_window` is set."""
        return window

    def constants(self, prefix: str) -> list[Stored]:
        """The tables in `files`, for the checksum that init runs."""
        return []

    @abstractmethod
    def files(self, prefix: str) -> dict[str, str]:
        """C by file name. `{prefix}_frontend.h` declares these two, `static inline` if it likes:

            void {prefix}_frontend_reset(void);
            const float *{prefix}_frontend_push(const float *frame);

        `push` gives NULL, or a finished column that holds until the next call. With
        `revises_window`, the front end keeps the window itself, and for each verdict the wrapper
        asks for every column in order:

            const float *{prefix}_frontend_revised(int column);
        """
