"""Chains of layers that run a band of rows at a time."""

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, compile_model, load_model
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.int8_layers import Stack
from tests.support.model_builder import SAME, VALID, GraphBuilder
from tests.support.wide_layers import FloatStack, Int16Stack, TypedStack


def int8_stack(rng, shape):
    return Stack(GraphBuilder(), rng, shape)


def case_of(stack):
    return stack.case() if isinstance(stack, TypedStack) else Case(stack.build())


def padding(rng):
    return int(rng.choice([SAME, VALID]))


def averaged_image(kind, rng):
    stack = kind(rng, (1, *rng.integers(30, 42, 2), rng.choice([1, 3])))
    stack.conv(rng.choice([14, 24]), (3, 3), padding=padding(rng))
    return stack.pool((2, 2), padding(rng), "AVERAGE_POOL_2D").conv(2, (1, 1))


def averaged_signal(kind, rng):
    stack = kind(rng, (1, 1, rng.integers(300, 400), 3))
    stack.conv(48, (1, 5), dilation=(1, rng.integers(1, 4)), padding=padding(rng))
    return stack.reshape(1, stack.shape[2], 1, 48).pool((4, 1), VALID, "AVERAGE_POOL_2D")


def inverted_block(kind, rng):
    stack = kind(rng, (1, rng.integers(44, 54), rng.integers(12, 18), 4)).conv(40, (1, 1))
    taps = [rng.choice([3, 5])] * 2
    return stack.conv(40, taps, (2, 2), padding=padding(rng), groups=None).conv(4, (1, 1))


def two_convolutions(kind, rng):
    stack = kind(rng, (1, rng.integers(60, 70), 15, 1)).conv(32, (3, 3), padding=padding(rng))
    return stack.conv(6, (3, 3), padding=padding(rng)).pool((2, 2), padding(rng))


def depth_multiplier(kind, rng):
    stack = kind(rng, (1, rng.integers(44, 54), 20, 9))
    return stack.conv(36, (3, 3), (2, 2), padding=padding(rng), groups=None)


CHAINS = [averaged_image, averaged_signal, inverted_block, two_convolutions]


@pytest.mark.parametrize("target", TARGETS[1:])
@pytest.mark.parametrize("kind, rounds", [(int8_stack, 2), (FloatStack, 1), (Int16Stack, 1)])
def test_banded_chains_equal_tflite_micro(kind, rounds, target):
    makers = [*CHAINS, depth_multiplier] * rounds
    pairs = zip(makers, seeds(len(makers)), strict=True)
    check([case_of(make(kind, rng)) for make, rng in pairs], target)


@pytest.mark.parametrize("kind", [int8_stack, FloatStack, Int16Stack])
@pytest.mark.parametrize("make", CHAINS)
def test_the_largest_tensor_never_exists_whole(make, kind):
    model = load_model(case_of(make(kind, np.random.default_rng(0))).model)
    largest = max(node.output.nbytes for node in model.nodes)
    assert compile_model(model, CompileOptions()).ram_bytes < largest


@pytest.mark.parametrize("length", [14, 22])
def test_a_band_of_a_signal_is_longer_than_a_window_that_skips_its_padding(length):
    stack = int8_stack(np.random.default_rng(0), (1, 1, length, 32))
    check([case_of(stack.conv(512, (1, 9)).conv(16, (1, 1)))], "host")


def test_repeated_channels_never_exist_whole():
    model = load_model(depth_multiplier(int8_stack, np.random.default_rng(0)).build())
    repeated = 4 * model.main.inputs[0].nbytes
    assert compile_model(model, CompileOptions()).ram_bytes < repeated
