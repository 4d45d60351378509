"""The front end that computes a `Spectrum`, as a graph."""

from functools import cached_property

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.custom_options import Part, SpectrumOptions
from helia_aot.air.enums import SPECTRUM, DType, OpType
from helia_aot.air.graph import Graph, Model, Tensor
from helia_aot.air.options import (
    BatchMatmulOptions,
    FullyConnectedOptions,
    GatherOptions,
    ReduceOptions,
)
from helia_aot.aot.operators.signal.fft_plan import kernels_fft_length
from packager.base.rendering import render
from packager.engine.contract import Sensor
from packager.frontends.base import Geometry
from packager.frontends.compiled import CompiledFrontEnd
from packager.frontends.framed import Framing, split_frames
from packager.frontends.spectrum import Spectrum

_ALONG_TIME = GatherOptions(axis=0)


class SpectralFrontEnd(CompiledFrontEnd):
    """If it revises its window, the bands wait in a ring. Two more entries then read the ring:
    `peak` once for each verdict, and `revise` for each column."""

    def __init__(
        self, sensor: Sensor, framing: Framing, geometry: Geometry, steps: Spectrum, summary: str
    ) -> None:
        super().__init__(sensor, framing, geometry)
        self.steps, self._summary = steps, summary
        self.revises_window = steps.needs_window
        self._fft_length = kernels_fft_length(steps.fft_length)
        self.padding_floats = 0 if steps.remove_mean else self._fft_length - len(steps.taper)

    @property
    def column_width(self) -> int:
        """Where the window's loudness comes before the DCT, a column is still the mel bands."""
        return self.steps.bands if self.revises_window else self.geometry.features

    def describe(self) -> str:
        return self._summary

    def columns(self, frames: np.ndarray) -> np.ndarray:
        return self.steps.columns(split_frames(frames, self.framing))

    def finish(self, window: np.ndarray) -> np.ndarray:
        return self.steps.finish(window)

    def rounding(self, frames: np.ndarray) -> np.ndarray:
        return self.steps.rounding(split_frames(frames, self.framing))

    def add_steps(self, steps: Builder, frames: Tensor) -> Tensor:
        recipe, bank, log = self.steps, self._bank, self.steps.log
        taper = np.pad(recipe.taper, (0, self.padding_floats)).astype(np.float32)
        if recipe.preemphasis:
            earlier, frames = steps.columns(frames, 0, taper.size), steps.columns(frames, 1)
            frames = steps.add(
                OpType.ADD, steps.add(OpType.MUL, earlier, -recipe.preemphasis), frames
            )
        if recipe.remove_mean:
            mean = steps.add(
                OpType.MEAN, frames, np.array([1], np.int32), options=ReduceOptions(True)
            )
            frames = steps.add(OpType.SUB, frames, mean)
        bins = recipe.bands if bank is None else bank.shape[1]
        options = SpectrumOptions(self._fft_length, Part(recipe.part), bins, taper.size)
        bands = steps.add(SPECTRUM, frames, taper, options=options)
        if bank is not None:
            bands = _times(steps, bands, bank, log.offset if log else 0)
        elif log and log.offset:
            bands = steps.add(OpType.ADD, bands, log.offset)
        if log:
            bands = steps.add(OpType.MAXIMUM, bands, log.floor) if log.floor > log.offset else bands
            bands = steps.add(OpType.LOG, bands)
        scale = log.scale if log else 1
        if recipe.dct is not None and not self.revises_window:
            return _times(steps, bands, scale * recipe.dct)
        return bands if scale == 1 else steps.add(OpType.MUL, bands, scale)

    def make_model(self, main: Graph) -> Model:
        if not self.revises_window:
            return super().make_model(main)
        ring = Tensor(
            "ring", DType.FLOAT32, (self.geometry.window, self.steps.bands), is_state=True
        )
        slot, steps = Tensor("slot", DType.INT32, (1,)), Builder()
        steps.store(steps.add(OpType.DYNAMIC_UPDATE_SLICE, ring, main.outputs[0], slot), ring)
        main.inputs, main.nodes = [slot], main.nodes + steps.nodes
        peak, steps = Tensor("peak", DType.FLOAT32, (1,), is_state=True), Builder()
        if self.steps.loudness:
            axes = np.array([0, 1], np.int32)
            steps.store(steps.add(OpType.REDUCE_MAX, ring, axes, options=ReduceOptions()), peak)
        entries = {"peak": Graph("peak", [], [], steps.nodes), "revise": self._revision(ring, peak)}
        return Model({"model": main} | entries)

    def files(self, prefix: str) -> dict[str, str]:
        files = super().files(prefix)
        if self.revises_window:
            values = {"prefix": prefix, "window": self.geometry.window, "reach": self._reach}
            files[f"{prefix}_revised.c"] = render(__package__, "revised.c.j2", **values)
        return files

    def _revision(self, ring: Tensor, peak: Tensor) -> Graph:
        """One column, from the slots of the `_reach` columns round it and its place among those."""
        recipe, steps = self.steps, Builder()
        slots, place = (
            Tensor("slots", DType.INT32, (self._reach,)),
            Tensor("place", DType.INT32, ()),
        )
        rows = steps.add(OpType.GATHER, ring, slots, options=_ALONG_TIME)
        if loudness := recipe.loudness:
            if loudness.relative:
                rows = steps.add(
                    OpType.MAXIMUM, steps.add(OpType.SUB, rows, peak), -loudness.range_db
                )
            else:
                rows = steps.add(
                    OpType.MAXIMUM, rows, steps.add(OpType.SUB, peak, loudness.range_db)
                )
        if recipe.deltas:
            mixes = recipe.deltas.matrices(self._reach).swapaxes(0, 1).astype(np.float32)
            mix = steps.add(
                OpType.GATHER, Tensor.constant("mixes", mixes), place, options=_ALONG_TIME
            )
            rows = steps.add(OpType.BATCH_MATMUL, mix, rows, options=BatchMatmulOptions())
        if recipe.dct is not None:
            rows = _times(steps, rows, recipe.dct)
        if recipe.deltas and recipe.deltas.as_channels:
            rows = steps.add(OpType.TRANSPOSE, rows, np.array([1, 0], np.int32))
        return Graph("revise", [slots, place], [rows], steps.nodes)

    @property
    def _reach(self) -> int:
        return min(self.steps.deltas.reach, self.geometry.window) if self.steps.deltas else 1

    @cached_property
    def _bank(self) -> np.ndarray | None:
        """What makes the bands from the first bins of the kernels' FFT, if they differ."""
        recipe, spacing = self.steps, self._fft_length // self.steps.fft_length
        if recipe.mel is None and spacing == 1:
            return None
        weights = np.eye(recipe.bands) if recipe.mel is None else recipe.mel
        bank = np.zeros((recipe.bands, weights.shape[1] * spacing), np.float32)
        bank[:, ::spacing] = weights
        return bank[:, : np.flatnonzero(bank.any(axis=0))[-1] + 1]


def _times(steps: Builder, rows: Tensor, matrix: np.ndarray, bias: float = 0) -> Tensor:
    # Rounding turns each libm's own idea of cos(pi / 2) into the same 0.
    constants = (matrix.round(13) + 0.0).astype(np.float32), np.full(len(matrix), bias, np.float32)
    return steps.add(OpType.FULLY_CONNECTED, rows, *constants, options=FullyConnectedOptions())
