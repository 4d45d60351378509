"""Looks for the `mic` section that turns a clip into a given array of features."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np

from helia_aot.arithmetic import ceil_div
from packager.base.errors import InputError
from packager.card.front_end_sections import MicCard
from packager.engine.feed import MIC
from packager.frontends.framed import split_frames
from packager.frontends.mic import PRESETS, settle, spectrum_of
from packager.frontends.spectrum import Spectrum

MATCH = 0.002  # RMS error, as a share of the features' own spread.
MOST_COLUMNS = 32  # Compared while searching, unless the whole clip's loudness matters.
TIE = 1e-4  # Errors under this are float32's own, and favour neither of two sections.
STARTS_REFINED = 3  # For each preset, this many of the best framings are searched from.
LEAST_PROGRESS = 0.01  # A change must cut the misfit by this share, or the search ends.
SCALE_WEIGHT, WORST_SCALE_ERROR = 0.05, 2  # Of a wrong scale or offset, in the misfit.

_LENGTHS = (256, 320, 400, 480, 512, 640, 800, 1024, 2048, 255, 200, 500, 1000)
_STEPS = (64, 80, 100, 128, 160, 200, 240, 256, 320, 400, 480, 512, 640, 1024)
_LOGS = (
    {"log": "ln", "log_offset": 1e-6},
    {"log": "ln", "log_offset": 1e-9},
    {"log": "ln", "log_offset": 1e-3},
    {"log": "ln", "log_offset": 1e-2},
    {"log": "ln", "log_offset": 1},
    {"log": "log10", "log_offset": 1e-6},
    {"log": "db", "log_offset": 0, "top_db": 80},
    {"log": "db", "log_offset": 0, "top_db": 80, "ref": "max"},
    {"log": "db", "log_offset": 0, "top_db": 0},
    {"log": "db", "log_offset": 0, "top_db": 0, "ref": "max"},
    {"log": "none"},
)
_LOG_KEYS = ("log", "log_offset", "top_db", "ref")
_ALWAYS_SHOWN = ("preset", "frame_step", "mel_bands")
_RANGES = [*product((0, 20, 40, 60, 80, 125, 300), (3800, 4000, 7500, 7600, 8000))]
_OTHERS = {
    "spectrum": ("magnitude", "power"),
    "window": ("hann", "hamming"),
    "periodic": (True, False),
    "mel_scale": ("htk", "slaney"),
    "mel_norm": ("slaney", "none"),
    "fft_length": (512, 1024, 2048),
    "preemphasis": (0, 0.95, 0.97),
    "gain": (1, 32768),
}

Section = dict[str, object]


@dataclass(frozen=True)
class Sample:
    """The start of a recording, and the user's features for it."""

    frames: np.ndarray
    features: np.ndarray

    def padded(self, frames: int, preemphasis: float) -> np.ndarray:
        """Adds a tail that pre-emphasis turns into zeros, since training pads after that step."""
        fading = preemphasis ** np.arange(1.0, frames + 1)[:, None]
        return np.concatenate([self.frames, fading * self.frames[-1]])

    def layouts(self, width: int) -> list[np.ndarray]:
        """Each way of reading the features as [time, width]."""
        values = self.features
        if values.ndim == 1 and values.size % width == 0:
            return [values.reshape(-1, width), values.reshape(width, -1).T]
        return [way for way in (values, values.T) if way.shape[1:] == (width,)]

    @staticmethod
    def error(ours: np.ndarray, theirs: np.ndarray) -> float:
        spread = max(theirs.std(), 1e-3 * np.abs(theirs).max(), 1e-30)
        return float(np.sqrt(np.mean((ours - theirs) ** 2)) / spread)


def search_presets(sample: Sample, known: Mapping[str, object]) -> tuple[Section, float]:
    """The best section and its error. It changes one setting at a time in the likeliest few."""
    starts = sorted(
        ((_misfit(card, sample, theirs), card, theirs) for card, theirs in _starts(sample, known)),
        key=lambda start: start[0],
    )
    best: tuple[Section, float] = {}, np.inf
    tried: Counter[object] = Counter()
    for _, card, theirs in starts:
        tried[card["preset"]] += 1
        if tried[card["preset"]] > STARTS_REFINED:
            continue
        card = _with_defaults(_refined(card, sample, theirs, known), sample, theirs)
        if (error := _misfit(card, sample, theirs, exact=True)) < best[1]:
            best = _shortest(card), error
        if error <= MATCH:
            break
    return best


