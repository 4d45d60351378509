"""The C around a compiled model: its window, its input and scores, and the four functions."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.compiler import CompiledModule
from packager.base.rendering import render
from packager.engine.contract import Row, entry_prefix_of
from packager.frontends.base import FrontEndCode
from packager.native.checksum import Stored, checksum, constants_of
from packager.outputs.aim.self_test import NOISE_IN_C, known_answer
from packager.outputs.npu.module import NpuModule
from packager.recipe.recipe import Recipe

_LARGEST_FLOAT_INPUT = 1e30

_RING_ALIGNMENT = 16  # Bytes. The ring is copied in whole vectors.


class Holding(StrEnum):
    """Where columns wait for the model's next run. Each has a template, window_<value>.c.j2."""

    DIRECT = "direct"  # In the model's input: no run sees a column twice.
    RING = "ring"  # In a ring, already quantised.
    LATE = "late"  # As floats: a column's value depends on its place or its neighbours.


@dataclass(frozen=True)
class Wrapper:
    recipe: Recipe
    module: CompiledModule
    shares_model: bool = False  # Other code runs the model too, between any two frames.

    @cached_property
    def front_end_code(self) -> FrontEndCode:
        return self.recipe.front_end.code(self.module.options)

    @property
    def entry_prefix(self) -> str:
        return entry_prefix_of(self.recipe.name)

    @property
    def row(self) -> Row:
        return Row(
            title=self.recipe.title,
            description=self.recipe.description,
            sensor=self.recipe.front_end.sensor,
            labels=self.recipe.scores.labels,
            flash_bytes=self.module.weights_bytes,
            period_ms=self.recipe.period_ms,
        )

    @property
    def block(self) -> int:
        """How many columns one run of the model takes."""
        return self.recipe.hop if self.recipe.reuses else self.recipe.front_end.geometry.window

    @property
    def holding(self) -> Holding:
        recipe = self.recipe
        if recipe.front_end.revises_window or recipe.norm.varies_in_time:
            return Holding.LATE
        is_direct = self.block == recipe.hop and recipe.front_end.geometry.time_first
        return Holding.DIRECT if is_direct and not self.shares_model else Holding.RING

    @property
    def runs_per_window(self) -> int:
        return ceil_div(self.recipe.front_end.geometry.window, self.block)

    @property
    def ring_bytes(self) -> int:
        front_end = self.recipe.front_end
        if self.holding is Holding.DIRECT or front_end.revises_window:
            return 0
        kept = DType.FLOAT32 if self.holding is Holding.LATE else self.recipe.input.dtype
        return align_up(self.block * front_end.geometry.features * kept.size, _RING_ALIGNMENT)

    def files(self) -> dict[str, str]:
        recipe, geometry = self.recipe, self.recipe.front_end.geometry
        columns = self.runs_per_window * self.block
        conversion = self._conversion()
        constants = self._constants(conversion["gain"], conversion["bias"])
        values = {
            "prefix": recipe.name,
            "shares_model": self.shares_model,
            "entry": self.entry_prefix,
            "geometry": geometry,
            "hop": recipe.hop,
            "block": self.block,
            "runs_per_window": self.runs_per_window,
            "first_slot": columns - geometry.window,
            "holding": self.holding,
            "revises_window": recipe.front_end.revises_window,
            "varies_in_time": recipe.norm.varies_in_time,
            "input": recipe.input,
            "scores": recipe.scores,
            "answer": known_answer(recipe, columns, exact=not recipe.npu_source),
            "uses_npu": bool(recipe.npu_source),
            "noise_function": NOISE_IN_C,
            "constants": constants,
            "checksum": checksum(constants),
            **conversion,
        }
        return self.front_end_code.files | {
            f"{recipe.name}_{name}": render("packager.outputs.aim", f"{name}.j2", **values)
            for name in ("pack.c", "input.h", "scores.h", "self_test.c")
        }

    def _constants(self, gain: np.ndarray, bias: np.ndarray) -> list[Stored]:
        name = self.recipe.name
        arrays = self.module.npu_arrays if isinstance(self.module, NpuModule) else {}
        return [
            *constants_of(self.module),
            *(Stored(f"{name}_npu.h", f"{name}_npu_{key}", [arrays[key]]) for key in arrays),
            *self.front_end_code.constants,
            Stored(f"{name}_input.h", "gains", [gain.astype(np.float32)]),
            Stored(f"{name}_input.h", "biases", [bias.astype(np.float32)]),
        ]

    def _conversion(self) -> dict[str, Any]:
        """Units, normalisation and the input's scale, as one multiply-add for each feature."""
        recipe = self.recipe
        gain = recipe.front_end.gain * recipe.norm.scale / recipe.input.scale
        bias = recipe.norm.offset / recipe.input.scale
        limit = float(np.max(np.abs(gain) * recipe.front_end.limit + np.abs(bias)))
        return {"gain": gain, "bias": bias, "limit": min(limit, _LARGEST_FLOAT_INPUT)}
