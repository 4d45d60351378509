"""Replays a recording through the compiled pack and through the desktop's path, block by block."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from packager.base.errors import InputError
from packager.base.interaction import Interaction
from packager.card.model_file import read_tflite
from packager.commands.verify.diagnosis import Diagnosis, Run, gap
from packager.commands.verify.drivers import start_front_end, start_pack
from packager.commands.verify.findings import Confusion, Difference, Findings
from packager.commands.verify.timeline import Timeline
from packager.commands.verify.truth import Truth, match_labels, stranger_note
from packager.engine.contract import PackOptions, Sensor
from packager.engine.feed import FEEDS, IMU_AXES
from packager.frontends.base import FrontEnd
from packager.frontends.features import FeaturesFrontEnd
from packager.frontends.spectral import SpectralFrontEnd
from packager.native.litert import LiteRt, start_litert
from packager.native.program import Answer, InitFailedError
from packager.native.toolchain import Compiler
from packager.outputs.aim.make import build_pack
from packager.recipe.model_input import input_range, share_outside
from packager.recipe.recipe import Recipe
from packager.recordings import Recording

VERDICTS_PER_REQUEST = 50
SIGNAL_NAMES = {Sensor.IMU: IMU_AXES, Sensor.MIC: ("sound",), Sensor.RADAR: ("chirp",)}


def replay_recording(
    recipe: Recipe,
    recording: Recording,
    compiler: Compiler,
    findings: Findings,
    interaction: Interaction,
) -> None:
    """Fills in `findings`."""
    front_end = recipe.front_end
    recording = _at_least_one_window(recording, front_end)
    findings.notes += recording.notes
    pack = findings.pack = build_pack(recipe, PackOptions(cpu=compiler.cpu))
    step = VERDICTS_PER_REQUEST * recipe.hop * front_end.geometry.frames_per_column
    with (
        start_litert(recipe.source, read_tflite(recipe.source), recipe.keep_state) as litert,
        start_pack(pack, compiler) as whole,
        start_front_end(front_end, column_width(front_end), compiler) as front,
    ):
        comparison, done = _Comparison(recipe, recording, litert, compiler, findings), 0
        for frames in _requests(recording, step):
            whole.send(frames)
            comparison.add_columns(done, frames, front.run(frames))
            try:
                comparison.add_verdicts(done, len(frames), whole.receive())
            except InitFailedError:
                comparison.explain_failed_init()
                break
            done += len(frames)
            interaction.progress(f"{done / recording.frame_count:.0%}")
        findings.first_difference = comparison.fault or comparison.diagnosis.first_difference()


def column_width(front_end: FrontEnd) -> int:
    """A column that is yet to be revised may be wider than the model's."""
    if isinstance(front_end, SpectralFrontEnd) and front_end.revises_window:
        return front_end.steps.bands
    return front_end.geometry.features


