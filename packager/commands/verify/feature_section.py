"""Checks a card's `features` against a table that the training made, or finds the section."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from packager.base.errors import InputError
from packager.card.draft import Draft
from packager.card.features_section import MAGNITUDES, ORDERS, Feature, FeatureGroup, Statistic
from packager.card.shape import long_axes, settle_model
from packager.commands.verify.feature_search import FEWEST_ROWS, Alignment, Log, Search
from packager.commands.verify.findings import FeatureMatch
from packager.engine.contract import Sensor
from packager.engine.feed import IMU, IMU_AXES
from packager.frontends import statistics
from packager.recordings import ImuLog, read_as_saved
from packager.recordings.feature_table import read_feature_table
from packager.recordings.imu import Convention

_MOST_NAMED = 8
_ADVICE = (
    "The table's first row must come from the recording's first window, and its features must not "
    "be filtered or normalised yet."
)


def match_imu_features(path: Path, data: Path, draft: Draft) -> FeatureMatch | None:
    """None unless `data` is an IMU's log, and the model takes features or may do so."""
    card, source = draft.card, settle_model(draft).main.inputs[0]
    may_take_features = len(long_axes(source.shape)) == 1 and not (card.axes or card.custom)
    if not (card.features or may_take_features) or card.sensor not in (None, Sensor.IMU):
        return None
    if not isinstance(saved := read_as_saved(data), ImuLog):
        return None
    with draft.interaction.step(f"Looking for the features of {path.name}"):
        return match_section(path, saved, draft, source.size)


def match_section(path: Path, saved: ImuLog, draft: Draft, inputs: int) -> FeatureMatch:
    """`inputs` is how many values the model takes."""
    table, card = read_feature_table(path), draft.card
    if len(table.values) < FEWEST_ROWS:
        raise InputError(
            f"{path.name} has {len(table.values)} rows, and {FEWEST_ROWS} are needed.",
            "Save a row of features for each window of the recording.",
        )
    declared_hz = card.imu_section.rate_hz or IMU.rate_hz
    rate_hz, _ = saved.rate(Convention("g", rate_hz=declared_hz))
    axes = [axis for axis in IMU_AXES if axis in saved.columns]
    log = Log(np.array([saved.columns[axis] for axis in axes]), axes, rate_hz)
    search = Search(log, table)
    if card.features and declared_hz == rate_hz:
        own = (each for each in search.alignments(card.window) if each.window == card.window)
        if any(not _wrong_columns(draft, search, log, each, table.names) for each in own):
            return FeatureMatch(
                True, f"All {len(table.names)} columns of {path.name} match the card"
            )
    found = search.best(card.window)
    if not found:
        return FeatureMatch(
            False, f"No column of {path.name} is a statistic that is known. {_ADVICE}"
        )
    window, details = found.alignment.window, []
    if card.features:
        is_same_window = (card.window, declared_hz) == (window, rate_hz)
        wrong = _wrong_columns(draft, search, log, found.alignment, table.names)
        what = _listed(wrong) if is_same_window else f"its window is {window} at {rate_hz:g} Hz"
        details.append(f"{path.name} does not match the card's `features`: {what}.")
    chosen = _choose(found.fits, table.names)
    details.append(f"{found.explained} of the {len(chosen)} columns of {path.name} are explained.")
    if unexplained := [
        name for name, fits in zip(table.names, found.fits, strict=True) if not fits
    ]:
        details.append(f"Not explained, and left out: {', '.join(unexplained)}. {_ADVICE}")
    if found.explained != inputs:
        details.append(f"The model takes {inputs} values.")
    details += [*_doubts(table.names, found.fits, chosen)][:_MOST_NAMED]
    section: dict[str, object] = {"window": window, "hop": found.alignment.hop}
    if rate_hz != IMU.rate_hz:
        section["imu"] = {"rate_hz": round(rate_hz, 3)}
    section["features"] = [*_groups([feature for feature in chosen if feature])]
    return FeatureMatch(False, " ".join([*details, "For the card:"]), section)


