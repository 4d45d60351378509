"""Finds an anomaly detector's threshold from a recording of normal data."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from helia_aot.air.graph import Model
from helia_aot.interpreter import Interpreter
from packager.base.errors import InputError
from packager.card.draft import Draft
from packager.card.label_search import plain_label
from packager.frontends.base import FrontEnd
from packager.recipe.anomaly import Detector
from packager.recipe.recipe import Recipe
from packager.recipe.recorded_units import checked_recording
from packager.recordings import Recording

_FEWEST_WINDOWS, _MOST_WINDOWS = 20, 300
_STARTS_PER_WINDOW = 10  # Windows that overlap by more than this tell nothing new.
_DEVIATIONS, _QUANTILE = 3, 0.99


def with_threshold_from(
    path: Path, recipe: Recipe, autoencoder: Model, fed: FrontEnd, draft: Draft
) -> Recipe:
    """`fed` is the front end that takes the recording's frames."""
    assert recipe.detector
    threshold, windows = _threshold(
        path, replace(recipe, model=autoencoder, front_end=fed), recipe.detector
    )
    detector = replace(recipe.detector, threshold=threshold)
    model, scores = detector.scored(autoencoder, recipe.scores.labels)
    origin = f"{windows} windows of {path.name}, from {draft.origins['normal_data']}"
    draft.show("anomaly", f"{detector.error} above {threshold:g}", origin)
    return replace(recipe, model=model, scores=scores, detector=detector, settings=draft.settings)


def _threshold(path: Path, recipe: Recipe, detector: Detector) -> tuple[float, int]:
    """The threshold, and the number of windows that it comes from."""
    if recipe.front_end.has_user_code:
        raise InputError(
            "the front end is C of your own, so `normal_data` cannot be run through it here",
            "Give the card an `anomaly_threshold`.",
        )
    recording, geometry = checked_recording(path, recipe), recipe.front_end.geometry
    frames, span = recording.frames(), geometry.frames_to_first_verdict
    step = max(span // _STARTS_PER_WINDOW, 1)
    stretches = _normal_stretches(recording, *recipe.scores.labels)
    starts = [at for first, stop in stretches for at in range(first, stop - span + 1, step)]
    if len(starts) < _FEWEST_WINDOWS:
        needed = (span + _FEWEST_WINDOWS * step) / recording.frame_count * recording.seconds
        raise InputError(
            f"{path.name} holds {len(starts)} normal windows, too few to set a threshold from",
            f"Record at least {needed:.0f} s, and better a few minutes, of all that is normal.",
        )
    chosen = np.take(starts, np.unique(np.linspace(0, len(starts) - 1, _MOST_WINDOWS, dtype=int)))
    interpreter, errors = Interpreter(recipe.model), []
    for start in chosen:
        interpreter.reset()
        window = recipe.model_input(recipe.front_end.columns(frames[start : start + span]))
        errors.append(detector.stored_error(window, interpreter.run([window])).item())
    threshold = max(np.mean(errors) + _DEVIATIONS * np.std(errors), np.quantile(errors, _QUANTILE))
    if not 0 < threshold < np.inf:
        raise InputError(
            f"the reconstruction error on {path.name} is {threshold:g}",
            "Check that training did not diverge, and that the model does not copy its input.",
        )
    return float(f"{threshold:.4g}"), len(errors)


def _normal_stretches(recording: Recording, normal: str, anomaly: str) -> Iterator[tuple[int, int]]:
    """What is labelled as normal or, if nothing is, all that is not labelled as an anomaly."""
    labelled = [span for span in recording.spans if plain_label(span.label) == plain_label(normal)]
    if labelled:
        yield from ((span.start, span.stop) for span in labelled)
        return
    start = 0
    for span in recording.spans:
        if plain_label(span.label) == plain_label(anomaly):
            yield start, span.start
            start = span.stop
    yield start, recording.frame_count
