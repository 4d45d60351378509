"""The int8 depthwise kernels of the small cores, on shapes that bring out special cases."""

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, Cpu, compile_model, load_model
from tests.support.batch import SMALL_CORES, Case, check, templates_of
from tests.support.int8_layers import Stack
from tests.support.model_builder import SAME, VALID, GraphBuilder, options

# The input's shape, the channels, and the taps, stride, dilation and padding.
LAYERS = {
    "bands": ((2, 40, 45, 3), 3, (3, 3), (1, 1), (1, 1), SAME),
    "strided bands": ((1, 61, 47, 2), 6, (5, 5), (2, 3), (1, 1), SAME),
    "lengths of a signal": ((1, 1, 4001, 2), 2, (1, 9), (1, 1), (1, 3), SAME),
    "a signal down the rows": ((1, 2500, 1, 3), 6, (4, 1), (2, 1), (1, 1), VALID),
    "taps beyond an offset's reach": ((1, 5, 1100, 2), 2, (3, 2), (1, 1), (2, 70), SAME),
    "pixels beyond an offset's reach": ((1, 2, 9, 1100), 1100, (2, 2), (1, 1), (1, 1), SAME),
    "the most taps": ((1, 84, 3, 2), 2, (81, 1), (1, 1), (1, 1), VALID),
    "more taps than that": ((1, 12, 12, 5), 10, (11, 11), (1, 1), (1, 1), SAME),
    "one output": ((1, 7, 7, 9), 9, (7, 7), (1, 1), (1, 1), VALID),
    "three padded outputs": ((1, 1, 5, 6), 6, (1, 5), (1, 2), (1, 1), SAME),
}


def depthwise(rng, shape, *layer):
    return Stack(GraphBuilder(), rng, shape).conv(*layer, groups=None)


def lowest_weights():
    """Two products of -128 and -128 overflow a halfword."""
    g, quant = GraphBuilder(), (1.0, 0)
    inputs = [
        g.input([1, 6, 6, 2], "int8", quant),
        g.constant(np.full([1, 3, 3, 2], -128), "int8", quant),
        g.constant([0, 7], "int32", quant),
    ]
    table = options("DepthwiseConv2D", padding=VALID, strideH=1, strideW=1, depthMultiplier=1)
    g.op("DEPTHWISE_CONV_2D", inputs, g.output([1, 4, 4, 2], "int8", (1300.0, 0)), table)
    return Case(g.build(), runs=[[np.full([1, 6, 6, 2], -128, "int8")]])


@pytest.mark.parametrize("target", SMALL_CORES)
def test_awkward_shapes_equal_tflite_micro(target):
    rng = np.random.default_rng(0)
    cases = [Case(depthwise(rng, *layer).build(), label=name) for name, layer in LAYERS.items()]
    module = check([*cases, lowest_weights()], target)
    assert "weighted_integers" in templates_of(module)


@pytest.mark.parametrize("target", SMALL_CORES)
def test_an_activation_is_looked_up_by_the_same_kernel(target):
    stack = depthwise(np.random.default_rng(3), (1, 9, 7, 5), 5, (3, 3))
    stack.add("LOGISTIC", [], stack.shape, (1 / 256, -128), None)
    assert "activation_lut" not in templates_of(check([Case(stack.build())], target))


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m0plus", "rv32imc"])
def test_a_large_layer_runs_nearly_in_place(cpu):
    stack = depthwise(np.random.default_rng(0), (1, 48, 48, 16), 16, (3, 3))
    module = compile_model(load_model(stack.build()), CompileOptions("t", Cpu(cpu)))
    assert module.ram_bytes < 1.1 * np.prod(stack.shape)
