"""The known-answer test that every module runs at import, whatever its inputs and outputs are."""

from dataclasses import dataclass

import numpy as np

from helia_aot.air.graph import Model, Tensor
from helia_aot.errors import CompileError
from helia_aot.interpreter import Interpreter
from packager.base.quantisation import real_values
from packager.outputs.aim.self_test import Noise, is_integer_inside, noise_for, tolerance_for

_MOST_COMPARED = 32  # Values of each output.
_HALVINGS = 2  # The noise spans a quarter of the input's range.
_ZEROS_AND_ONES = 2 / 256  # As a step. They are valid as indices, counts and flags.
_FLOAT32_ROUNDING = 1e-6


@dataclass(frozen=True)
class Sample:
    """Some values of an output, as real numbers."""

    places: np.ndarray
    values: np.ndarray
    tolerance: float


@dataclass(frozen=True)
class ModuleAnswer:
    noises: list[Noise]
    samples: list[Sample]


def module_answer(model: Model) -> ModuleAnswer | None:
    """None if the model gives no numbers on made-up input, as when a loop does not end on it."""
    graph = model.main
    noises = [_noise(tensor, seed << 24) for seed, tensor in enumerate(graph.inputs, 1)]
    inputs = [*map(_values, graph.inputs, noises)]
    try:
        outputs = Interpreter(model).run(inputs)
    except CompileError:
        return None
    is_exact = is_integer_inside(model)
    samples = [_sample(*pair, is_exact) for pair in zip(graph.outputs, outputs, strict=True)]
    return ModuleAnswer(noises, samples) if any(s.values.size for s in samples) else None


def _noise(tensor: Tensor, seed: int) -> Noise:
    is_signal = tensor.dtype.numpy.kind == "f" or (tensor.quant and tensor.dtype.size <= 2)
    if is_signal:
        return noise_for(tensor, seed, _HALVINGS)
    return Noise(seed, tensor.zero_point, _ZEROS_AND_ONES)


def _values(tensor: Tensor, noise: Noise) -> np.ndarray:
    values = noise.values(tensor.size)
    return values if tensor.dtype.numpy.kind == "f" else np.trunc(values)


def _sample(tensor: Tensor, output: np.ndarray, is_exact: bool) -> Sample:
    stored = output.reshape(-1).astype(float)
    finite = np.flatnonzero(np.isfinite(stored))
    if not finite.size:
        return Sample(finite, stored[finite], 0.0)
    places = finite[np.unique(np.linspace(0, finite.size - 1, _MOST_COMPARED).astype(int))]
    values = real_values(stored[places], tensor)
    tolerance = tolerance_for(tensor, stored[finite], is_exact) * tensor.scale
    return Sample(places, values, tolerance + _FLOAT32_ROUNDING * np.abs(values).max())
