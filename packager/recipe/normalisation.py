"""The normalisation that training applied outside the graph."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from packager.base.errors import InputError
from packager.card.files import check_card
from packager.card.schema import NormCard
from packager.frontends.base import Geometry
from packager.recordings.arrays import NUMPY_DAMAGE

MAX_NPZ_BYTES = 16 << 20
_LARGEST_FACTOR = 1e20
_ROUNDING = 0.01  # What copying numbers into a card by hand may change.
_ADVICE = "Save it with numpy.savez(path, mean=mean, std=std)."


@dataclass(frozen=True)
class Normalisation:
    """`x * scale + offset`. Both are [features], or [window, features] if time steps differ."""

    scale: np.ndarray
    offset: np.ndarray
    is_statistics: bool = False  # It comes from a mean and std.

    @property
    def varies_in_time(self) -> bool:
        return self.scale.ndim == 2

    @property
    def is_identity(self) -> bool:
        return bool(np.all(self.scale == 1) and not self.offset.any())

    def is_close_to(self, other: "Normalisation") -> bool:
        same_scale = np.allclose(self.scale, other.scale, rtol=_ROUNDING, atol=0)
        return same_scale and np.allclose(self.offset, other.offset, rtol=_ROUNDING, atol=_ROUNDING)

    def apply(self, columns: np.ndarray) -> np.ndarray:
        return columns * self.scale + self.offset


def identity(geometry: Geometry) -> Normalisation:
    return Normalisation(np.ones(geometry.features), np.zeros(geometry.features))


def from_file(path: Path, geometry: Geometry) -> Normalisation:
    return from_numbers(read_npz(path), geometry, str(path))


def from_numbers(norm: NormCard, geometry: Geometry, origin: str) -> Normalisation:
    mean, std, scale, offset = (
        _per_feature(getattr(norm, key) or (neutral,), geometry, f"{key} in {origin}")
        for key, neutral in (("mean", 0.0), ("std", 1.0), ("scale", 1.0), ("offset", 0.0))
    )
    if not np.all(std > 0):
        raise InputError(
            f"std in {origin} holds {std.min():g}, and must be above 0",
            "Add a small number such as 1e-6 to it, as in training.",
        )
    with np.errstate(all="ignore"):
        scale, offset = np.broadcast_arrays(scale / std, offset - mean / std)
    if not max(np.abs(scale).max(), np.abs(offset).max()) < _LARGEST_FACTOR:
        raise InputError(f"the normalisation in {origin} overflows a float", "Check its numbers.")
    return Normalisation(scale, offset, is_statistics=bool(norm.mean or norm.std))


def _per_feature(numbers: tuple[float, ...], geometry: Geometry, what: str) -> np.ndarray:
    values, window, features = np.array(numbers), geometry.window, geometry.features
    if values.size in (1, features):
        return np.broadcast_to(values, features)
    if values.size == window * features:
        if geometry.time_first:
            return values.reshape(window, features)
        return values.reshape(features, window).T
    raise InputError(
        f"{what} has {values.size} values, but the model has {features} channels",
        f"Give 1, {features}, or one for each of the input's {window * features} values. "
        "Check that the file belongs to this model.",
    )


def read_npz(path: Path) -> NormCard:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_NPZ_BYTES:
                raise ValueError(f"it is over the limit of {MAX_NPZ_BYTES:,} bytes")
        with np.load(path) as arrays:
            names = {name.lower(): name for name in arrays.files}
            keys = ("mean", "std") if "mean" in names else ("scale", "offset")
            if not names.keys() >= {*keys}:
                raise ValueError(f"it holds {', '.join(arrays.files) or 'nothing'}")
            numbers = {key: arrays[names[key]].astype(float).ravel() for key in keys}
    except NUMPY_DAMAGE as error:
        raise InputError(f"{path} is not an .npz with mean and std: {error}", _ADVICE) from error
    norm = check_card({"norm": {key: v.tolist() for key, v in numbers.items()}}, str(path)).norm
    assert isinstance(norm, NormCard)
    return norm