class _DesktopFrontEnd:
    """The NumPy front end on a stream. It keeps enough frames to carry on where it stopped."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._frames = np.empty((0, FEEDS[front_end.sensor].width), np.float32)
        self._given = 0  # Of the columns that `_frames` makes.

    def push(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The new columns, and how far float32 may be from each value."""
        front_end, geometry = self._front_end, self._front_end.geometry
        frames = np.concatenate([self._frames, frames])
        columns = front_end.columns(frames)
        if isinstance(front_end, SpectralFrontEnd | FeaturesFrontEnd):
            rounding = front_end.rounding(frames)
        else:
            rounding = 1e-6 * np.abs(columns)
        new = slice(self._given, None)
        # The first columns of the next call may lean on silence, so they must be old ones.
        again = -(-geometry.frames_to_first_column // geometry.frames_per_column)
        self._given = min(again, len(columns))
        self._frames = frames[(len(columns) - self._given) * geometry.frames_per_column :]
        return columns[new], rounding[new]


class _Comparison:
    def __init__(
        self,
        recipe: Recipe,
        recording: Recording,
        litert: LiteRt,
        compiler: Compiler,
        findings: Findings,
    ) -> None:
        self.fault: Difference | None = None
        self.diagnosis = Diagnosis(
            recipe.model,
            litert,
            compiler,
            to_inputs=lambda source: [recipe.model_input(source[0])],
            to_results=lambda outputs: [recipe.scores.apply(outputs[recipe.scores.output_index])],
            outside="the window, its quantisation or its reuse",
        )
        self._recipe, self._findings = recipe, findings
        self._geometry = recipe.front_end.geometry
        self._rate_hz = FEEDS[recording.sensor].rate_hz
        self._desktop = _DesktopFrontEnd(recipe.front_end)
        self._litert = litert
        self._range = input_range(recipe.model.main)
        self._truth = _truth(recipe, recording, findings)
        self._timeline = findings.timeline = Timeline(
            recording.frame_count,
            self._rate_hz,
            SIGNAL_NAMES[recording.sensor],
            recipe.scores.labels,
            recording.spans,
        )
        # The latest columns, as [the C's and NumPy's, column, value].
        self._columns = np.empty((2, 0, column_width(recipe.front_end)))
        self._column_count = 0

    def add_columns(self, start: int, frames: np.ndarray, answer: Answer) -> None:
        front_end = self._recipe.front_end
        compiled = answer.records * (1 if front_end.revises_window else front_end.gain)
        due = start + np.array(answer.items, int)
        desktop = compiled
        if not front_end.has_user_code:
            desktop, rounding = self._desktop.push(frames)
            for column, value in np.argwhere(~(np.abs(compiled - desktop) <= rounding))[:1]:
                self.fault = self.fault or Difference(
                    "the front end",
                    f"at {due[column] / self._rate_hz:.2f} s, feature {value} is "
                    f"{compiled[column, value]:.6g} in C and {desktop[column, value]:.6g} in NumPy",
                )
        kept = self._columns[:, max(0, self._columns.shape[1] - self._geometry.window) :]
        self._columns = np.concatenate([kept, [compiled, desktop]], axis=1)
        self._column_count += len(compiled)
        self._timeline.signal.add(start + np.arange(len(frames)), frames)
        self._timeline.features.add(due, compiled)

    def add_verdicts(self, start: int, count: int, answer: Answer) -> None:
        geometry = self._geometry
        period = self._recipe.hop * geometry.frames_per_column
        next_due = geometry.frames_to_first_verdict - 1 + self._findings.runs * period
        due = range(next_due, start + count, period)
        if [start + item for item in answer.items] != [*due]:
            late = (
                f"they are not one window and then one hop apart, {start / self._rate_hz:.1f} s in"
            )
            self.fault = self.fault or Difference("the timing of the verdicts", late)
            return
        first = self._findings.runs * self._recipe.hop - self._column_count + self._columns.shape[1]
        starts = (first + n * self._recipe.hop for n in range(len(due)))
        windows = [self._columns[:, at : at + geometry.window] for at in starts]
        inputs = [self._recipe.model_input(desktop) for _, desktop in windows]
        expected = map(self._recipe.desktop_scores, inputs, self._litert.run([x] for x in inputs))
        for verdict in zip(due, answer.records, expected, windows, strict=True):
            self._add_verdict(*verdict)

    def explain_failed_init(self) -> None:
        shape = self._geometry.window, self._columns.shape[2]
        window = self._recipe.model_input(np.resize(self._columns[0], shape))
        self.fault = self.diagnosis.faulty_layer([[window]]) or Difference(
            "the pack's init", "its known-answer test fails"
        )

    def _add_verdict(
        self, frame: int, scores: np.ndarray, expected: np.ndarray, window: np.ndarray
    ) -> None:
        recipe, findings = self._recipe, self._findings
        compiled, desktop = window
        findings.runs += 1
        findings.same_class = (findings.same_class or 0) + int(scores.argmax() == expected.argmax())
        apart = gap(scores, expected)
        findings.largest_difference = max(findings.largest_difference, apart)
        self.diagnosis.consider(Run(apart, findings.runs, [compiled.copy()], [scores]))
        if self._range:
            share = share_outside(recipe.norm.apply(recipe.front_end.finish(desktop)), self._range)
            mean = findings.clipped or 0
            findings.clipped = mean + (share - mean) / findings.runs
        start = frame + 1 - self._geometry.frames_to_first_verdict
        if findings.confusion and (truth := self._truth.of_window(start, frame + 1)):
            findings.confusion.counts[truth, recipe.scores.labels[scores.argmax()]] += 1
        self._timeline.scores.add(np.array([frame]), scores[None])
        self._timeline.desktop_scores.add(np.array([frame]), expected[None])


def _truth(recipe: Recipe, recording: Recording, findings: Findings) -> Truth:
    scores = recipe.scores
    low = [] if scores.tensor.size > 1 else [scores.labels[scores.complement or 0]]
    verdicts = [*low, *(scores.labels[index] for index in scores.classes), *scores.labels]
    classes = dict(zip([*low, *scores.model_labels, *scores.labels], verdicts, strict=True))
    found = dict.fromkeys(span.label for span in recording.spans)
    names = match_labels(found, classes)
    if strangers := [label for label in found if label not in names]:
        findings.notes.append(stranger_note(strangers, scores.labels, none_match=not names))
    if found:
        findings.confusion = Confusion(scores.labels, is_scored=bool(names))
    return Truth(recording.spans, names, scores.labels[0], recording.sensor is Sensor.MIC)


def _at_least_one_window(recording: Recording, front_end: FrontEnd) -> Recording:
    """A sound clip is followed by silence, as it would have been in training."""
    needed = front_end.geometry.frames_to_first_verdict
    if recording.frame_count >= needed:
        return recording
    if recording.sensor is not Sensor.MIC:
        raise InputError(
            f"{recording.path.name} has {recording.frame_count} frames, and a window is {needed}.",
            "Give a longer recording.",
        )
    frames = np.concatenate([*recording.blocks()])
    frames = np.pad(frames, ((0, needed - len(frames)), (0, 0)))
    note = f"{recording.path.name} is shorter than a window, so silence was added at its end."
    return replace(
        recording, frame_count=needed, blocks=lambda: iter([frames]), notes=(*recording.notes, note)
    )


def _requests(recording: Recording, frames: int) -> Iterator[np.ndarray]:
    for block in recording.blocks():
        yield from np.split(block, range(frames, len(block), frames))
