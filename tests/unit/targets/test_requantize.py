"""Helium's forms of requantising, at the sums where a result steps from one level to the next."""

import numpy as np
import pytest

from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.fixed_point import quantize_multiplier
from helia_aot.targets.helium.linear.fitted_lines import fitted_lines
from tests.support.batch import Case, check, seeds
from tests.support.model_builder import GraphBuilder, options


def test_a_fitted_line_equals_the_reference_at_every_possible_sum():
    fitted = 0
    for rng in seeds(30):
        real = 10 ** rng.uniform(-3, -1) * rng.uniform(0.5, 1, 4)
        least, most = (np.rint(rng.uniform(*ends, 4) / real) for ends in [(-900, 50), (60, 900)])
        zero_point, high = int(rng.choice([-128, -20])), int(rng.choice([127, 90]))
        ranges = least.astype(np.int64), most.astype(np.int64)
        layer = Requantization(*quantize_multiplier(real), *ranges, zero_point, zero_point, high)
        if lines := fitted_lines(layer, 0):
            sums = np.arange(least.min(), most.max() + 1).astype(np.int64)[:, None].clip(*ranges)
            words = (sums + lines.offsets).astype(np.int32).astype(np.int64)
            lanes = (words * lines.multipliers >> 31).astype(np.int16)
            results = (lanes >> lines.fraction_bits).clip(zero_point, high)
            assert np.array_equal(results, layer.apply(sums))
            fitted += 1
    assert fitted >= 25


def stepping_layer(rng, scales, activation, channels=64):
    """Each channel's bias is at a step, and the input moves its sum a little to either side."""
    g = GraphBuilder()
    scales = np.float32(np.resize(scales, channels) * rng.uniform(0.6, 1, channels))
    zero_point = -128 if activation else 9
    biases = np.rint((rng.integers(-128, 127, channels) - zero_point + 0.5) / scales)
    quant = scales, np.zeros(channels, int), 0
    weights = g.constant(np.ones((channels, 1, 1, 1)), "int8", quant)
    operands = g.input((1, 1, 8, 1), "int8", (1.0, 0)), weights, g.constant(biases, "int32", quant)
    table = options("Conv2D", strideH=1, strideW=1, fusedActivationFunction=activation)
    g.op("CONV_2D", operands, g.output((1, 1, 8, channels), "int8", (1.0, zero_point)), table)
    runs = np.int8([[-3, -2, -1, 0, 1, 2, 3, 4], [-128, -127, -60, -9, 9, 60, 126, 127]])
    return Case(g.build(), [[run.reshape(1, 1, 8, 1)] for run in runs])


@pytest.mark.parametrize("target", ["host", pytest.param("cortex-m55", marks=pytest.mark.qemu)])
def test_every_form_steps_where_tflite_micro_does(target):
    scales = [0.004], [0.004, 1e-4], [0.004, 0.9], [1e-4, 0.9, 3], [500]
    rng = np.random.default_rng(0)
    module = check([stepping_layer(rng, one, relu) for one in scales for relu in (0, 1)], target)
    forms = [kernel.helper.values["finish"].form for kernel in module.kernels]
    kinds = {(form.is_fitted, form.fixes_ties, "left" in form.constants) for form in forms}
    assert len(kinds) == 5
    assert {form.saturates for form in forms} == {False, True}


@pytest.mark.qemu
def test_sixteen_channels_are_stored_at_any_pitch():
    """So many channels take two calls, and each pixel starts in the middle of a word."""
    module = check([stepping_layer(np.random.default_rng(0), [0.01], 1, 258)], "cortex-m55")
    assert 4 in {kernel.helper.values["finish"].vectors for kernel in module.kernels}
