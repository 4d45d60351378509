"""The cheap forms of requantising, at every step of the staircase and on both sides of it."""

import numpy as np
import pytest

from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.fixed_point import quantize_multiplier, wrap32
from helia_aot.targets.armv6m import requantize as armv6m
from helia_aot.targets.portable.scaling import Method, scaling, steps
from tests.support.batch import seeds

CHANNELS = 8


def layer(rng, exponents, zero_point, low=-128, high=127):
    multipliers, shifts = quantize_multiplier(2.0 ** rng.uniform(*exponents, CHANNELS))
    reach = rng.integers(1, 1 << 22, (2, CHANNELS))
    return Requantization(multipliers, shifts, -reach[0], reach[1], zero_point, low, high)


def any_layer(rng):
    largest, zero_point = rng.uniform(-14, 1), int(rng.choice([-128, rng.integers(-128, 128)]))
    low = rng.choice([-128, zero_point])
    high = rng.choice([127, rng.integers(zero_point, 128)])
    return layer(rng, (largest - rng.choice([1, 3, 25]), largest), zero_point, int(low), int(high))


def telling_sums(requantization):
    """[sum, channel]. A monotonic formula that is right for these is right for all."""
    firsts, ends = steps(requantization)[1].T, (requantization.least_sums, requantization.most_sums)
    return np.clip(np.concatenate([firsts - 1, firsts, ends]), *ends)


def test_each_step_is_the_first_sum_with_its_result():
    for requantization in map(any_layer, seeds(100)):
        results, firsts = steps(requantization)
        near = np.abs(firsts.T) < 1 << 24
        assert (requantization.apply(firsts.T) >= results[:, None])[near].all()
        assert (requantization.apply(firsts.T - 1) < results[:, None])[near].all()


@pytest.mark.parametrize("gain", [0, 8])
def test_a_line_that_is_found_is_exact(gain):
    lines = 0
    for requantization in map(any_layer, seeds(100)):
        found, sums = scaling(requantization, gain), telling_sums(requantization)
        if found.form.method is Method.LINE:
            slopes, addends = found.tables[0].astype(np.int64).T
            high = wrap32((sums + found.offsets) << gain) * slopes >> 32
            got = wrap32(high + addends) >> (found.form.shift + gain)
            got = np.clip(got, found.form.low, found.form.high)
            assert (got == requantization.apply(sums)).all()
            lines += 1
    assert lines > 30


def test_most_layers_with_a_relu_get_a_line():
    methods = [scaling(layer(rng, (-10, -7), -128)).form.method for rng in seeds(20)]
    assert methods.count(Method.LINE) >= 18


def estimates(requantization, sums):
    """What the Cortex-M0+ gets from one multiply, and whether it trusts that."""
    found = armv6m.scaling(requantization)
    limits, slopes, bands = found.tables[0].view(np.uint32).astype(np.int64).T
    moved = wrap32(sums + found.offsets)
    clamped, product = moved % 2**32 > limits, moved * slopes % 2**32
    ends = np.where(moved < 0, *found.form)
    trusted = clamped | ((product << 8) % 2**32 > bands)
    return np.where(clamped, ends, found.form[0] + (product >> 24)), trusted


def test_an_estimate_that_is_trusted_is_exact():
    for requantization in map(any_layer, seeds(100)):
        sums = telling_sums(requantization)
        got, trusted = estimates(requantization, sums)
        assert (got == requantization.apply(sums))[trusted].all()


@pytest.mark.parametrize("zero_point", [-128, 5])
def test_nearly_every_estimate_is_trusted(zero_point):
    rng = np.random.default_rng(0)
    requantization = layer(rng, (-10, -7), zero_point)
    firsts = steps(requantization)[1]
    sums = rng.integers(firsts[:, 0], firsts[:, -1], (1000, CHANNELS))
    assert estimates(requantization, sums)[1].mean() > 0.98
