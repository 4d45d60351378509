"""Checks an IMU model's declared units against a recording."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from packager.base.errors import InputError
from packager.engine.feed import (
    ACCEL_AXES,
    ACCEL_UNITS,
    GYRO_AXES,
    GYRO_UNITS,
    IMU,
    IMU_LIMITS,
    unit_of_gravity,
)
from packager.frontends.imu import ImuFrontEnd
from packager.recipe.model_input import input_range, share_outside
from packager.recipe.recipe import Recipe
from packager.recipe.units import (
    WrongUnitsError,
    contradictions_in_model,
    rounded,
    trained_size,
    which_means,
)
from packager.recordings import Data, ImuLog, Recording, as_evident, read_as_saved
from packager.recordings.collection import find_takes, joined
from packager.recordings.imu import Convention

MOST_CLIPPED = 0.25  # Share of a recording that may lie outside the input's quantised range.
RADIAN = GYRO_UNITS["rad/s"]
FASTEST_RAD_S = max(IMU_LIMITS) / RADIAN
BRISK_RAD_S = 5.0  # Training data in rad/s averages less than this, and in deg/s more.
RATIO_SLACK = 3  # A ratio within this factor of RADIAN is taken for a mix-up of the two units.
TURN_FRAMES = 5  # Over which a turn is measured, so that it stands out from the noise.
LEAST_CORRELATION = 0.7  # Between gravity's turn and the gyroscope's, for their ratio to count.
GENTLE_G = 0.2  # Within this of 1 g, the acceleration is mostly gravity.


def checked_recording(data: Data, recipe: Recipe) -> Recording:
    """Reads recordings in the training's units, as one, or raises WrongUnitsError."""
    front_end = recipe.front_end.samples
    takes = find_takes(data, front_end.sensor)
    saved = [read_as_saved(take.path, front_end.sensor) for take in takes]
    pace = recipe.front_end.geometry.frames_to_first_verdict, recipe.frames_per_verdict
    if not isinstance(front_end, ImuFrontEnd):
        return joined(data, takes, [*map(as_evident, saved)], *pace)
    axes = front_end.unsigned_axes
    logs = [_with_axes(log, axes) for log in saved if isinstance(log, ImuLog)]
    declared = Convention(
        front_end.accel, front_end.gyro, front_end.signs == "board", front_end.columns_per_second
    )
    recording = joined(data, takes, [log.recording(declared) for log in logs], *pace)
    frames, name = recording.frames(), recording.path.name
    in_model = contradictions_in_model(recipe, front_end)
    is_confirmed = trained_size(recipe, front_end, ACCEL_AXES) is not None and not in_model
    found: list[str] = []
    for log in logs:  # Only the first file that contradicts the units is reported.
        if not found:
            found += [] if is_confirmed else _in_header(log, declared, axes)
            found += _in_values(log, declared, axes)
    found += in_model
    if not found and set(axes) & set(GYRO_AXES):
        found += _in_rotation(recipe, front_end, frames, name)
    if not found and not is_confirmed:
        found += _in_clipping(recipe, frames, name)
    if found:
        raise WrongUnitsError(recipe, found)
    return recording


def _with_axes(log: ImuLog, axes: list[str]) -> ImuLog:
    if missing := [axis for axis in axes if axis not in log.columns]:
        raise InputError(
            f"{log.path.name} has no column for {', '.join(missing)}, which the model takes.",
            "Record those axes too, or correct their names in the header.",
        )
    if not set(axes) & set(ACCEL_AXES):  # Nothing is declared of the accelerometer.
        return replace(log, columns={axis: log.columns[axis] for axis in axes})
    return log


def _in_header(log: ImuLog, declared: Convention, axes: list[str]) -> Iterator[str]:
    """Finds a header that names other units than the declared ones."""
    stated = {log.units[axis]: declared.unit_of(axis) for axis in axes if axis in log.units}
    for theirs, ours in stated.items():
        if theirs != ours:
            yield f"the data: the header of {log.path.name} says {theirs}, not {ours}."


def _in_values(log: ImuLog, declared: Convention, axes: list[str]) -> Iterator[str]:
    name = log.path.name
    unit, gravity = log.units.get("az", declared.accel), log.gravity()
    if gravity is not None and unit_of_gravity(gravity * ACCEL_UNITS[unit]) != "g":
        found, expected = rounded(gravity), rounded(1 / ACCEL_UNITS[unit])
        yield f"the data: gravity is {found} in {name}, not {expected}.{which_means(gravity)}"
    for axis in (axis for axis in axes if axis in GYRO_AXES):
        unit, fastest = log.units.get(axis, declared.gyro), np.abs(log.columns[axis]).max()
        if unit == "rad/s" and fastest > 2 * FASTEST_RAD_S:
            yield f"the data: {axis} reaches {fastest:.0f} in {name}, which is deg/s and not rad/s."
            break


def _in_rotation(
    recipe: Recipe, front_end: ImuFrontEnd, frames: np.ndarray, name: str
) -> Iterator[str]:
    """Finds rad/s that is taken for deg/s. Small values are no proof, as the board may be still."""
    rotation, ratio = frames[:, 3:], _tilt_per_turn(frames)
    if np.abs(rotation).max() <= FASTEST_RAD_S and 1 / RATIO_SLACK < ratio / RADIAN < RATIO_SLACK:
        yield f"the data: gravity turns as if the rotation in {name} were rad/s, and not deg/s."
    trained = trained_size(recipe, front_end, GYRO_AXES)
    recorded = float(np.sqrt(np.mean(np.sum(rotation**2, axis=1))))
    if (
        front_end.gyro == "deg/s"
        and trained
        and trained < min(BRISK_RAD_S, RATIO_SLACK * recorded / RADIAN)
    ):
        yield (
            f"the normalisation: its mean and std put the training's rotation at about "
            f"{rounded(trained)}, and {name} has {rounded(recorded)} deg/s. That is rad/s."
        )


def _tilt_per_turn(frames: np.ndarray) -> float:
    """How far gravity turns for each degree that the gyroscope shows. 0 if they are unrelated."""
    length = np.linalg.norm(frames[:, :3], axis=1, keepdims=True)
    down = np.where(np.abs(length - 1) < GENTLE_G, frames[:, :3], np.nan) / np.maximum(length, 0.1)
    steps = np.stack([np.diff(down, axis=0), np.cross(down, np.radians(frames[:, 3:]))[1:]])
    whole = steps.shape[1] // TURN_FRAMES * TURN_FRAMES
    seen, told = np.nan_to_num(steps[:, :whole].reshape(2, -1, TURN_FRAMES, 3).sum(axis=2))
    shared, norms = np.vdot(seen, told), np.linalg.norm(seen) * np.linalg.norm(told)
    is_related = shared > LEAST_CORRELATION * norms and np.count_nonzero(told) >= IMU.rate_hz
    return float(shared / np.vdot(told, told)) * IMU.rate_hz if is_related else 0.0


def _in_clipping(recipe: Recipe, frames: np.ndarray, name: str) -> Iterator[str]:
    limits, columns = input_range(recipe.model.main), recipe.front_end.columns(frames)
    window = recipe.front_end.geometry.window
    windows = columns[: len(columns) // window * window].reshape(-1, window, columns.shape[1])
    if limits and windows.size:
        share = share_outside(recipe.norm.apply(windows), limits)
        if share > MOST_CLIPPED:
            yield (
                f"the input's quantised range: {share:.0%} of {name} lies outside "
                f"{limits[0]:.3g} to {limits[1]:.3g}."
            )
