"""What an IMU model's own normalisation and quantised range say against its declared units."""

from collections.abc import Iterator, Sequence

import numpy as np

from packager.base.errors import InputError, PackError
from packager.card.draft import Draft
from packager.engine.feed import ACCEL_AXES, ACCEL_UNITS, unit_of_gravity
from packager.frontends.imu import ImuFrontEnd
from packager.recipe.model_input import input_range
from packager.recipe.recipe import Recipe

# In g. Gravity is always there, and no data set is so violent as to average 5 g.
LEAST_TYPICAL_G, MOST_TYPICAL_G = 0.5, 5.0
LEAST_REACH_G = 0.98  # A quantised range must reach 1 g, less what rounding takes.
WIDEST_SENSOR_G = 16.5  # Common accelerometers stop at 16 g.


class WrongUnitsError(PackError):
    def __init__(self, recipe: Recipe, contradictions: Sequence[str]) -> None:
        units = next(setting for setting in recipe.settings if setting.key == "units")
        super().__init__(
            f"The units are declared as {units.value} ({units.origin}), but:"
            + "".join(f"\n  - {contradiction}" for contradiction in contradictions),
            "Declare what the model was trained on: --units sensors for m/s2, as motion() logs, or "
            "--units feed for g; for rad/s, put `imu: {gyro: rad/s}` in the card. Give --norm if "
            "it was normalised, and data in those same units.",
        )


def check_units(recipe: Recipe, draft: Draft) -> None:
    front_end = recipe.front_end
    if not isinstance(front_end, ImuFrontEnd):
        return
    if found := [*_in_normalisation(recipe, front_end), *_in_wide_range(recipe, front_end)]:
        raise WrongUnitsError(recipe, found)
    if found := [*_in_narrow_range(recipe, front_end)]:
        refusal = WrongUnitsError(recipe, found)
        if not (draft.is_guess("norm") or draft.is_guess("units")):
            raise InputError(refusal.problem, refusal.advice)
        draft.interaction.note(f"The guesses are wrong, and so the verdicts will be: {found[0]}")


def contradictions_in_model(recipe: Recipe, front_end: ImuFrontEnd) -> list[str]:
    checks = _in_normalisation, _in_narrow_range, _in_wide_range
    return [found for check in checks for found in check(recipe, front_end)]


def cannot_hold_gravity(limits: tuple[float, float], front_end: ImuFrontEnd) -> bool:
    return "az" in front_end.unsigned_axes and _reach_in_g(limits, front_end) < LEAST_REACH_G


def trained_size(recipe: Recipe, front_end: ImuFrontEnd, axes: Sequence[str]) -> float | None:
    """The RMS length of three axes in training, if the normalisation holds their statistics."""
    if recipe.front_end is not front_end:  # The model takes features of the axes.
        return None
    if not (recipe.norm.is_statistics and set(axes) <= set(front_end.unsigned_axes)):
        return None
    features = [front_end.unsigned_axes.index(axis) for axis in axes]
    scale, offset = recipe.norm.scale[..., features], recipe.norm.offset[..., features]
    if not scale.all() or not np.ptp(offset):  # One mean for all axes is no statistic.
        return None
    return float(np.sqrt(np.mean(np.sum((offset**2 + 1) / scale**2, axis=-1))))


def rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"


def which_means(gravity: float) -> str:
    unit = unit_of_gravity(gravity)
    return f" That is {unit}." if unit else ""


def _in_normalisation(recipe: Recipe, front_end: ImuFrontEnd) -> Iterator[str]:
    trained, gravity = trained_size(recipe, front_end, ACCEL_AXES), 1 / ACCEL_UNITS[front_end.accel]
    if trained is not None and not LEAST_TYPICAL_G < trained / gravity < MOST_TYPICAL_G:
        yield (
            f"the normalisation: its mean and std put the training's acceleration at about "
            f"{rounded(trained)}, where gravity should be {rounded(gravity)}.{which_means(trained)}"
        )


def _in_narrow_range(recipe: Recipe, front_end: ImuFrontEnd) -> Iterator[str]:
    if (limits := _raw_range(recipe)) and cannot_hold_gravity(limits, front_end):
        yield (
            f"{_describe(limits)} cannot hold gravity. The model expects other units, or "
            "normalised data."
        )


def _in_wide_range(recipe: Recipe, front_end: ImuFrontEnd) -> Iterator[str]:
    is_accelerometer = set(front_end.unsigned_axes) <= set(ACCEL_AXES)
    limits = _raw_range(recipe)
    if is_accelerometer and limits and _reach_in_g(limits, front_end) > WIDEST_SENSOR_G:
        yield f"{_describe(limits)} is wider than any accelerometer's in {front_end.accel}."


def _raw_range(recipe: Recipe) -> tuple[float, float] | None:
    """The input's range in the training's units. Floats and features show none."""
    is_raw = recipe.norm.is_identity and isinstance(recipe.front_end, ImuFrontEnd)
    return input_range(recipe.model.main) if is_raw else None


def _reach_in_g(limits: tuple[float, float], front_end: ImuFrontEnd) -> float:
    return max(-limits[0], limits[1]) * ACCEL_UNITS[front_end.accel]


def _describe(limits: tuple[float, float]) -> str:
    return f"the input's quantised range: {limits[0]:.3g} to {limits[1]:.3g}"
