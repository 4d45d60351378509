"""Replays a recording through the compiled pack, and judges its verdicts."""

from dataclasses import replace

import numpy as np

from packager.base.errors import InputError
from packager.base.interaction import Interaction
from packager.commands.verify.accuracy import LOW_ACCURACY, better_labels
from packager.commands.verify.axes_search import better_axes
from packager.commands.verify.comparison import Comparison
from packager.commands.verify.findings import Findings
from packager.commands.verify.reference import Reference, start_reference
from packager.commands.verify.scoring import Scorer
from packager.engine.contract import PackOptions, Sensor
from packager.engine.feed import FEEDS
from packager.frontends.base import FrontEnd
from packager.native.toolchain import HOST, Compiler, find_compiler
from packager.outputs.aim.make import build_pack
from packager.recipe.recipe import Recipe
from packager.recordings import Recording

# Unless a core is named, a recording longer than the first runs on the host, which is far quicker,
# and only as much as the second is emulated.
MOST_EMULATED_SECONDS, EMULATED_START_SECONDS = 120, 15


def replay_recording(
    recipe: Recipe,
    recording: Recording,
    compiler: Compiler,
    findings: Findings,
    interaction: Interaction,
    may_use_host: bool,
) -> None:
    """Fills in `findings`."""
    recording = at_least_one_window(recording, recipe.front_end)
    findings.notes += recording.notes
    findings.pack = build_pack(recipe, PackOptions(cpu=compiler.cpu))
    with start_reference(recipe.source, recipe.model, recipe.keep_state, findings) as litert:
        if may_use_host and compiler.cpu != HOST and recording.seconds > MOST_EMULATED_SECONDS:
            start = replace(findings)
            Comparison(recipe, _start_of(recording, recipe), litert, compiler, start).run(
                interaction
            )
            if start.is_faulty:
                vars(findings).update(vars(start))
                return
            findings.emulated_runs, compiler = start.runs, find_compiler(HOST)
            findings.largest_difference = start.largest_difference
            litert.restart()
        ends, scores = Comparison(recipe, recording, litert, compiler, findings).run(interaction)
        if recording.spans and len(ends):
            _judge(recipe, recording, ends, scores, litert, findings)


def _judge(
    recipe: Recipe,
    recording: Recording,
    ends: np.ndarray,
    scores: np.ndarray,
    litert: Reference,
    findings: Findings,
) -> None:
    scorer = Scorer.of(recipe, recording)
    findings.notes += scorer.notes
    confusion = findings.confusion = scorer.confusion(ends, scores)
    if recipe.frames_per_verdict > scorer.window < max(map(len, recording.extents)):
        findings.skips_data = True
    if scorer.is_scored:
        findings.events = scorer.alerts(ends, scores).report()
    if (confusion.balanced_accuracy or 0) >= LOW_ACCURACY or findings.is_faulty:
        return
    mendings = [better_labels(confusion, recipe.scores.given_labels)]
    if recording.sensor is Sensor.IMU:
        mendings.append(better_axes(recipe, recording.frames(), ends, scorer, litert))
    findings.mendings = [*filter(None, mendings)]


def at_least_one_window(recording: Recording, front_end: FrontEnd) -> Recording:
    """A sound clip is followed by silence, as it would have been in training."""
    needed, longest = front_end.geometry.frames_to_first_verdict, max(map(len, recording.extents))
    if longest >= needed:
        return recording
    if recording.sensor is not Sensor.MIC:
        raise InputError(
            f"{recording.path.name} has {longest} frames, and a window is {needed}.",
            "Give a longer recording.",
        )
    frames = recording.frames()
    frames = np.pad(frames, ((0, needed - len(frames)), (0, 0)))
    note = f"{recording.path.name} is shorter than a window, so silence was added at its end."
    return replace(
        recording, frame_count=needed, blocks=lambda: iter([frames]), notes=(*recording.notes, note)
    )


def _start_of(recording: Recording, recipe: Recipe) -> Recording:
    count = EMULATED_START_SECONDS * FEEDS[recording.sensor].rate_hz
    frames = recording.first_frames(count + recipe.front_end.geometry.frames_to_first_verdict)
    return replace(recording, frame_count=len(frames), blocks=lambda: iter([frames]), spans=())
