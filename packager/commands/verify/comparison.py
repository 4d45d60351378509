"""Compares the compiled pack with the desktop's path, as a recording passes through both."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from helia_aot.arithmetic import ceil_div
from packager.base.interaction import Interaction
from packager.commands.verify.diagnosis import WORST_RUNS, Diagnosis, Run
from packager.commands.verify.drivers import start_front_end, start_pack
from packager.commands.verify.findings import Difference, Findings
from packager.commands.verify.reference import Reference
from packager.commands.verify.timeline import Timeline
from packager.engine.contract import Sensor
from packager.engine.feed import FEEDS, IMU_AXES
from packager.frontends.base import PLAIN_ROUNDING, FrontEnd
from packager.native.program import Answer, InitFailedError
from packager.native.toolchain import HOST, Compiler
from packager.recipe.model_input import input_range, share_outside
from packager.recipe.recipe import Recipe
from packager.recordings import Recording

SIGNAL_NAMES = {Sensor.IMU: IMU_AXES, Sensor.MIC: ("sound",), Sensor.RADAR: ("chirp",)}
VERDICTS_PER_REQUEST, VERDICTS_PER_HOST_REQUEST = 50, 500


class _DesktopFrontEnd:
    """The NumPy front end on a stream. It keeps enough frames to carry on where it stopped."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._frames = np.empty((0, FEEDS[front_end.sensor].width), np.float32)
        self._given = 0  # How many of the columns that `_frames` makes were given already.
        self._stream = front_end.stream()

    def push(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The new columns, and how far float32 may be from each value."""
        if self._stream:
            columns = self._stream(frames)
            return columns, PLAIN_ROUNDING * np.abs(columns)
        front_end, geometry = self._front_end, self._front_end.geometry
        frames = np.concatenate([self._frames, frames])
        columns, rounding = front_end.columns(frames), front_end.rounding(frames)
        new = slice(self._given, None)
        # A front end may pad the start of its input with zeros. So the next call starts a few
        # columns early, and those are dropped.
        again = ceil_div(geometry.frames_to_first_column, geometry.frames_per_column)
        self._given = min(again, len(columns))
        self._frames = frames[(len(columns) - self._given) * geometry.frames_per_column :]
        return columns[new], rounding[new]


class Comparison:
    """Adds to `findings` as it goes."""

    def __init__(
        self,
        recipe: Recipe,
        recording: Recording,
        litert: Reference,
        compiler: Compiler,
        findings: Findings,
    ) -> None:
        self._fault: Difference | None = None
        self._ends: list[int] = []
        self._scores = [np.empty((0, len(recipe.scores.labels)), np.float32)]  # In blocks.
        self._diagnosis = Diagnosis(
            recipe.model,
            litert,
            compiler,
            to_inputs=lambda source: [recipe.model_input(source[0])],
            to_results=lambda outputs: [recipe.scores.apply(outputs[recipe.scores.output_index])],
            outside="the window, its quantisation or its reuse",
        )
        self._recipe, self._recording, self._findings = recipe, recording, findings
        self._geometry = recipe.front_end.geometry
        self._rate_hz = FEEDS[recording.sensor].rate_hz
        self._desktop = _DesktopFrontEnd(recipe.front_end)
        self._litert, self._compiler = litert, compiler
        self._range = input_range(recipe.model.main)
        self._timeline = findings.timeline = Timeline(
            recording.frame_count,
            self._rate_hz,
            SIGNAL_NAMES[recording.sensor],
            recipe.scores.labels,
            recording.spans,
        )
        # The latest columns, as [the C's and NumPy's, column, value].
        self._columns = np.empty((2, 0, recipe.front_end.column_width))
        self._column_count = 0

    def run(self, interaction: Interaction) -> tuple[np.ndarray, np.ndarray]:
        """Gives the end of each window, and the pack's scores for it."""
        findings, done = self._findings, 0
        assert findings.pack
        with (
            start_pack(findings.pack, self._compiler) as whole,
            start_front_end(self._recipe.front_end, self._compiler) as front,
        ):
            for frames in self._requests():
                whole.send(frames)
                self._add_columns(done, frames, front.run(frames))
                try:
                    self._add_verdicts(done, len(frames), whole.receive())
                except InitFailedError:
                    self._explain_failed_init()
                    break
                done += len(frames)
                interaction.progress(f"{done / self._recording.frame_count:.0%}")
        findings.first_difference = self._fault or self._diagnosis.first_difference()
        return np.array(self._ends, int), np.concatenate(self._scores)

    def _requests(self) -> Iterator[np.ndarray]:
        verdicts = VERDICTS_PER_HOST_REQUEST if self._compiler.cpu == HOST else VERDICTS_PER_REQUEST
        frames = verdicts * self._recipe.frames_per_verdict
        for block in self._recording.blocks():
            yield from np.split(block, range(frames, len(block), frames))

    def _add_columns(self, start: int, frames: np.ndarray, answer: Answer) -> None:
        front_end = self._recipe.front_end
        compiled = answer.records * (1 if front_end.revises_window else front_end.gain)
        due = start + np.array(answer.items, int)
        desktop = compiled
        if not front_end.has_user_code:
            desktop, rounding = self._desktop.push(frames)
            for column, value in np.argwhere(~(np.abs(compiled - desktop) <= rounding))[:1]:
                self._fault = self._fault or Difference(
                    "the front end",
                    f"at {due[column] / self._rate_hz:.2f} s, feature {value} is "
                    f"{compiled[column, value]:.6g} in C and {desktop[column, value]:.6g} in NumPy",
                )
        kept = self._columns[:, max(0, self._columns.shape[1] - self._geometry.window) :]
        self._columns = np.concatenate([kept, [compiled, desktop]], axis=1)
        self._column_count += len(compiled)
        self._timeline.signal.add(np.arange(start, start + len(frames)), frames)
        self._timeline.features.add(due, compiled)

    def _add_verdicts(self, start: int, count: int, answer: Answer) -> None:
        geometry, period = self._geometry, self._recipe.frames_per_verdict
        next_due = geometry.frames_to_first_verdict - 1 + self._findings.runs * period
        due = range(next_due, start + count, period)
        if [start + item for item in answer.items] != [*due]:
            late = (
                f"they are not one window and then one hop apart, {start / self._rate_hz:.1f} s in"
            )
            self._fault = self._fault or Difference("the timing of the verdicts", late)
            return
        if due:
            hop = self._recipe.hop
            first = self._findings.runs * hop - self._column_count + self._columns.shape[1]
            windows = sliding_window_view(self._columns, geometry.window, axis=1).swapaxes(2, 3)
            self._add_windows(np.array(due), answer.records, *windows[:, first::hop])

    def _explain_failed_init(self) -> None:
        shape = self._geometry.window, self._columns.shape[2]
        window = self._recipe.model_input(np.resize(self._columns[0], shape))
        self._fault = self._diagnosis.faulty_layer([[window]]) or Difference(
            "the pack's init", "its known-answer test fails"
        )

    def _add_windows(
        self, frames: np.ndarray, scores: np.ndarray, compiled: np.ndarray, desktop: np.ndarray
    ) -> None:
        """`compiled` and `desktop` are the windows of the two front ends."""
        recipe, findings = self._recipe, self._findings
        values = recipe.normalised(desktop)
        inputs = recipe.stored(values)
        expected = recipe.desktop_scores(inputs, self._litert.run([x] for x in inputs))
        apart = np.nan_to_num(np.abs(scores - expected), nan=np.inf).max(axis=1)
        for n in range(len(apart)) if recipe.keep_state else np.argsort(apart)[-WORST_RUNS:]:
            run = Run(float(apart[n]), findings.runs + n, [compiled[n].copy()], [scores[n]])
            self._diagnosis.consider(run)
        same = np.count_nonzero(scores.argmax(axis=1) == expected.argmax(axis=1))
        findings.runs += len(frames)
        findings.same_class = (findings.same_class or 0) + int(same)
        findings.largest_difference = max(findings.largest_difference, float(apart.max()))
        if self._range:
            share, mean = share_outside(values, self._range), findings.clipped or 0
            findings.clipped = mean + (share - mean) * len(frames) / findings.runs
        self._ends += (frames + 1).tolist()
        self._scores.append(scores)
        self._timeline.scores.add(frames, scores)
        self._timeline.desktop_scores.add(frames, expected)
