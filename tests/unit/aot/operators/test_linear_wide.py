"""Layers with weights on float32 and int16 data."""

import os

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.model_builder import SAME, VALID, GraphBuilder, options
from tests.support.oracles import litert
from tests.support.wide_layers import DynamicRangeStack, FloatStack, HalfStack, Int16Stack
from tests.unit.aot.operators.test_linear_int8 import DEPTHS, random_window

FIRST, TIMES = int(os.environ.get("FIRST", 0)), int(os.environ.get("TIMES", 1))


def conv(kind, rng):
    size, window = random_window(rng)
    return kind(rng, (*size, rng.choice(DEPTHS))).conv(rng.choice([*DEPTHS, 50, 170]), **window)


def grouped_conv(kind, rng):
    (size, window), groups = random_window(rng), rng.integers(2, 5)
    stack = kind(rng, (*size, groups * rng.choice([1, 3, 8])))
    return stack.conv(groups * rng.choice([1, 3, 8]), groups=groups, **window)


def depthwise(kind, rng):
    (size, window), depth = random_window(rng), rng.choice([*DEPTHS, 150])
    stack = kind(rng, (*size, depth))
    return stack.conv(depth * rng.choice([1, 1, 1, 2, 3]), groups=None, **window)


def conv_and_pool(kind, rng):
    stack = (conv if rng.random() < 0.7 else depthwise)(kind, rng)
    window = np.minimum(rng.integers(1, 4, 2), stack.shape[1:3])
    return stack.pool(window, rng.choice([SAME, VALID, VALID]))


def dense(kind, rng):
    shape = rng.choice([1, 1, 1, 2, 7]), rng.choice([*DEPTHS, 113, 300, 1501])
    return kind(rng, shape).dense(rng.choice([*DEPTHS, 50, 170]))


def one_channel(kind, rng):
    size, window = random_window(rng)
    stack = kind(rng, (*size, rng.choice([8, 9, 20]))).conv(1, **window)
    return stack.reshape(1, np.prod(stack.shape)).dense(1) if rng.random() < 0.5 else stack


def in_place_stack(kind, rng):
    stack = kind(rng, (1, *rng.integers(4, 12, 2), 3)).conv(8, (3, 3))
    stack.conv(8, (3, 3), stride=[rng.integers(1, 3)] * 2, groups=None).conv(20, (3, 1))
    return stack.reshape(1, np.prod(stack.shape)).dense(12).dense(3)


LAYERS = [conv, conv, depthwise, dense, conv_and_pool] * 2
LAYERS += [grouped_conv, one_channel, in_place_stack]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "kind, rounds", [(FloatStack, 3), (HalfStack, 1), (DynamicRangeStack, 1), (Int16Stack, 3)]
)
def test_layers_equal_tflite_micro(kind, rounds, target):
    makers = LAYERS * rounds * TIMES
    pairs = zip(makers, seeds(len(makers), FIRST), strict=True)
    check([make(kind, rng).case() for make, rng in pairs], target)


@pytest.mark.parametrize("target", TARGETS)
def test_window_that_misses_the_input(target):
    stack = FloatStack(np.random.default_rng(0), (1, 3, 3, 2))
    check([stack.conv(5, (2, 2), dilation=(8, 8)).case()], target)


@pytest.mark.parametrize("target", TARGETS)
def test_int16_sums_beyond_32_bits(target):
    g, depth = GraphBuilder(), 1000
    weights = g.constant([[127] * depth, [-127] * depth], "int8", (1e-5, 0))
    source, output = g.input((1, depth), "int16", (0.3, 0)), g.output((1, 2), "int16", (0.7, 0))
    g.op("FULLY_CONNECTED", [source, weights, None], output, options("FullyConnected"))
    runs = [[np.full((1, depth), rail, np.int16)] for rail in (-32768, 32767)]
    check([Case(g.build(), runs)], target)


@pytest.mark.parametrize("target", TARGETS)
def test_float16_weights_stay_at_half_size(target):
    g, values = GraphBuilder(), np.random.default_rng(0).normal(size=(40, 64))
    weights = g.tensor(values.shape, "float32")
    g.op("DEQUANTIZE", [g.constant(values, "float16")], weights)
    source, output = g.input((1, 64), "float32"), g.output((1, 40), "float32")
    g.op("FULLY_CONNECTED", [source, weights, None], output, options("FullyConnected"))
    module = check([Case(g.build(), oracle=litert)], target)
    assert not module or module.weights_bytes < 2.2 * values.size


def ram_bytes(stack):
    return compile_model(load_model(stack.build()), CompileOptions()).ram_bytes


def test_padded_float_convolution_runs_in_place():
    stack = FloatStack(np.random.default_rng(0), (1, 32, 32, 8)).conv(8, (3, 3))
    assert ram_bytes(stack) < 1.1 * 4 * 32 * 32 * 8


def test_a_narrow_float_dense_layer_writes_over_its_input():
    stack = FloatStack(np.random.default_rng(0), (1, 32)).dense(28).dense(28)
    assert ram_bytes(stack) < 4 * (32 + 28)


def test_pooled_float_convolution_never_stores_its_whole_result():
    stack = FloatStack(np.random.default_rng(0), (1, 32, 32, 1)).conv(16, (3, 3)).pool((2, 2))
    assert ram_bytes(stack) < 0.3 * 4 * 32 * 32 * 16


@pytest.mark.parametrize(
    "zero_point, scale, bias, found",
    [
        (3, 0.01, np.int64(0), "zero points are 0, but found 3"),
        (0, 500, np.int64(0), "is under 127, but found 500"),
        (0, 0.01, np.int64(2**50), f"but found {2**50}"),
        (0, 0.01, np.float32(0), "int32 or int64.*but found float32"),
    ],
)
def test_int16_refusals(zero_point, scale, bias, found):
    g = GraphBuilder()
    inputs = [
        g.input((1, 4), "int16", (1, zero_point)),
        g.constant([[1, 2, 3, 4]], "int8", (scale, 0)),
        g.constant([bias]),
    ]
    g.op("FULLY_CONNECTED", inputs, g.output((1, 1), "int16", (1, 0)), options("FullyConnected"))
    with pytest.raises(CompileError, match=found):
        load_model(g.build())


@pytest.mark.parametrize("target", TARGETS[1:])
def test_depth_multiplier_does_not_repeat_a_large_input(target):
    stack = FloatStack(np.random.default_rng(0), (1, 8, 32, 8))
    case = stack.conv(24, (8, 1), padding=VALID, groups=None).case()
    check([case], target)
    assert compile_model(load_model(case.model), CompileOptions()).ram_bytes < 2 * 4 * 8 * 32 * 8
