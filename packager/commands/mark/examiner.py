"""The work on one submission. It runs in a worker, since a model may crash or never end."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from helia_aot.air.graph import Model
from packager.base.errors import InputError
from packager.card.model_file import read_tflite
from packager.card.schema import Card
from packager.commands.mark.submission import SubmissionDraft, copy_submission
from packager.commands.measure.footprint import footprint, without_sections
from packager.engine.contract import PackOptions, Sensor
from packager.native.build import building
from packager.native.litert import mended, refuse_what_litert_misreads
from packager.native.litert_worker import Worker
from packager.native.toolchain import CORTEX_M55, find_compiler
from packager.outputs.module import make_module
from packager.recipe.recipe import Recipe
from packager.recipe.resolve import resolve_recipe

VALUES_AT_ONCE = 1 << 20  # Of the frames in a batch of windows.

_compiler = cache(find_compiler)


@dataclass(frozen=True)
class Entry:
    """What can be known of a submission without the data."""

    folder: Path  # Its private copy.
    model: Path
    labels: tuple[str, ...]  # The negative class first.
    window: int  # In frames of the feed.
    frames_per_step: int
    flash: int
    ram: int
    weights_hash: str
    assumptions: tuple[str, ...]
    note: str


@dataclass(frozen=True)
class Exam:
    """The recording, and the moments at which every model is asked."""

    frames: Path  # An .npy file.
    ends: np.ndarray  # Of each moment's window, for a model with the class's usual one.
    window: int
    takes: tuple[range, ...]


def admit(source: Path, folder: Path, answers: Card) -> Entry:
    model, note = copy_submission(source, folder)
    recipe, draft = _recipe(model, folder, answers)
    if recipe.front_end.sensor is not answers.sensor:
        raise InputError(f"it is for the {recipe.front_end.sensor}, not the {answers.sensor}")
    refuse_what_litert_misreads(recipe.model)
    module = make_module(model, "marked", sizes=draft.card)
    with building(module.files, _compiler(CORTEX_M55), [without_sections("marked")]) as build:
        sizes = footprint(module, build)
    return Entry(
        folder,
        model,
        recipe.scores.labels,
        recipe.front_end.geometry.frames_to_first_verdict,
        recipe.front_end.samples.geometry.frames_per_column,
        sizes.flash,
        sizes.ram,
        _weights_hash(recipe.model),
        recipe.assumptions,
        note,
    )


def sit(entry: Entry, exam: Exam, answers: Card) -> np.ndarray:
    """The scores at each moment. A longer or shorter window has the same middle as the usual."""
    recipe, _ = _recipe(entry.model, entry.folder, answers)
    ends = exam.ends + (entry.window - exam.window) // 2
    if not recipe.keep_state:
        return _scores(recipe, exam, ends, middles=exam.ends - exam.window // 2)
    # Its state must see each step once, so it runs at its own hop and its latest verdict stands.
    own = np.arange(entry.window, ends[-1] + entry.window + 1, recipe.frames_per_verdict)
    latest = np.maximum(np.searchsorted(own, ends, side="right") - 1, 0)
    return _scores(recipe, exam, own, middles=own - entry.window // 2)[latest]


def _recipe(model: Path, folder: Path, answers: Card) -> tuple[Recipe, SubmissionDraft]:
    draft = SubmissionDraft(model, folder, answers)
    return resolve_recipe(draft, PackOptions(allow_guesses=True, save_card=False)), draft


def _scores(recipe: Recipe, exam: Exam, ends: np.ndarray, middles: np.ndarray) -> np.ndarray:
    litert, scores = Worker(), []
    litert.load(mended(read_tflite(recipe.source)), keep_tensors=False)
    for windows in _windows(recipe, exam, ends, middles):
        columns = np.stack([*map(recipe.front_end.columns, windows)])
        inputs = recipe.stored(recipe.normalised(columns))
        outputs = litert.run([[values] for values in inputs], recipe.keep_state)
        scores.append(recipe.desktop_scores(inputs, outputs))
    if not np.isfinite(found := np.concatenate(scores)).all():
        raise InputError("it gives scores that are not numbers")
    return found


def _windows(
    recipe: Recipe, exam: Exam, ends: np.ndarray, middles: np.ndarray
) -> Iterator[np.ndarray]:
    """Beyond the file that holds its middle, a window has silence, or else the nearest frame."""
    frames = np.load(exam.frames, mmap_mode="r")
    length = recipe.front_end.geometry.frames_to_first_verdict
    limits = np.array([(take.start, take.stop - 1) for take in exam.takes])
    limits = limits[np.searchsorted(limits[:, 0], middles, side="right") - 1]
    is_sound = recipe.front_end.sensor is Sensor.MIC
    if is_sound:  # Its files are joined with silence between them.
        limits[:] = 0, len(frames) - 1
    count = max(1, VALUES_AT_ONCE // (length * frames.shape[1]))
    for start in range(0, len(ends), count):
        wanted = ends[start : start + count, None] + np.arange(-length, 0)
        held = wanted.clip(*limits[start : start + count].T[:, :, None])
        yield frames[held] * (held == wanted)[:, :, None] if is_sound else frames[held]


def _weights_hash(model: Model) -> str:
    """Of the constants alone, so that no renaming or metadata hides a copy."""
    inputs = (tensor for node in model.nodes for tensor in node.present_inputs)
    constants = {tensor.data.tobytes() for tensor in inputs if tensor.data is not None}
    return hashlib.sha256(b"".join(sorted(constants))).hexdigest()