def undecided(card: Section, sample: Sample) -> list[str]:
    """Other settings that would match this clip just as well, and yet differ on other sound."""
    # From silence to full scale, so that every floor and limit shows.
    noise = np.random.default_rng(0).uniform(-1, 1, (4, MIC.rate_hz // 4))
    probe = Sample((noise * [[0], [1e-4], [1], [1e-2]]).reshape(-1, 1), sample.features)
    on_clip, on_probe = _features(card, sample), _features(card, probe)

    def is_alike(other: Section, sound: Sample, ours: np.ndarray) -> bool:
        theirs = _features(other, sound)
        return theirs.shape == ours.shape and Sample.error(theirs, ours) <= MATCH

    settled, found = dict(settle(MicCard.model_validate(card))), []
    for other in _neighbours({"mel_bands": settled["mel_bands"]} | card, {}):
        with suppress(InputError, ValueError):  # The settings do not go together.
            if not is_alike(other, probe, on_probe) and is_alike(other, sample, on_clip):
                changes = (f"{k}: {v}" for k, v in other.items() if v != settled[k])
                found.append(", ".join(changes))
    return [*filter(None, dict.fromkeys(found))]


def _features(card: Section, sample: Sample) -> np.ndarray:
    spectrum, frames = _framed(card, sample)
    return spectrum.finish(spectrum.columns(frames))


def _framed(card: Section, sample: Sample) -> tuple[Spectrum, np.ndarray]:
    framing, spectrum = spectrum_of(settle(MicCard.model_validate(card)))
    return spectrum, split_frames(sample.padded(framing.length, spectrum.preemphasis), framing)


def _with_defaults(card: Section, sample: Sample, theirs: np.ndarray) -> Section:
    """Goes back to the library's default for each setting that the clip does not call for."""
    if (error := _misfit(card, sample, theirs, exact=True)) > MATCH:
        return card
    for key in [key for key in card if key not in _ALWAYS_SHOWN]:
        plainer = {other: value for other, value in card.items() if other != key}
        if _misfit(plainer, sample, theirs, exact=True) <= min(max(2 * error, TIE), MATCH):
            card = plainer
    return card


def _starts(sample: Sample, known: Mapping[str, object]) -> Iterator[tuple[Section, np.ndarray]]:
    """Each preset, with each framing that gives as many columns as there are."""
    if sample.features.ndim != 2:
        return
    lengths = dict.fromkeys([known.get("frame_length"), known.get("fft_length"), *_LENGTHS])
    steps = dict.fromkeys([known.get("frame_step"), *_STEPS])
    for theirs, length, step in product((sample.features, sample.features.T), lengths, steps):
        if not isinstance(length, int) or not isinstance(step, int):
            continue
        count, width = theirs.shape
        for preset, center in [*((name, False) for name in PRESETS), ("librosa", True)]:
            made = (len(sample.frames) - (0 if center else length)) // step + 1
            if count not in (made, ceil_div(len(sample.frames), step)):  # The end may be padded.
                continue
            key = "fft_length" if preset == "librosa" else "frame_length"
            card: Section = {"preset": preset, key: length, "frame_step": step, "center": center}
            if width % 8 == 1:  # As the bins of a whole FFT are, and mel bands seldom are.
                yield {**card, "mel_bands": 0, "spectrum": "magnitude", "log": "none"}, theirs
            else:
                yield {**card, "mel_bands": width}, theirs
                for bands in (bands for bands in (40, 128) if bands >= width):
                    yield {**card, "mel_bands": bands, "mfcc": width}, theirs


def _refined(
    card: Section, sample: Sample, theirs: np.ndarray, known: Mapping[str, object]
) -> Section:
    misfit = _misfit(card, sample, theirs)
    while True:
        tried = [(_misfit(other, sample, theirs), other) for other in _neighbours(card, known)]
        least, nearest = min(tried, key=lambda attempt: attempt[0])
        if not least < (1 - LEAST_PROGRESS) * misfit:
            return card
        misfit, card = least, nearest


def _neighbours(card: Section, known: Mapping[str, object]) -> Iterator[Section]:
    linear = {key: value for key, value in card.items() if key not in _LOG_KEYS}
    yield from ({**linear, **log} for log in _LOGS)
    yield from ({**card, key: value} for key, values in _OTHERS.items() for value in values)
    yield from ({**card, "frame_length": length} for length in _LENGTHS)
    yield from (
        {**card, key: known[key]}
        for key in known.keys() - {"preset", "layout", "mfcc"}
        if key != "mel_bands" or "mfcc" in card
    )
    if card["mel_bands"]:
        yield from ({**card, "low_hz": low, "high_hz": high} for low, high in _RANGES)
    if "mfcc" in card:
        yield from ({**card, "mel_bands": bands} for bands in (20, 26, 32, 40, 64, 80, 128))
        yield from ({**card, "dct": form} for form in ("ortho", "htk"))


def _misfit(card: Section, sample: Sample, theirs: np.ndarray, exact: bool = False) -> float:
    """Unless `exact`, a wrong scale or offset counts for little, since one setting mends it."""
    try:
        spectrum, frames = _framed(card, sample)
    except (InputError, ValueError):
        return np.inf
    count = len(theirs) if exact or spectrum.loudness else min(len(theirs), MOST_COLUMNS)
    first = 0 if count == len(theirs) else _liveliest(theirs, count)
    frames, theirs = frames[first : first + count], theirs[first : first + count]
    if (len(frames), spectrum.features) != theirs.shape:
        return np.inf
    ours = spectrum.finish(spectrum.columns(frames))
    error = sample.error(ours, theirs)
    of_scale = SCALE_WEIGHT * min(error, WORST_SCALE_ERROR)
    return error if exact else sample.error(_standard(ours), _standard(theirs)) + of_scale


def _liveliest(features: np.ndarray, count: int) -> int:
    """The start of `count` columns round the loudest moment of the clip."""
    return int(np.clip(features.max(axis=1).argmax() - count // 2, 0, len(features) - count))


def _standard(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(axis=0)
    return values / max(values.std(), 1e-30)


def _shortest(card: Section) -> Section:
    """Without the keys that only repeat the preset."""
    defaults = PRESETS[str(card["preset"])]
    return {k: v for k, v in card.items() if k in _ALWAYS_SHOWN or v != getattr(defaults, k, None)}
