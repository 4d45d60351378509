"""Compares the front end with features that the user's own training code made."""

from pathlib import Path

import numpy as np

from packager.base.errors import InputError
from packager.commands.verify.drivers import start_front_end
from packager.commands.verify.findings import FeatureMatch
from packager.commands.verify.preset_search import MATCH, Sample, search_presets, undecided
from packager.engine.contract import Sensor
from packager.engine.feed import MIC
from packager.frontends.spectral import SpectralFrontEnd
from packager.native.toolchain import Compiler
from packager.recipe.recipe import Recipe
from packager.recordings import Recording
from packager.recordings.arrays import read_labelled_array

MOST_FRAMES = 30 * MIC.rate_hz
MOST_DOUBTS = 4


def compare_features(
    path: Path, recording: Recording, recipe: Recipe | None, compiler: Compiler, known: dict
) -> FeatureMatch:
    """`known` is the card's `mic` section. With no recipe, only a preset is looked for."""
    sample = Sample(recording.first_frames(MOST_FRAMES), _read_features(path))
    detail = "The card declares no front end"
    if recipe:
        error = _error(sample, recipe, compiler)
        if error <= MATCH:
            matched = f"{path.name} matches {recipe.front_end.describe()} (RMS error {error:.2%})"
            has_preset = isinstance(recipe.front_end, SpectralFrontEnd) and known
            return FeatureMatch(True, matched + (_doubt(known, sample) if has_preset else ""))
        apart = f"an RMS error of {error:.0%}" if np.isfinite(error) else "another shape"
        detail = f"{path.name} does not match the card's front end: it has {apart}"
    if recording.sensor is not Sensor.MIC:
        return FeatureMatch(False, detail)
    card, error = search_presets(sample, known)
    if error <= MATCH:
        found = f"The preset {card['preset']} matches (RMS error {error:.2%})"
        return FeatureMatch(False, f"{detail}. {found}{_doubt(card, sample)}. Its card:", card)
    nearest = f"the nearest is {card['preset']}, {error:.0%} off" if card else "none has its shape"
    advice = "Check that the features come from this clip, and are not yet normalised."
    return FeatureMatch(False, f"{detail}. No preset matches: {nearest}. {advice}")


def _doubt(card: dict, sample: Sample) -> str:
    if not (others := undecided(card, sample)):
        return ""
    named = " or ".join(f"`{other}`" for other in others[:MOST_DOUBTS])
    return (
        f". This clip cannot tell that from {named}{' or others' * (len(others) > MOST_DOUBTS)}, "
        "which would differ on other sound. Check your training code, or try a clip that holds "
        "both digital silence and a loud sound"
    )


def _error(sample: Sample, recipe: Recipe, compiler: Compiler) -> float:
    """The features may have been saved before normalisation or after it."""
    front_end = recipe.front_end
    if front_end.has_user_code:
        with start_front_end(front_end, compiler) as program:
            columns = program.run(sample.frames).records
    else:
        preemphasis = front_end.steps.preemphasis if isinstance(front_end, SpectralFrontEnd) else 0
        frames = sample.padded(front_end.geometry.frames_to_first_column, preemphasis)
        columns = front_end.columns(frames)
    errors = [np.inf]
    for theirs in sample.layouts(front_end.geometry.features):
        if count := min(len(columns), len(theirs)):
            ours = front_end.finish(columns[:count])
            errors.append(sample.error(ours, theirs[:count]))
            if not recipe.norm.varies_in_time or count == front_end.geometry.window:
                errors.append(sample.error(recipe.norm.apply(ours), theirs[:count]))
    return min(errors)


def _read_features(path: Path) -> np.ndarray:
    values = np.squeeze(read_labelled_array(path)[0])
    if values.ndim not in (1, 2, 3):
        raise InputError(
            f"{path.name} has the shape {list(values.shape)}.",
            "Save the features of the --data recording as [time, features] or [features, time].",
        )
    return np.array(values[0] if values.ndim == 3 else values, float)  # Of windows, the first.
