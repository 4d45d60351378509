"""The front end that computes a `Spectrum`: its FFT's plan, its tables and its C."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from packager.base.rendering import render
from packager.engine.contract import Sensor
from packager.frontends.base import Geometry
from packager.frontends.framed import FLOAT_BYTES, FramedFrontEnd, Framing, split_frames
from packager.frontends.spectrum import Spectrum
from packager.native.checksum import Stored

LANES = 4
TEMPLATES = (
    "spectrum.c",
    "spectrum_tables.h",
    "spectrum_tables.c",
    "dsp.h",
    "dsp.c",
    "dsp_helium.S",
)

# A least-squares fit of ln(1 + f) from sqrt(1/2) to sqrt(2), within 3e-7. From f^7 down to f.
LOG_SERIES = np.array(
    [0.114493109, -0.187796128, 0.206739288, -0.24898081, 0.332989452, -0.500014476, 1.00000414]
)


@dataclass(frozen=True)
class FftPass:
    kernel: str
    radix: int
    stride: int
    target: int  # Which of the two buffers it writes.


@dataclass(frozen=True)
class Band:
    length: int
    first: list[int]


class SpectralFrontEnd(FramedFrontEnd):
    def __init__(
        self, sensor: Sensor, framing: Framing, geometry: Geometry, steps: Spectrum, summary: str
    ) -> None:
        super().__init__(sensor, framing, geometry)
        self.steps, self._summary = steps, summary
        self._fft_length = kernels_fft_length(steps.fft_length)
        self._bank = _bank_over(self._fft_length, steps)
        self.revises_window = steps.loudness is not None
        self.padding_floats = self._fft_length - len(steps.taper)
        written = steps.bands if self._bank is not None else steps.fft_length // 2 + 1
        self.spare_floats = _in_fours(written) - steps.features
        self._size = self._fft_length // 2
        self._passes = _later_passes(self._size)

    @cached_property
    def weights_bytes(self) -> int:  # type: ignore[override]
        tables, band_tables = self._tables
        floats = sum(table.size for table in tables.values()) + 2 * (self._fft_length + 8)
        floats += sum(len(bands) * (1 + LANES) for bands in band_tables.values())
        floats += self.revises_window * self.geometry.window * _in_fours(self.steps.bands)
        return self.buffer_bytes + floats * FLOAT_BYTES

    def describe(self) -> str:
        return self._summary

    def columns(self, frames: np.ndarray) -> np.ndarray:
        return self.steps.columns(split_frames(frames, self.framing))

    def finish(self, window: np.ndarray) -> np.ndarray:
        return self.steps.finish(window)

    def rounding(self, frames: np.ndarray) -> np.ndarray:
        return self.steps.rounding(split_frames(frames, self.framing))

    def constants(self, prefix: str) -> list[Stored]:
        tables, band_tables = self._tables
        arrays = {name: table.astype(np.float32) for name, table in tables.items()}
        for name, bands in band_tables.items():
            arrays[name] = np.array([[band.length, *band.first] for band in bands], np.int32)
        header = f"{prefix}_spectrum_tables.h"
        return [Stored(header, f"{prefix}_spectrum_{name}", [a]) for name, a in arrays.items()]

    def feature_files(self, prefix: str) -> dict[str, str]:
        steps, bank = self.steps, self._bank
        tables, band_tables = self._tables
        used = steps.bands if bank is None else np.flatnonzero(bank.any(axis=0))[-1] + 1
        log_scale = steps.log.scale if steps.log else 1
        values = {
            "prefix": prefix,
            "tables": tables,
            "band_tables": band_tables,
            "size": self._size,
            "frame_length": len(steps.taper),
            "remove_mean": steps.remove_mean,
            "preemphasis": steps.preemphasis,
            "passes": self._passes,
            "points_buffer": self._passes[-1].target,
            "part": steps.part,
            "bins_used": _in_fours(used),
            "has_mel": bank is not None,
            "bands": _in_fours(steps.bands),
            "log": steps.log,
            "log_series": (LOG_SERIES * log_scale).tolist(),
            "per_octave": np.log(2) * log_scale,
            "loudness": steps.loudness,
            "window": self.geometry.window,
            "coefficients": 0 if steps.dct is None else _in_fours(steps.features),
        }
        return {
            f"{prefix}_{name}": render(__package__, f"{name}.j2", **values) for name in TEMPLATES
        }

    @cached_property
    def _tables(self) -> tuple[dict[str, np.ndarray], dict[str, list[Band]]]:
        """In the layouts that `dsp.h` describes."""
        size, powers = self._size, np.arange(1, 4)[:, None]
        split = _roots(np.arange(1, size // 2 + 1), 2 * size).reshape(-1, LANES, 2)
        tables = {
            "taper": np.pad(self.steps.taper / 2, (0, self.padding_floats)),
            "twiddles1": _roots(np.arange(size // 4).reshape(-1, 1, 2) * powers, size),
            "split": split.transpose(0, 2, 1),
        }
        for fft_pass in self._passes:
            if fft_pass.kernel == "radix4":
                groups = np.arange(0, size // 4, fft_pass.stride).repeat(2).reshape(-1, 1, 2)
                tables[f"twiddles{fft_pass.stride}"] = _roots(groups * powers, size)
            elif fft_pass.kernel == "any":
                tables["roots"] = _roots(np.arange(size).repeat(2), size)
        band_tables = {}
        for name, matrix in ("mel", self._bank), ("dct", self.steps.dct):
            if matrix is not None:
                band_tables[f"{name}_bands"], tables[name] = _banded(matrix)
        # Rounding turns each libm's own idea of cos(pi / 2) into the same 0.
        return {name: table.ravel().round(13) + 0.0 for name, table in tables.items()}, band_tables


def kernels_fft_length(fft_length: int) -> int:
    """The kernels fill whole vectors. A multiple of the length has its bins, and more between."""
    return math.lcm(fft_length, 4 * LANES)


def _bank_over(fft_length: int, steps: Spectrum) -> np.ndarray | None:
    """What makes the bands from the bins of an FFT of this length, unless they are the same."""
    if fft_length == steps.fft_length:
        return steps.mel
    bank = np.zeros((steps.bands, fft_length // 2 + 1))
    bank[:, :: fft_length // steps.fft_length] = (
        np.eye(steps.bands) if steps.mel is None else steps.mel
    )
    return bank


def _later_passes(size: int) -> list[FftPass]:
    """Fours first and a two last, where their kernels fit. Odd factors go between them."""
    passes: list[FftPass] = []
    stride = 4
    while (left := size // stride) > 1:
        radix = next((r for r in (4, *range(3, left + 1, 2)) if left % r == 0), 2)
        if radix == left and radix in (2, 4):
            kernel = f"last{radix}"
        else:
            kernel = "radix4" if radix == 4 else "any"
        passes.append(FftPass(kernel, radix, stride, target=(len(passes) + 1) % 2))
        stride *= radix
    return passes


def _roots(turns: np.ndarray, size: int) -> np.ndarray:
    angles = -2 * np.pi * turns / size
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def _banded(matrix: np.ndarray) -> tuple[list[Band], np.ndarray]:
    """Cuts the zeros off the ends of the rows, and interleaves them four at a time."""
    columns = matrix.shape[1]
    padded = np.pad(matrix, ((0, -len(matrix) % LANES), (0, 0)))
    bands, weights = [], []
    for rows in padded.reshape(-1, LANES, columns):
        spans = [np.flatnonzero(row) if row.any() else np.zeros(1, int) for row in rows]
        length = int(max(span[-1] - span[0] + 1 for span in spans))
        first = [min(int(span[0]), columns - length) for span in spans]
        bands.append(Band(length, first))
        weights.append(np.take_along_axis(rows.T, np.arange(length)[:, None] + first, axis=0))
    return bands, np.concatenate(weights)


def _in_fours(count: int) -> int:
    return count + -count % LANES
