"""Helium's dense layers with one row, whose weights are int8 or float16."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.batch import seeds, templates_of
from tests.support.model_builder import options
from tests.support.wide_layers import DynamicRangeStack, HalfStack
from tests.unit.targets.test_helium import BUILDS, built


def random_row(rng, kind):
    channels = int(rng.choice([13, 16, 24, 30, 57, 128, 131]))
    depth = int(rng.integers(16, 140)) + 1024 // channels
    stack = kind(rng, (1, depth))
    if rng.random() < 0.5:
        stack.add("RELU", [], stack.shape, None, None)
    return replace(stack.dense(channels).case(), tolerance=1e-5)


def extreme_sums(rng):
    """Every weight of a channel is the largest, and the inputs are of any size, or 0."""
    stack = DynamicRangeStack(rng, (1, 128))
    weights = stack.weights(np.outer(np.tile([1.0, -1.0], 8), np.ones(128)), 0)
    stack.add("FULLY_CONNECTED", [weights, None], (1, 16), None, options("FullyConnected"))
    runs = [[np.full((1, 128), size, "float32")] for size in (0, 1e-38, 1 / 3, -1e30)]
    return replace(stack.case(), runs=runs)


@pytest.mark.parametrize("build", BUILDS)
def test_results_equal_tflite_micro(build):
    cases = [random_row(rng, kind) for kind in (HalfStack, DynamicRangeStack) for rng in seeds(7)]
    module = built([*cases, extreme_sums(np.random.default_rng(0))], build)
    assert "weighted_f32" not in templates_of(module)
