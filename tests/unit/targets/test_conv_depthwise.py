"""On Helium, a convolution writes the planes of the depthwise layer that follows it."""

from collections import defaultdict

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, Cpu, compile_model, load_model
from helia_aot.rules import Kernel, OperatorRule, Rules
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.depthwise import band_choice
from helia_aot.targets.helium.linear.depthwise.band_tile import Join
from helia_aot.targets.helium.reach import BYTE_REACH
from tests.support.batch import Case, check
from tests.support.helium import BUILDS, built, depthwise, rectified, unrectified
from tests.support.int8_layers import Stack
from tests.support.model_builder import RELU_N1_TO_1, SAME, VALID, GraphBuilder, options

FUSED = costs.CONV_THEN_DEPTHWISE


def expanded(seed, height, width, channels, taps=(1, 1)):
    stack = Stack(GraphBuilder(), np.random.default_rng(seed), (1, height, width, 8))
    return stack.conv(channels, taps)


def padded(stack, rows, columns):
    margins = (0, 0), rows, columns, (0, 0)
    shape = [length + sum(margin) for length, margin in zip(stack.shape, margins, strict=True)]
    return stack.add("PAD", [stack.g.constant(margins, "int32")], shape, stack.quant, None)


def relabelled(stack, zero_point):
    """By a reshape, which changes no byte."""
    shape = stack.g.constant(stack.shape, "int32")
    return stack.add("RESHAPE", [shape], stack.shape, (0.05, zero_point), None)


def leaky(stack):
    slope = options("LeakyRelu", alpha=0.1)
    return stack.add("LEAKY_RELU", [], stack.shape, (0.03, -90), slope)


def kernel_values(stacks, build, monkeypatch):
    """By template, when every pair is fused whatever it costs."""
    for code in "PLANES_CODE", "LANES_CODE":
        monkeypatch.setattr(costs, code, 10**9)
    module = built([Case(stack.build()) for stack in stacks], build)
    assert [layer.node.type for layer in module.layers].count(FUSED) == len(stacks)
    found = defaultdict(list)
    for kernel in module.kernels:
        found[kernel.helper.template].append(kernel.helper.values)
    return found


def compiled(stack, *rules):
    chosen = CompileOptions("t", Cpu.CORTEX_M55, rules=Rules(operators=rules))
    return compile_model(load_model(stack.build()), chosen)


@pytest.mark.parametrize("build", BUILDS)
def test_each_kind_of_planes_equals_tflite(build, monkeypatch):
    stacks = [
        depthwise(expanded(0, 13, 5, 20, taps=(3, 3))),
        depthwise(leaky(expanded(1, 7, 12, 12))),
        leaky(depthwise(expanded(2, 9, 16, 24), stride=(2, 2))),
        depthwise(padded(expanded(3, 8, 10, 8), (1, 1), (1, 1)), stride=(2, 2), padding=VALID),
        depthwise(expanded(4, 1, 27, 132), taps=(1, 9)),
        depthwise(expanded(6, 1, 45, 24).pool((1, 2), SAME), taps=(1, 5)),
        depthwise(expanded(7, 18, 1, 16), stride=(2, 1)),
        depthwise(relabelled(rectified(4, 5, 8).conv(8, (1, 1)), 40)),
        depthwise(expanded(5, 15, 1, 16), taps=(15, 1), padding=VALID),
    ]
    kernels = kernel_values(stacks, build, monkeypatch)["depthwise_band"]
    assert {view.join for kernel in kernels for view in kernel["views"]} == {None, *Join}
    assert {kernel["window"].first_column is None for kernel in kernels} == {False, True}


@pytest.mark.parametrize("build", BUILDS)
def test_the_faster_forms_after_a_relu_equal_tflite(build, monkeypatch):
    stacks = [
        depthwise(rectified(12, 24, 8).conv(16, (1, 1))),
        depthwise(rectified(6, 6, 8).conv(60, (1, 1))),
        depthwise(rectified(5, 48, 12).conv(36, (1, 1)), stride=(2, 2)),
        # Its last pixel of input is never read.
        depthwise(rectified(1, 97, 4).conv(32, (1, 2), (1, 2), padding=VALID).reshape(1, 6, 8, 32)),
    ]
    monkeypatch.setattr(band_choice, "turn_feeders", lambda *_: ())
    monkeypatch.setattr(band_choice, "_choices", band_choice._choices.__wrapped__)
    kernels = kernel_values(stacks, build, monkeypatch)
    assert {kernel["partner"] for kernel in kernels["depthwise_band"]} >= {1, 24}
    assert {kernel["rows"] for kernel in kernels["shallow_to_planes"]} == {1, 2}


@pytest.mark.parametrize("build", BUILDS)
def test_stores_that_step_over_many_channels_equal_tflite(build, monkeypatch):
    stacks = [
        depthwise(expanded(seed, 1, 37, channels), taps=(1, 5), padding=VALID)
        for seed, channels in enumerate([128, 132, 244, 248])
    ]
    stacks.append(depthwise(rectified(9, 5, 8).conv(128, (1, 1))))
    kernels = kernel_values(stacks, build, monkeypatch)["depthwise_band"]
    far = [kernel for kernel in kernels if kernel["output_step"] > BYTE_REACH]
    assert {kernel["form"].is_fitted for kernel in far} == {False, True}
    assert {kernel["is_partial"] for kernel in far} == {False, True}


@pytest.mark.parametrize("build", BUILDS)
def test_a_tensor_of_over_64_kb_between_the_layers_equals_tflite(build, monkeypatch):
    """No offset in the convolution's table is that large, so its entries stay short."""
    stack = depthwise(unrectified(48, 32, 3).conv(48, (1, 1)), stride=(2, 2))
    (kernel,) = kernel_values([stack], build, monkeypatch)["conv_to_planes"]
    assert kernel["entry"]["bytes"] == 2


def test_padding_that_the_convolution_would_clamp_is_not_fused():
    layers = []
    for zero_point in -128, 127:
        stack = rectified(24, 22, 8).conv(16, (1, 1))
        stack.g.graph.operators[0].builtinOptions.fusedActivationFunction = RELU_N1_TO_1
        layers.append(len(compiled(depthwise(relabelled(stack, zero_point))).layers))
    assert layers == [1, 2]


def test_the_tensor_between_the_layers_takes_no_ram():
    block = padded(expanded(0, 48, 48, 48), (0, 1), (0, 1))
    module = compiled(depthwise(block, stride=(2, 2), padding=VALID))
    (layer,) = module.layers
    assert layer.node.type == FUSED
    assert layer.macs() == 48 * 48 * 48 * 8 + 24 * 24 * 48 * 9
    assert module.ram_bytes < 48 * 48 * 48 // 2


@pytest.mark.qemu
def test_the_bands_of_an_inverted_block_are_fused_too():
    block = depthwise(rectified(40, 24, 8).conv(48, (1, 1))).conv(8, (1, 1))
    module = check([Case(block.build())], "cortex-m55")
    assert [layer.node.type for layer in module.layers].count(FUSED) > 1
    assert module.ram_bytes < 40 * 24 * 48


def test_layers_that_the_rules_tell_apart_are_not_fused():
    in_c = OperatorRule(types=("DEPTHWISE_CONV_2D",), kernel=Kernel.PORTABLE)
    module = compiled(depthwise(expanded(0, 24, 24, 16)), in_c)
    forms = [{routine.form for routine in module.routines[one.node]} for one in module.layers]
    assert forms == [{"helium"}, {"portable"}]