def _wrong_columns(
    draft: Draft, search: Search, log: Log, alignment: Alignment, names: list[str]
) -> list[str]:
    features = [feature for group in draft.card.features or () for feature in group.features()]
    if len(features) != len(names):
        return [f"it has {len(names)} columns, and the card {len(features)}"]
    if lacking := {signal for feature in features for signal in feature.signals} - {*log.names}:
        return [f"the recording has no {min(lacking)}"]
    signs = [-1 if f"-{axis}" in (draft.card.axes or ()) else 1 for axis in log.axes]
    with np.errstate(all="ignore"):
        windows = alignment.cut(log.samples * np.array(signs)[:, None])
        right = search.matches(statistics.compute(features, windows, log.axes, log.rate_hz))
    columns = zip(names, features, right, strict=True)
    return [f"{name} is not the {f.describe()}" for name, f, is_right in columns if not is_right]


def _listed(items: Sequence[str]) -> str:
    more = f", and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return "; ".join(items[:_MOST_NAMED]) + more


def _choose(fits: list[list[Feature]], names: list[str]) -> list[Feature | None]:
    """Where several fit a column, such as one of zeros, takes the one that follows the pattern."""
    chosen = [options[0] if len(options) == 1 else None for options in fits]
    # A column whose options differ only in convention still shows its signal, and so the pattern.
    signals = [o[0] if len({f.signals for f in o}) == 1 else None for o in fits]
    steps = Counter((a.signals, b.signals) for a, b in pairwise(signals) if a and b)

    def likeliest(column: int) -> Feature | None:
        before, after = ([None, *chosen, None][column + offset] for offset in (0, 2))
        others = [feature for feature in chosen if feature]
        kinds = {_kind(feature) for feature in others}

        def likelihood(f: Feature) -> tuple[object, ...]:
            is_named = all(signal in names[column].lower() for signal in f.signals)
            pattern = sum(
                steps[a.signals, b.signals] for a, b in ((before, f), (f, after)) if a and b
            )
            return f not in others, is_named, _kind(f) in kinds, pattern

        return max(fits[column], key=likelihood, default=None)

    for column in sorted(range(len(fits)), key=lambda column: len(fits[column])):
        chosen[column] = chosen[column] or likeliest(column)
    return chosen


def _kind(feature: Feature) -> Feature:
    return replace(feature, signals=(), slice=0, band=None)


def _doubts(
    names: list[str], fits: list[list[Feature]], chosen: list[Feature | None]
) -> Iterator[str]:
    """Multiples of one another, and a band with or without the mean, are the same feature."""
    conventions: dict[str, None] = {}
    for name, options, taken in zip(names, fits, chosen, strict=True):
        if not taken or taken.scale != 1:
            continue
        others = [f for f in options if f.describe() != taken.describe()]
        if taken.signals[0] in MAGNITUDES:  # It is never negative.
            others = [other for other in others if other.statistic is not Statistic.MEAN_ABS]
        if any(other.signals != taken.signals for other in others):
            yield f"{name} fits many features, and is taken as the {taken.describe()}: check that."
        elif others and others[0].statistic != taken.statistic:
            conventions[f"{taken.statistic} from {others[0].statistic}"] = None
        elif others:
            conventions[f"the {taken.describe()} from the {others[0].describe()}"] = None
    if conventions:
        yield f"This recording cannot tell {_listed([*conventions])}."


def _groups(features: list[Feature]) -> Iterator[dict[str, object]]:
    """As few groups as a greedy pass finds, each with only the keys that it needs."""
    while features:
        runs = (features[:count] for count in range(len(features), 0, -1))
        run, keys = next((run, keys) for run in runs if (keys := _group_of(run)))
        yield keys
        features = features[len(run) :]


def _group_of(run: list[Feature]) -> dict[str, object] | None:
    first, parts = run[0], [*dict.fromkeys(feature.slice for feature in run)]
    spectral = next((feature for feature in run if feature.band), first)
    keys: dict[str, object] = {
        "statistics": [*dict.fromkeys(str(feature.statistic) for feature in run)],
        "axes": [*dict.fromkeys(signal for feature in run for signal in feature.signals)],
        "slices": first.slices if first.slices > 1 else None,
        "only_slices": parts if parts != [*range(first.slices)] else None,
        "bands": [*dict.fromkeys(f"{f.band[0]:g}-{f.band[1]:g}" for f in run if f.band)] or None,
        "taper": str(spectral.taper) if spectral.taper != Feature.taper else None,
        "remove_mean": spectral.remove_mean or None,
        "scale": first.scale if first.scale != 1 else None,
    }
    for order in None, *ORDERS:
        given = {
            key: value for key, value in (keys | {"order": order}).items() if value is not None
        }
        with suppress(ValidationError):
            if [*FeatureGroup.model_validate(given).features()] == run:
                return given
    return None
