"""The front end for hand-made features: statistics of a window of the IMU."""

from collections.abc import Sequence

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.graph import Graph, Shape, Tensor
from packager.base.errors import InputError
from packager.card.draft import Draft, Question
from packager.card.features_section import MAGNITUDES, Feature
from packager.engine.contract import Sensor
from packager.engine.feed import IMU, IMU_AXES
from packager.frontends import statistics
from packager.frontends.base import Geometry
from packager.frontends.compiled import CompiledFrontEnd
from packager.frontends.framed import Framing, split_frames
from packager.frontends.imu import imu_samples
from packager.frontends.imu_window import checked_axes
from packager.frontends.picked import PickedFrontEnd, UnchangedFrontEnd
from packager.frontends.tracing import Tracer

LONGEST_WINDOW = 1024  # Steps. Its frames are kept as floats, and the board has little RAM.
_NUDGE = 2e-6  # Of an axis's largest sample: a few times what float32 loses in a sum.
_NUDGES = 2
_SUMS_ROUNDING = 1e-4  # Of a feature's value.


class FeaturesFrontEnd(CompiledFrontEnd):
    """Its one column holds every feature, so it slides the window itself."""

    samples: PickedFrontEnd

    def __init__(
        self, features: Sequence[Feature], samples: PickedFrontEnd, axes: Sequence[str], hop: int
    ) -> None:
        """`samples` gives a window of `axes` in the training's units."""
        window, step = samples.geometry.window, samples.geometry.frames_per_column
        framing = Framing(window * step, hop * step)
        super().__init__(Sensor.IMU, framing, Geometry(1, len(features), hop * step, window * step))
        self.features, self.samples, self.axes, self.hop = features, samples, axes, hop

    @property
    def frame_width(self) -> int:
        return self.samples.frame_width

    @property
    def frames_per_second(self) -> float:
        return self.samples.frames_per_second

    def describe(self) -> str:
        names = dict.fromkeys(feature.statistic for feature in self.features)
        return f"{len(self.features)} features: {', '.join(names)}"

    def columns(self, frames: np.ndarray) -> np.ndarray:
        return self._of_windows(self._windows(frames))

    def rounding(self, frames: np.ndarray) -> np.ndarray:
        """Found by nudging the samples, since a count or a ratio can jump at the least change."""
        windows = self._windows(frames)
        exact, reach = self._of_windows(windows), np.abs(windows).max(axis=1, keepdims=True)
        nudges = _NUDGE * np.random.default_rng(0).uniform(-1, 1, (_NUDGES, *windows.shape[1:]))
        moved = [self._of_windows(windows + nudge * reach) for nudge in (*nudges, *-nudges)]
        return 4 * np.abs(np.array(moved) - exact).max(axis=0) + _SUMS_ROUNDING * np.abs(exact)

    def _windows(self, frames: np.ndarray) -> np.ndarray:
        return split_frames(frames, self.framing).reshape(-1, self.framing.length, self.frame_width)

    def _of_windows(self, windows: np.ndarray) -> np.ndarray:
        """From [windows, frames, the frame's width] to [windows, features]. It can be traced."""
        step = self.samples.geometry.frames_per_column
        rows = np.take(windows, range(step - 1, self.framing.length, step), axis=1)
        channels = np.take(np.transpose(rows, (0, 2, 1)), self.samples.channels, axis=1)
        samples = channels * self.samples.gain[:, None]
        return statistics.compute(
            self.features, samples, self.axes, self.samples.columns_per_second
        )

    def add_steps(self, steps: Builder, frames: Tensor) -> Tensor:
        windows = frames.like("window", (1, self.framing.length, self.frame_width))
        steps.store(frames, windows)
        tracer = Tracer(Graph("features", [], [], steps.nodes))
        return tracer.tensor_of(self._of_windows(tracer.real_values(windows)))


def features_front_end(draft: Draft, shape: Shape, own_frames: bool) -> FeaturesFrontEnd:
    features = [feature for group in draft.card.features or () for feature in group.features()]
    if len(features) != np.prod(shape):
        raise InputError(
            f"the card's `features` are {len(features)} values, but the model's input is "
            f"{list(shape)}",
            "To find the section from a table that the training made of a recording, run:\n"
            "  bento-pack verify MODEL --data LOG.csv --features TABLE.csv",
        )
    section = draft.card.imu_section
    if section.window:
        draft.infer("window", section.window, draft.origins["imu"])
    text = "How many samples is each row of features computed from?"
    draft.require(Question("window", text, "--window STEPS", guess=None))
    window, used = draft.card.window or 0, _axes_used(features)
    axes = checked_axes(draft.card.axes or (IMU_AXES if own_frames else used))
    names = [axis.lstrip("+-") for axis in axes]
    if missing := [axis for axis in used if axis not in names]:
        raise InputError(f"`features` use {missing[0]}, which `axes` leaves out", "Add it there.")
    samples: PickedFrontEnd
    if own_frames:
        samples = UnchangedFrontEnd(
            Sensor.IMU, Geometry(window, len(axes)), section.rate_hz or IMU.rate_hz
        )
    else:
        samples = imu_samples(draft, axes, window, time_first=True)
    rate_hz = samples.columns_per_second
    _check_lengths(features, window, rate_hz)
    front_end = FeaturesFrontEnd(features, samples, names, draft.card.hop or samples.usual_hop)
    draft.show("front end", front_end.describe(), draft.origins["features"])
    draft.show("window", f"{window} steps, {window / rate_hz:.3g} s")
    return front_end


def _axes_used(features: Sequence[Feature]) -> tuple[str, ...]:
    signals = {signal for feature in features for signal in feature.signals}
    used = {axis for signal in signals for axis in MAGNITUDES.get(signal, [signal])}
    return tuple(axis for axis in IMU_AXES if axis in used)


def _check_lengths(features: Sequence[Feature], window: int, rate_hz: float) -> None:
    if window > LONGEST_WINDOW:
        raise InputError(
            f"the window is {window} steps, and features take at most {LONGEST_WINDOW}",
            "Train on a shorter window, or at a lower rate.",
        )
    for feature in features:
        length = window // feature.slices
        if length < statistics.FEWEST_SAMPLES:
            raise InputError(
                f"the {feature.describe()} has {length} samples, and needs "
                f"{statistics.FEWEST_SAMPLES}",
                "Check `window` and `slices`.",
            )
        if feature.band and not statistics.bins_in(feature.band, length, rate_hz).any():
            raise InputError(
                f"the {feature.describe()} holds no bin of the FFT, which has one every "
                f"{rate_hz / length:.3g} Hz up to {rate_hz / 2:g} Hz",
                "Check `bands`, `window` and the rate.",
            )
