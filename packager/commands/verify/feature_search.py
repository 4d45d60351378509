"""Finds which windows of a log, and which statistic of them, each column of a table holds."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from packager.card.features_section import MAGNITUDES, Feature, Statistic, Taper
from packager.frontends import statistics
from packager.frontends.features import LONGEST_WINDOW
from packager.recordings.feature_table import FeatureTable

FEWEST_ROWS = 4
_MOST_ROWS = 40
_MOST_STARTS = 6000  # Where the windows of those rows are looked for.
_MOST_SLICES, _MOST_BAND_SLICES = 10, 4
_MOST_BINS = 130  # Every band of a longer FFT would take minutes to try.
_MOST_WINDOWS_TRIED = 30  # Many lengths give the first row the same minimum and maximum.
_MOST_WINDOWS_PURSUED = 10
_STAGES_WITHOUT_A_FIT = 2  # After these, a table of which nothing is explained is given up.
_ROWS_AGAINST_CHANCE = 8  # Among so many candidates, one would fit fewer rows by luck.
_USUAL_WINDOWS = (50, 100, 128, 64, 32, 25, 150, 200, 256)
_OF_VALUE, _OF_COLUMN = 3e-4, 3e-5  # What float32 may have lost, as shares of those.
_LEAST_VARIATION = 20  # In tolerances. A flatter column is a multiple of any other flat one.
_TIE = 1.01  # Of misfits that count as equal.
# These run quickly over every length of window, and a table seldom lacks them all.
_ANCHORS = [
    Statistic(name)
    for name in [
        "mean",
        "std",
        "variance",
        "sample_std",
        "sample_variance",
        "min",
        "max",
        "range",
        "rms",
        "energy",
        "mean_square",
        "mean_abs",
    ]
]

_Block = tuple[np.ndarray, Callable[[int], Feature]]  # Values as [candidates, rows], and names.


@dataclass(frozen=True)
class Log:
    samples: np.ndarray  # [axes, time], in the units in which they were saved.
    axes: Sequence[str]
    rate_hz: float

    @cached_property
    def names(self) -> list[str]:
        return [*self.axes, *(m for m, parts in MAGNITUDES.items() if {*parts} <= {*self.axes})]

    @cached_property
    def signals(self) -> np.ndarray:
        return statistics.signals_of(self.samples[None], self.axes, self.names)[0]


@dataclass(frozen=True)
class Alignment:
    window: int
    starts: np.ndarray  # Of the window behind each of the table's first rows.

    @property
    def hop(self) -> int:
        """The usual one. A table may skip windows, or start afresh at each label."""
        steps = np.abs(np.diff(self.starts))
        return int(Counter(steps[steps > 0]).most_common(1)[0][0]) if steps.any() else self.window

    def cut(self, rows: np.ndarray) -> np.ndarray:
        """From [signals, time] to [windows, signals, time]."""
        return sliding_window_view(rows, self.window, axis=1)[:, self.starts].swapaxes(0, 1)


@dataclass(frozen=True)
class Explanation:
    alignment: Alignment
    fits: list[list[Feature]]  # For each column, the features that fit it equally well.

    @property
    def explained(self) -> int:
        return sum(map(bool, self.fits))


class Search:
    def __init__(self, log: Log, table: FeatureTable) -> None:
        self._log, self._row_count = log, len(table.values)
        self._values = values = table.values[:_MOST_ROWS]
        sizes = np.abs(values)
        self._tolerances = table.rounding + _OF_VALUE * sizes + _OF_COLUMN * sizes.max(axis=0)

    def best(self, declared_window: int | None) -> Explanation | None:
        tried = []
        for alignment in self.alignments(declared_window):
            tried.append(self._explain(alignment, self._plain_blocks(alignment, [1])))
            if tried[-1].explained == self._values.shape[1]:
                return tried[-1]
        # The other candidates are many, so each kind is tried only where the last ones did best.
        for stage, blocks_of in enumerate(self._rarer_blocks()):
            most = max((found.explained for found in tried), default=0)
            if stage >= _STAGES_WITHOUT_A_FIT and not most:
                break
            leaders = [found for found in tried if found.explained == most]
            tried = []
            for found in leaders[:_MOST_WINDOWS_PURSUED]:
                tried.append(self._explain(found.alignment, blocks_of(found.alignment), found.fits))
                if all(tried[-1].fits):
                    return tried[-1]
        best = max(tried, key=lambda found: found.explained, default=None)
        return best if best and best.explained else None

    def matches(self, computed: np.ndarray) -> np.ndarray:
        """For each column, whether `computed` is the table's, as far as its rows go."""
        rows = len(computed)
        return np.mean(((computed - self._values[:rows]) / self._tolerances[:rows]) ** 2, 0) <= 1

    def alignments(self, declared_window: int | None) -> Iterator[Alignment]:
        """The first row is taken to be the log's first window."""
        length = self._log.signals.shape[1]
        lengths = range(statistics.FEWEST_SAMPLES, min(length, LONGEST_WINDOW) + 1)
        anchors = {window: self._anchors(window) for window in lengths}
        ranked = sorted(
            lengths, key=lambda w: (-len({*anchors[w].values()}), w not in _USUAL_WINDOWS)
        )
        likely = [window for window in ranked[:_MOST_WINDOWS_TRIED] if anchors[window]]
        declared = [window for window in lengths if window == declared_window]
        enough = min(self._row_count, _ROWS_AGAINST_CHANCE)
        for window in dict.fromkeys(w for w in (*declared, *likely) if anchors[w]):
            if len(starts := self._voted_starts(window, anchors[window])) >= enough:
                yield Alignment(window, starts)
        for window in dict.fromkeys((*declared, *_USUAL_WINDOWS)):
            for hop in self._hops_that_fill_the_table(window)[:1]:
                yield Alignment(window, hop * np.arange(len(self._values)))

    def _anchors(self, window: int) -> dict[tuple[Statistic, int], int]:
        """The columns whose first value is a plain statistic of a signal's first window."""
        x = self._log.signals[:, :window]
        firsts = np.array([statistics.OF_SAMPLES[s](x, window) for s in _ANCHORS])
        found = np.argwhere(np.abs(firsts - self._values[0]) <= self._tolerances[0])
        return {(_ANCHORS[s], int(signal)): int(column) for s, signal, column in found}

    def _hops_that_fill_the_table(self, window: int) -> list[int]:
        """The roundest comes first. Some training code leaves out the last window."""
        last, rows = self._log.signals.shape[1] - window, self._row_count
        hops = range(last // (rows + 1) + 1, last // (rows - 1) + 1)
        return sorted(hops, key=lambda hop: (window % hop > 0, hop % 5 > 0, -hop))

    def _voted_starts(self, window: int, anchors: dict[tuple[Statistic, int], int]) -> np.ndarray:
        """Each anchor votes for the starts at which it has a row's value."""
        everywhere = sliding_window_view(self._log.signals, window, axis=1)[:, :_MOST_STARTS]
        rows, length = np.arange(len(self._values)), everywhere.shape[1]
        votes = np.zeros((len(rows), length))
        for (statistic, signal), column in anchors.items():
            series = statistics.OF_SAMPLES[statistic](everywhere[signal], window).T
            votes += np.abs(series - self._values[:, [column]]) <= self._tolerances[:, [column]]
        most = votes.max(axis=1)
        found = rows[np.logical_and.accumulate(most > votes[0, 0] / 2)]
        # A minimum votes for many starts, so an even hop is taken wherever one does as well.
        for hop in *self._hops_that_fill_the_table(window), *range(1, length):
            if hop * found[-1] >= length:
                continue
            if np.mean(most[found] - votes[found, hop * found]) < votes[0, 0] / 10:
                return hop * found
        return votes.argmax(axis=1)[found]

    def _rarer_blocks(self) -> Iterator[Callable[[Alignment], Iterator[_Block]]]:
        yield partial(self._band_blocks, slices=1)
        yield partial(self._plain_blocks, slice_counts=range(2, _MOST_SLICES + 1))
        for slices in range(2, _MOST_BAND_SLICES + 1):
            yield partial(self._band_blocks, slices=slices)

    def _plain_blocks(self, alignment: Alignment, slice_counts: Sequence[int]) -> Iterator[_Block]:
        log = self._log
        kinds: list[tuple[Statistic, tuple[str, ...]]]
        kinds = [(s, (name,)) for s in statistics.OF_SAMPLES for name in log.names]
        kinds += [(Statistic.CORRELATION, pair) for pair in combinations(log.names, 2)]
        for slices in slice_counts:
            if alignment.window // slices >= statistics.FEWEST_SAMPLES:
                features = [
                    Feature(*kind, slices, part) for kind in kinds for part in range(slices)
                ]
                values = statistics.compute(
                    features, alignment.cut(log.samples), log.axes, log.rate_hz
                )
                yield values.T, features.__getitem__

    def _band_blocks(self, alignment: Alignment, slices: int) -> Iterator[_Block]:
        log, length = self._log, alignment.window // slices
        if not statistics.FEWEST_SAMPLES <= length < 2 * _MOST_BINS:
            return
        windows = statistics.sliced(alignment.cut(log.signals), slices)
        low, high = np.triu_indices(length // 2 + 2, 1)
        edges = [_edge(index, log.rate_hz / length) for index in range(length // 2 + 2)]
        spectral = [statistic for statistic in Statistic if statistic.takes_band]
        for statistic, taper, remove_mean in product(spectral, Taper, (False, True)):
            kind = Feature(statistic, (), slices, 0, None, taper, remove_mean)
            bins = statistics.spectrum(windows, kind, log.rate_hz)
            # Summed from the top, so that gravity's huge first bin swamps no other band.
            above = np.cumsum(np.pad(bins, [(0, 0)] * 3 + [(0, 1)])[..., ::-1], axis=-1)[..., ::-1]
            for (signal, name), part in product(enumerate(log.names), range(slices)):
                sums, like = above[:, signal, part].T, replace(kind, signals=(name,), slice=part)

                def named(index: int, like: Feature = like) -> Feature:
                    return replace(like, band=(edges[low[index]], edges[high[index]]))

                yield sums[low] - sums[high], named

    def _explain(
        self, alignment: Alignment, blocks: Iterator[_Block], known: Sequence[list[Feature]] = ()
    ) -> Explanation:
        """A candidate fits as it is or, failing any that does, as a multiple."""
        fits = [*known] or [[] for _ in self._values.T]
        columns = [column for column, features in enumerate(fits) if not features]
        rows = len(alignment.starts)
        values, weights = (
            self._values[:rows, columns],
            self._tolerances[:rows, columns] ** -2 / rows,
        )
        own = np.sum(values**2 * weights, axis=0)
        varies = (rows >= _ROWS_AGAINST_CHANCE) & (
            np.var(values, axis=0) * weights.sum(axis=0) > _LEAST_VARIATION**2
        )
        found: list[list[tuple[bool, float, Feature]]] = [[] for _ in columns]
        for candidates, named in blocks:
            shared, theirs = candidates @ (values * weights), np.square(candidates) @ weights
            scales = shared / np.maximum(theirs, np.finfo(float).tiny)
            as_is, scaled = own - 2 * shared + theirs, own - scales * shared
            for index, at in np.argwhere((as_is <= 1) | (varies & (scaled <= 1))):
                feature, is_scaled = named(index), as_is[index, at] > 1
                if is_scaled:
                    feature = replace(feature, scale=float(f"{scales[index, at]:.5g}"))
                found[at].append((is_scaled, (scaled if is_scaled else as_is)[index, at], feature))
        for column, options in zip(columns, found, strict=True):
            if options:
                is_scaled, least = min(option[:2] for option in options)
                limit = max(least, 0) * _TIE + _OF_VALUE
                fits[column] = [f for s, misfit, f in options if s == is_scaled and misfit <= limit]
        return Explanation(alignment, fits)


def _edge(index: int, spacing_hz: float) -> float:
    """The roundest frequency above the bin before `index`, and not above that bin itself."""
    frequency = index * spacing_hz + 1e-9
    steps = (1, 0.5, 0.1, 0.01, 0.001)
    roundings = (round(frequency // step * step, 3) for step in steps)
    return next((edge for edge in roundings if edge > frequency - spacing_hz), frequency)
