"""The known-answer test that init runs. The C makes its own input, so only the answer is stored."""

from dataclasses import dataclass

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Model, Tensor
from helia_aot.c_text import c_float
from helia_aot.interpreter import Interpreter
from packager.base.errors import InputError
from packager.base.quantisation import real_values
from packager.recipe.recipe import Recipe

HASH_FACTOR = 0x9E3779B1
NOISE_IN_C = f"""\
static float noise(uint32_t n, float lowest, float step) {{
  uint32_t mixed = n * {HASH_FACTOR}u;
  mixed = (mixed ^ mixed >> 15) * {HASH_FACTOR}u;
  return lowest + step * (float)(mixed >> 24);
}}
"""
# Loud noise drives most classifiers to one constant answer, which a damaged model gives too.
# So a few signals are tried: a seed, and how many halvings quieter than the input's range.
_SIGNALS = ((1, 2), (2, 3), (3, 1), (4, 4), (5, 6), (6, 0))
_TELLING_SCORE = 0.9
_FLOAT_RANGE = 8.0
_EXACT_IN_FLOAT = (OpType.QUANTIZE, OpType.DEQUANTIZE, OpType.RESHAPE, OpType.EXPAND_DIMS)
_INEXACT_TOLERANCE = 0.02  # Of the answer's size. A failed test keeps the model off the board.


@dataclass(frozen=True)
class Noise:
    """Value n of the stream is `lowest + step * (hash(n + seed) >> 24)`."""

    seed: int
    lowest: float
    step: float

    def values(self, count: int) -> np.ndarray:
        mixed = (np.arange(count, dtype=np.uint32) + np.uint32(self.seed)) * np.uint32(HASH_FACTOR)
        mixed = (mixed ^ mixed >> 15) * np.uint32(HASH_FACTOR)
        return self.lowest + self.step * (mixed >> 24)

    def in_c(self, n: str) -> str:
        """A call of NOISE_IN_C's function."""
        return f"noise({n} + {self.seed}u, {c_float(self.lowest)}, {c_float(self.step)})"


@dataclass(frozen=True)
class KnownAnswer:
    noise: Noise
    output: np.ndarray
    tolerance: float  # In the output's stored units.


def known_answer(recipe: Recipe, columns: int, exact: bool = True) -> KnownAnswer:
    """What the original model gives on the last window of a stream of `columns`."""
    geometry, interpreter = recipe.front_end.geometry, Interpreter(recipe.model)
    tried = []
    for seed, quieter in _SIGNALS:
        noise = noise_for(recipe.input, seed << 24, quieter)
        window = noise.values(columns * geometry.features).reshape(columns, -1)[-geometry.window :]
        interpreter.reset()
        outputs = interpreter.run([window if geometry.time_first else window.T])
        output = outputs[recipe.scores.output_index]
        if np.isfinite(output).all():
            tried.append((recipe.scores.apply(output).max(), noise, output))
            if tried[-1][0] < _TELLING_SCORE:
                break
    if not tried:
        raise InputError(
            f"{recipe.source.name} gives NaN or infinity on every test signal",
            "Check that training did not diverge, and export it again.",
        )
    _, noise, output = min(tried, key=lambda attempt: attempt[0])
    is_exact = exact and is_integer_inside(recipe.model)
    return KnownAnswer(noise, output, tolerance_for(recipe.scores.tensor, output, is_exact))


def noise_for(tensor: Tensor, seed: int, quieter: int) -> Noise:
    """Steps are powers of two, so float32 holds every value exactly."""
    if tensor.dtype in (DType.FLOAT32, DType.FLOAT16):
        span = _FLOAT_RANGE / 2**quieter
        return Noise(seed, -span / 2, span / 256)
    low, high = tensor.dtype.limits
    span = (high + 1 - low) >> quieter
    return Noise(seed, min(max(tensor.zero_point - span // 2, low), high + 1 - span), span / 256)


def is_integer_inside(model: Model) -> bool:
    return all(
        node.type in _EXACT_IN_FLOAT
        or all(t.dtype is not DType.FLOAT32 for t in node.present_inputs + node.outputs)
        for node in model.nodes
    )


def tolerance_for(tensor: Tensor, output: np.ndarray, is_exact: bool) -> float:
    size = max(1.0, float(np.abs(real_values(output, tensor)).max()))
    if is_exact:
        return 1e-6 * size if tensor.dtype is DType.FLOAT32 else 0.0
    return _INEXACT_TOLERANCE * size / tensor.scale
