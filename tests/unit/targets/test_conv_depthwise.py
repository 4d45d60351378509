"""On Helium, a convolution writes the planes of the depthwise layer that follows it."""

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, Cpu, compile_model, load_model
from helia_aot.rules import Kernel, OperatorRule, Rules
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.band_tile import Join
from packager.native import toolchain
from tests.support import int8_layers
from tests.support.batch import Case, check
from tests.support.int8_layers import Stack
from tests.support.model_builder import SAME, VALID, GraphBuilder, options

BUILDS = [
    "host",
    pytest.param("gcc", marks=pytest.mark.qemu),
    pytest.param("zig", marks=[pytest.mark.qemu, pytest.mark.slow]),
]
FUSED = costs.CONV_THEN_DEPTHWISE


def expanded(seed, height, width, channels, taps=(1, 1)):
    stack = Stack(GraphBuilder(), np.random.default_rng(seed), (1, height, width, 8))
    return stack.conv(channels, taps)


def depthwise(stack, taps=(3, 3), stride=(1, 1), padding=SAME):
    return stack.conv(stack.shape[3], taps, stride, padding=padding, groups=None)


def padded(stack, rows, columns):
    margins = (0, 0), rows, columns, (0, 0)
    shape = [length + sum(margin) for length, margin in zip(stack.shape, margins, strict=True)]
    return stack.add("PAD", [stack.g.constant(margins, "int32")], shape, stack.quant, None)


def leaky(stack):
    slope = options("LeakyRelu", alpha=0.1)
    return stack.add("LEAKY_RELU", [], stack.shape, (0.03, -90), slope)


def band_values(stacks, build, monkeypatch):
    """Of each routine that makes tiles, when every pair is fused whatever it costs."""
    for code in "PLANES_CODE", "LANES_CODE":
        monkeypatch.setattr(costs, code, 10**9)
    compiler = toolchain.zig("cortex-m55") if build == "zig" else None
    cases = [Case(stack.build()) for stack in stacks]
    module = check(cases, "host" if build == "host" else "cortex-m55", compiler=compiler)
    assert [layer.node.type for layer in module.layers].count(FUSED) == len(stacks)
    helpers = (kernel.helper for kernel in module.kernels)
    return [helper.values for helper in helpers if helper.template == "depthwise_band"]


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
        depthwise(expanded(5, 15, 1, 16), taps=(15, 1), padding=VALID),
    ]
    kernels = band_values(stacks, build, monkeypatch)
    assert {view.join for kernel in kernels for view in kernel["views"]} == {None, *Join}
    assert {kernel["window"].first_column is None for kernel in kernels} == {False, True}


@pytest.mark.parametrize("build", BUILDS)
def test_after_a_relu_one_patch_serves_four_windows(build, monkeypatch):
    monkeypatch.setattr(int8_layers, "activation_quant", lambda rng: (0.05, -128))
    shapes = (12, 24, 16), (6, 6, 28)
    stacks = [depthwise(expanded(seed, *shape)) for shape in shapes for seed in range(2)]
    partners = {kernel["partner"] for kernel in band_values(stacks, build, monkeypatch)}
    assert partners >= {1, 24}


def test_the_tensor_between_the_layers_takes_no_ram():
    block = padded(expanded(0, 48, 48, 48), (0, 1), (0, 1))
    module = compiled(depthwise(block, stride=(2, 2), padding=VALID))
    (layer,) = module.layers
    assert layer.node.type == FUSED
    assert layer.macs() == 48 * 48 * 48 * 8 + 24 * 24 * 48 * 9
    assert module.ram_bytes < 48 * 48 * 48 // 2


def test_layers_that_the_rules_tell_apart_are_not_fused():
    in_c = OperatorRule(types=("DEPTHWISE_CONV_2D",), kernel=Kernel.PORTABLE)
    module = compiled(depthwise(expanded(0, 24, 24, 16)), in_c)
    forms = [{routine.form for routine in module.routines[one.node]} for one in module.layers]
    assert forms == [{"helium"}, {"portable"}]
