"""The `features` section of a model card: statistics of a window, in the model's order."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from itertools import combinations, product
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from packager.card.section import AnyCase, Section, Words, if_text
from packager.engine.feed import ACCEL_AXES, GYRO_AXES, IMU_AXES

MAGNITUDES = {"accel": ACCEL_AXES, "gyro": GYRO_AXES}
SIGNALS = (*IMU_AXES, *MAGNITUDES)
MOST_SLICES = 64
MOST_FEATURES = 4096

Band = tuple[float, float]  # In Hz. It includes its lower edge, and not its upper one.


class Statistic(StrEnum):
    """Plain names follow NumPy and SciPy, and `sample_` ones follow pandas."""

    MEAN = auto()
    STD = auto()
    VARIANCE = auto()
    MIN = auto()
    MAX = auto()
    RANGE = auto()
    RMS = auto()
    ENERGY = auto()
    MEAN_SQUARE = auto()
    MEAN_ABS = auto()
    MEDIAN = auto()
    SKEWNESS = auto()
    KURTOSIS = auto()
    PEARSON_KURTOSIS = auto()
    SAMPLE_STD = auto()
    SAMPLE_VARIANCE = auto()
    SAMPLE_SKEWNESS = auto()
    SAMPLE_KURTOSIS = auto()
    ZERO_CROSSINGS = auto()
    SIGN_CHANGES = auto()
    SIGNBIT_CHANGES = auto()
    MEAN_CROSSINGS = auto()
    CORRELATION = auto()
    BAND_POWER = auto()
    BAND_MAGNITUDE = auto()
    BAND_DENSITY = auto()

    @property
    def takes_band(self) -> bool:
        return self.startswith("band_")


class Taper(StrEnum):
    NONE = auto()
    HANN = auto()
    HAMMING = auto()
    PERIODIC_HANN = auto()
    PERIODIC_HAMMING = auto()


# Each names the loops of the training code, from the outermost.
ORDERS = {
    "by-axis": ("axis", "statistic", "slice"),
    "by-statistic": ("statistic", "axis", "slice"),
    "by-axis-then-slice": ("axis", "slice", "statistic"),
    "by-statistic-then-slice": ("statistic", "slice", "axis"),
    "by-slice-then-axis": ("slice", "axis", "statistic"),
    "by-slice-then-statistic": ("slice", "statistic", "axis"),
}


@dataclass(frozen=True)
class Feature:
    """One value of the model's input."""

    statistic: Statistic
    signals: tuple[str, ...]  # Two for a correlation, and otherwise one.
    slices: int = 1
    slice: int = 0
    band: Band | None = None
    taper: Taper = Taper.NONE
    remove_mean: bool = False
    scale: float = 1.0

    def describe(self) -> str:
        band = f" from {self.band[0]:g} to {self.band[1]:g} Hz" if self.band else ""
        part = f" in slice {self.slice} of {self.slices}" if self.slices > 1 else ""
        return f"{self.statistic} of {' and '.join(self.signals)}{band}{part}"


_Hyphenated = if_text(lambda words: re.sub(r"[\s_]+", "-", words.lower()))
_Edges = if_text(lambda band: band.split("-"))
_ShortList = Field(min_length=1, max_length=len(Statistic))
_Hertz = Annotated[float, Field(ge=0)]


class FeatureGroup(Section):
    """Each of some statistics, for each of some axes and each slice of the window."""

    statistics: Annotated[tuple[Annotated[Statistic, AnyCase], ...], Words, _ShortList]
    axes: Annotated[tuple[Annotated[str, AnyCase], ...], Words, _ShortList]
    order: Annotated[str, _Hyphenated] | None = None
    slices: Annotated[int, Field(ge=1, le=MOST_SLICES)] = 1
    only_slices: Annotated[tuple[Annotated[int, Field(ge=0)], ...], Words] = ()
    bands: tuple[Annotated[tuple[_Hertz, _Hertz], _Edges], ...] = ()
    taper: Annotated[Taper, AnyCase] = Taper.NONE
    remove_mean: bool = False
    scale: float = 1.0

    def features(self) -> Iterator[Feature]:
        loops, order = self._loops, ORDERS[self.order or "by-axis"]
        for values in product(*(loops[name] for name in order)):
            turn = dict(zip(order, values, strict=True))
            statistic, band = turn["statistic"]
            feature = Feature(statistic, turn["axis"], self.slices, turn["slice"], scale=self.scale)
            if band:
                feature = replace(
                    feature, band=band, taper=self.taper, remove_mean=self.remove_mean
                )
            yield feature

    @property
    def count(self) -> int:
        return math.prod(map(len, self._loops.values()))

    @property
    def _loops(self) -> dict[str, list]:
        width = 2 if Statistic.CORRELATION in self.statistics else 1
        return {
            "axis": [*combinations(self.axes, width)],
            "statistic": [
                (statistic, band)
                for statistic in self.statistics
                for band in (self.bands if statistic.takes_band else [None])
            ],
            "slice": [*(self.only_slices or range(self.slices))],
        }

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        has_bands = any(statistic.takes_band for statistic in self.statistics)
        spectral_keys = self.model_fields_set & {"bands", "taper", "remove_mean"}
        long_loops = sum(len(values) > 1 for values in self._loops.values())
        rules = {
            f"the axes are {', '.join(SIGNALS)}": set(self.axes) <= set(SIGNALS),
            "correlation needs a group of its own, with two axes or more": (
                Statistic.CORRELATION not in self.statistics
                or len(self.statistics) == 1 < len(self.axes)
            ),
            "a band_ statistic needs `bands`, such as [0.5-3, 3-8]": self.bands or not has_bands,
            "`bands`, `taper` and `remove_mean` need a band_ statistic": (
                has_bands or not spectral_keys
            ),
            "a band runs from its lower edge to its upper": all(a < b for a, b in self.bands),
            "`only_slices` count from 0": all(index < self.slices for index in self.only_slices),
            f"give its `order`, one of {', '.join(ORDERS)}": (
                self.order in ORDERS or (not self.order and long_loops < 2)
            ),
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise ValueError("; ".join(broken))
        return self


def _as_groups(value: object) -> object:
    return [value] if isinstance(value, dict) else value


def _few_enough(groups: tuple[FeatureGroup, ...]) -> tuple[FeatureGroup, ...]:
    if (count := sum(group.count for group in groups)) > MOST_FEATURES:
        raise ValueError(f"they are {count:,} values, and the limit is {MOST_FEATURES:,}")
    return groups


FeatureGroups = Annotated[
    tuple[FeatureGroup, ...],
    BeforeValidator(_as_groups),
    Field(min_length=1),
    AfterValidator(_few_enough),
]
