"""A max pool after a batch norm or an activation."""

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, compile_model, load_model
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.int8_layers import Stack
from tests.support.model_builder import SAME, GraphBuilder, options
from tests.support.wide_layers import FloatStack

CHANNELS = 6


def normalised_then_pooled(rng, is_float, factors, alpha):
    shape = (1, 1, 21, 3)
    stack = FloatStack(rng, shape) if is_float else Stack(GraphBuilder(), rng, shape)
    stack.conv(CHANNELS, (1, 3)).reshape(1, 21, CHANNELS)
    quant = None if is_float else (0.02, 0)
    for name, values in ("MUL", factors), ("ADD", rng.uniform(-1, 1, CHANNELS)):
        stored = (values, "float32") if is_float else (np.rint(values * 100), "int8", (0.01, 0))
        stack.add(name, [stack.g.constant(*stored)], stack.shape, quant, options(name.title()))
    stack.add("LEAKY_RELU", [], stack.shape, quant, options("LeakyRelu", alpha=alpha))
    stack.reshape(1, 21, 1, CHANNELS).pool((2, 1), SAME)
    return stack.case() if is_float else Case(stack.build())


def cases(is_float):
    """Only in the first does every step rise."""
    rising = np.linspace(0.2, 1.2, CHANNELS)
    settings = (rising, 0.2), (rising - 0.7, 0.2), (rising, -0.5)
    return [
        normalised_then_pooled(rng, is_float, *s) for rng, s in zip(seeds(3), settings, strict=True)
    ]


@pytest.mark.parametrize("target", TARGETS[1:])
def test_results_equal_tflite_micro(target):
    check(cases(False) + cases(True), target)


@pytest.mark.parametrize("is_float", [False, True])
def test_the_pool_is_fused_only_past_steps_that_never_fall(is_float):
    modules = (compile_model(load_model(case.model), CompileOptions()) for case in cases(is_float))
    pools = [sum(layer.node.type == "MAX_POOL_2D" for layer in m.layers) for m in modules]
    assert pools == [0, 1, 1]
