"""Finds the `--axes` that would mend a low accuracy, where axes were swapped or negated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations, permutations, product

import numpy as np

from packager.commands.verify.accuracy import is_mended
from packager.commands.verify.reference import Reference
from packager.commands.verify.scoring import Scorer
from packager.engine.feed import IMU_AXES
from packager.frontends.base import FrontEnd
from packager.frontends.features import FeaturesFrontEnd
from packager.frontends.imu import ImuFrontEnd
from packager.recipe.recipe import Recipe

# Every candidate is tried on a few windows of each label, and the best of them on more.
FEW_WINDOWS, MORE_WINDOWS, FINALISTS = 8, 60, 5
MOST_STEPS = 3

Axes = tuple[str, ...]  # As a card writes them, each perhaps with a minus sign.


def better_axes(
    recipe: Recipe, frames: np.ndarray, ends: np.ndarray, scorer: Scorer, litert: Reference
) -> str | None:
    """Tries each way of mounting the board, and then further swaps and negations from the best."""
    front_end, by_label = recipe.front_end, defaultdict(list)
    for end, truth in zip(ends.tolist(), scorer.truths(ends), strict=True):
        if truth in scorer.labels:
            by_label[scorer.labels.index(truth)].append(frames[end - scorer.window : end])
    imu = front_end.samples
    if not isinstance(imu, ImuFrontEnd) or recipe.keep_state or len(by_label) < 2:
        return None
    declared = tuple(axis.lstrip("+") for axis in imu.axes)
    mountings = {*_mountings(declared)}

    @cache
    def merit(axes: Axes, count: int) -> tuple[float, bool, int, float]:
        """Balanced accuracy. Ties go to a mounting, the fewest changes, then the surest scores."""
        changed, recalls, sureness = _with_samples(front_end, replace(imu, axes=axes)), [], 0.0
        for index, windows in by_label.items():
            picked = windows[:: len(windows) // count + 1]
            inputs = recipe.stored(recipe.normalised(np.stack([*map(changed.columns, picked)])))
            scores = recipe.desktop_scores(inputs, litert.run([x] for x in inputs))
            recalls.append(np.mean(scores.argmax(axis=1) == index))
            sureness += scores[:, index].mean()
        unchanged = sum(map(str.__eq__, axes, declared))
        return float(np.mean(recalls)), axes in mountings, unchanged, sureness

    def allowed(candidates: Iterable[Axes]) -> set[Axes]:
        """Features name their own axes, so the card's `axes` can give them only signs."""
        unsigned = imu.unsigned_axes
        return {c for c in candidates if imu is front_end or [a.lstrip("-") for a in c] == unsigned}

    litert.restart()
    candidates = allowed([*mountings, *_single_changes(declared)])
    for _ in range(MOST_STEPS):
        leader = max(candidates, key=lambda axes: (merit(axes, FEW_WINDOWS), axes))
        candidates |= allowed(_single_changes(leader))
    ranked = sorted(candidates, key=lambda axes: (merit(axes, FEW_WINDOWS), axes))
    surest = sorted(ranked, key=lambda axes: merit(axes, FEW_WINDOWS)[-1])
    finalists = ranked[-FINALISTS:] + surest[-FINALISTS:]
    best = max(finalists, key=lambda axes: merit(axes, MORE_WINDOWS))
    accuracy = merit(best, MORE_WINDOWS)[0]
    if not is_mended(merit(declared, MORE_WINDOWS)[0], accuracy):
        return None
    return (
        f"If the training's axes were --axes={','.join(best)}, the balanced accuracy is about "
        f"{accuracy:.0%}. Other orders may fit this recording too."
    )


def _with_samples(front_end: FrontEnd, samples: ImuFrontEnd) -> FrontEnd:
    if not isinstance(front_end, FeaturesFrontEnd):
        return samples
    return FeaturesFrontEnd(front_end.features, samples, front_end.axes, front_end.hop)


def _mountings(axes: Axes) -> Iterator[Axes]:
    """Each turn or mirror image of the board. The gyroscope's signs may follow, or be opposite."""
    for letters, signs in product(permutations("xyz"), product((1, -1), repeat=3)):
        for gyro_sign in 1, -1:
            moves = {
                sensor + old: (sign * (gyro_sign if sensor == "g" else 1), sensor + new)
                for sensor in "ag"
                for old, new, sign in zip("xyz", letters, signs, strict=True)
            }
            yield _moved(axes, moves)


def _single_changes(axes: Axes) -> Iterator[Axes]:
    yield from (_moved(axes, {axis: (-1, axis)}) for axis in IMU_AXES)
    yield from (_moved(axes, {a: (1, b), b: (1, a)}) for a, b in combinations(IMU_AXES, 2))
    other_sensor = zip(IMU_AXES, (*IMU_AXES[3:], *IMU_AXES[:3]), strict=True)
    yield _moved(axes, {old: (1, new) for old, new in other_sensor})


def _moved(axes: Axes, moves: dict[str, tuple[int, str]]) -> Axes:
    """`moves` gives the sign and the new name of each axis that changes."""

    def move(axis: str) -> str:
        sign, name = moves.get(axis.lstrip("-"), (1, axis.lstrip("-")))
        return "-" * ((sign < 0) != axis.startswith("-")) + name

    return tuple(map(move, axes))
