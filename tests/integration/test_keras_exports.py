"""Ordinary Keras exports, of many kinds, compile and match. tests/keras_exports has the script."""

from pathlib import Path

import numpy as np
import pytest

from helia_aot.compiler import load_model
from tests.support.batch import TARGETS, Case, check
from tests.support.oracles import litert, tflm

EXPORTS = sorted((Path(__file__).parents[1] / "keras_exports").glob("*.tflite"))
# TFLite-Micro refuses most of these files, and runs the loops wrongly or for ever.
EXACT_ON_MICRO = {
    *("cross_attention_int8", "generator_int8", "generator_int16", "grouped_convolution_int8"),
    *("unrolled_bidirectional_gru_int8", "unrolled_bidirectional_gru_int16"),
}
# LiteRT quantises dynamic-range activations, and rounds integer dense layers once, not twice.
LOOSER = {
    "bidirectional_lstm_dynrange": 2e-3,
    "transposed_1d_dynrange": 1e-2,
    "transformer_int8": 3e-2,
    "encoder_int16": 1e-3,
}


def case(path):
    rng = np.random.default_rng(0)

    def values(tensor):
        if tensor.dtype == "int32":
            return rng.integers(0, 20, tensor.shape, np.int32)
        return rng.standard_normal(tensor.shape, np.float32)

    runs = [[*map(values, load_model(path).main.inputs)] for _ in range(3)]
    if path.stem in EXACT_ON_MICRO:
        return Case(path.read_bytes(), runs, tflm, tolerance=1e-6, label=path.stem)
    if path.stem.endswith("_flex"):  # LiteRT cannot run it, but the plain export has its weights.
        plain = path.with_stem(path.stem.replace("_flex", "_f32")).read_bytes()
        return Case(path.read_bytes(), runs, lambda _, runs: litert(plain, runs), label=path.stem)
    tolerance = LOOSER.get(path.stem, 1e-5)
    return Case(path.read_bytes(), runs, litert, tolerance, label=path.stem)


@pytest.mark.parametrize("target", TARGETS)
def test_keras_exports_match(target):
    assert len(EXPORTS) >= 30
    check([*map(case, EXPORTS)], target)


def test_the_converters_detours_are_undone():
    types = {node.type for path in EXPORTS for node in load_model(path).nodes}
    assert {"WHILE", "DYNAMIC_UPDATE_SLICE"} <= types
    assert not types & {"SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", "SHAPE"}
