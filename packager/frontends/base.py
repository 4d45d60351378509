"""What the contract wrapper asks of a front end."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from helia_aot.air.graph import Model, Tensor
from helia_aot.compiler import CompiledModule, CompileOptions, compile_model
from helia_aot.rules import Rules
from packager.engine.contract import Sensor
from packager.engine.feed import FEEDS
from packager.native.checksum import Stored, constants_of

USUAL_PERIOD_S = 0.2  # Between verdicts, if the card gives no hop.
PLAIN_ROUNDING = 1e-6  # Of a value that float32 has only scaled.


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


@dataclass(frozen=True)
class FrontEndCode:
    files: dict[str, str]
    constants: list[Stored]  # For the checksum that init runs.
    weights_bytes: int  # What it adds to the weights section.
    module: CompiledModule | None = None  # Its arithmetic, if that is a graph.


class FrontEnd(ABC):
    """The wrapper does the rest: normalisation, quantisation, the window and the hop."""

    sensor: Sensor
    geometry: Geometry
    default_hop: int | None = None  # In columns. Set it only where a recipe fixes the hop.
    rate_hz: float = 0  # Of frames that the user brings. 0 stands for the feed's.
    has_user_code = False
    revises_window = False  # Its columns depend on the whole window: see `finish` and `files`.
    limit = 1e15  # No sane feature is larger, and its square is still a float.
    is_normalised = False  # Its recipe ends with the scaling that the training used.
    model: Model | None = None  # Its arithmetic, if that is a graph for the compiler.
    weights_bytes = 0  # Otherwise, what its buffers add to the weights section.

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
    def usual_hop(self) -> int:
        """In columns."""
        return min(max(round(USUAL_PERIOD_S * self.columns_per_second), 1), self.geometry.window)

    @property
    def column_width(self) -> int:
        """Values in a column, before any `finish`."""
        return self.geometry.features

    @cached_property
    def samples(self) -> "FrontEnd":
        """Itself, unless its columns are statistics of another front end's."""
        return self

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

    def rounding(self, frames: np.ndarray) -> np.ndarray:
        """How far each value of `columns` may be off in float32."""
        return PLAIN_ROUNDING * np.abs(self.columns(frames))

    def finish(self, window: np.ndarray) -> np.ndarray:
        """What one window of `columns` becomes, where `revises_window` is set."""
        return window

    def suit(self, model_input: Tensor) -> None:  # noqa: B027
        """Hears which tensor it feeds, before any other use."""

    def stream(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """If a column depends on all that came before: `columns`, carrying on from call to call."""
        return None

    def code(self, options: CompileOptions) -> FrontEndCode:
        """All of its C, for a pack that is compiled with `options`."""
        files = self.files(options.prefix)
        if not self.model:
            return FrontEndCode(files, [], self.weights_bytes)
        own = replace(options, prefix=f"{options.prefix}_frontend", rules=Rules())
        module = compile_model(self.model, own)
        files |= {name: text for name, text in module.files.items() if name != "CMakeLists.txt"}
        size = module.weights_bytes + module.ram_bytes
        return FrontEndCode(files, constants_of(module), size, module)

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
