"""The Helium kernels that only some shapes reach, each with proof that it was the one chosen."""

import numpy as np
import pytest

from helia_aot.targets.helium.linear.conv.conv_windows import Bias
from tests.support.batch import Case, check
from tests.support.helium import BUILDS, built
from tests.support.int8_layers import Stack
from tests.support.model_builder import SAME, VALID, GraphBuilder, options
from tests.support.wide_layers import DynamicRangeStack, FloatStack, HalfStack


def kernel_values(cases, build, template):
    helpers = (kernel.helper for kernel in built(cases, build).kernels)
    return [helper.values for helper in helpers if helper.template == template]


def int8(seed, *shape):
    return Stack(GraphBuilder(), np.random.default_rng(seed), (1, *shape))


@pytest.mark.parametrize("build", BUILDS)
def test_a_shallow_convolution_fills_its_idle_lanes(build):
    stacks = [
        int8(0, 24, 24, 3).conv(8, (3, 3), (2, 2)),
        int8(1, 12, 12, 6).conv(16, (3, 3)),
        int8(2, 24, 24, 4).conv(24, (1, 1)),
        int8(5, 24, 24, 4).conv(24, (1, 1)),
        int8(3, 28, 28, 1).conv(4, (3, 3)),
        int8(4, 28, 28, 1).conv(8, (3, 3)).pool((2, 2)),
    ]
    kernels = kernel_values([Case(stack.build()) for stack in stacks], build, "conv_s8")
    windows = [kernel["window"] for kernel in kernels]
    assert {insert.size for window in windows for insert in window.inserts} >= {2, 4, 7}
    assert {window.bias for window in windows} == set(Bias)
    assert all(not kernel["finish"].is_partial for kernel in kernels)


@pytest.mark.qemu
def test_a_tile_is_unrolled_only_if_its_stores_reach_all_of_its_sums():
    """The dense layer's weights make more code look cheap."""
    stacks = [int8(0, 8, 8, 8).conv(channels, (1, 1)) for channels in (72, 144)]
    for stack in stacks:
        stack.pool((2, 2), name="AVERAGE_POOL_2D").dense(100, 16 * stack.shape[3])
    built([Case(stack.build()) for stack in stacks], "gcc")


@pytest.mark.qemu
def test_a_convolution_may_make_only_one_pixel():
    stack = int8(0, 1, 22, 3).conv(16, (1, 21), (1, 3), padding=VALID)
    (kernel,) = kernel_values([Case(stack.build())], "gcc", "conv_s8")
    assert kernel["has_lone"] and kernel["window"].aligned


@pytest.mark.parametrize("build", BUILDS)
def test_a_deep_convolution_skips_its_padding_and_sums_an_odd_pixel_alone(build):
    stacks = [
        int8(0, 8, 8, 32).conv(64, (3, 3)).pool((2, 2)),
        int8(1, 12, 10, 16).conv(48, (3, 3), (2, 2)),
        int8(2, 1, 15, 128).conv(128, (1, 1)),
    ]
    kernels = kernel_values([Case(stack.build()) for stack in stacks], build, "conv_s8")
    assert sorted(kernel["has_edges"] for kernel in kernels) == [False, True, True]
    assert all(kernel["lone"] for kernel in kernels)


def test_a_window_for_two_pixels_is_never_wider_than_a_line():
    check([Case(int8(0, 14, 2, 1).conv(1, (3, 3)).build())], "host")


@pytest.mark.parametrize("build", BUILDS)
def test_a_small_depthwise_map_keeps_its_channels_in_the_lanes(build):
    stacks = [int8(seed, 6, 6, 47).conv(47, (3, 3), (2, 2), groups=None) for seed in range(6)]
    slope = options("LeakyRelu", alpha=0.1)
    for stack in stacks[::2]:
        stack.add("LEAKY_RELU", [], stack.shape, (0.03, -90), slope)
    stacks.append(int8(6, 27, 1, 40).conv(40, (27, 1), padding=VALID, groups=None))
    stacks.append(int8(7, 1, 23, 32).conv(32, (1, 11), (1, 2), (1, 2), VALID, groups=None))
    stacks.append(int8(8, 4, 1, 16).conv(16, (1, 1), (2, 2), groups=None))
    kernels = kernel_values([Case(stack.build()) for stack in stacks], build, "depthwise_lanes")
    assert {kernel["taps"] for kernel in kernels if kernel["walks"]} == {11, 27}
    assert {kernel["taps"] for kernel in kernels if not kernel["walks"]} == {1, 9}
    assert {kernel["form"].looks_up for kernel in kernels} == {False, True}


@pytest.mark.parametrize("build", BUILDS)
def test_neighbouring_pixels_of_a_signal_share_the_lanes(build):
    shapes = (30, 1, 40), (1, 18, 12), (2, 10, 24)
    taps = (3, 1), (1, 3), (1, 3)
    layers = enumerate(zip(shapes, taps, strict=True))
    stacks = [int8(n, *one).conv(one[2], k, padding=VALID, groups=None) for n, (one, k) in layers]
    module = built([Case(stack.build()) for stack in stacks], build)
    calls = [call for layer in module.layers for call in layer.kernel_calls()]
    assert [call.fields["groups"] for call in calls] == [5, 3, 3]


@pytest.mark.parametrize("build", BUILDS)
def test_only_depthwise_strips_at_the_sides_are_masked(build):
    stacks = [
        int8(0, 24, 24, 16).conv(16, (3, 3), groups=None),
        int8(1, 47, 45, 12).conv(12, (3, 3), (2, 2), groups=None),
        int8(2, 25, 5, 40).conv(40, (3, 3), groups=None),
        int8(3, 300, 1, 16).conv(16, (41, 1), groups=None),
        int8(4, 70, 19, 8).conv(8, (5, 5), groups=None),
        int8(5, 12, 12, 136).conv(136, (3, 3), groups=None),
    ]
    kernels = kernel_values([Case(stack.build()) for stack in stacks], build, "depthwise_s8")
    assert any(kernel["maskings"] == [False, True] and kernel["fills_ends"] for kernel in kernels)
    assert any(kernel["maskings"] == [True] for kernel in kernels)
    steps = {type(step) for kernel in kernels for _, step in kernel["stores"]}
    assert steps == {int, str}


@pytest.mark.parametrize("build", BUILDS)
def test_one_factor_rounds_every_tie_away_from_zero(build):
    """Each channel's bias is a tie, and the input moves its sum a little to either side."""
    cases = []
    for shift, zero_point in (1, 3), (7, 127), (11, -127), (11, 127), (13, -127):
        g, ties = GraphBuilder(), (2 * (np.arange(-128, 128) - zero_point) + 1) << shift
        scale = 2.0 ** -(shift + 1)
        weights = g.constant(np.ones((256, 1)), "int8", (scale, 0))
        operands = g.input((1, 1), "int8", (1.0, 0)), weights, g.constant(ties, "int32", (scale, 0))
        output = g.tensor((1, 256), "int8", (1.0, zero_point))
        g.op("FULLY_CONNECTED", operands, output, options("FullyConnected"))
        g.graph.outputs.append(output)
        cases.append(Case(g.build(), [[np.array([[x]], np.int8)] for x in range(-3, 4)]))
    kernels = kernel_values(cases, build, "requantize_row_s8")
    assert {kernel["form"].fixes_ties for kernel in kernels} == {False, True}
    assert all(kernel["shuffle"] for kernel in kernels)


@pytest.mark.parametrize("build", BUILDS)
def test_pixels_share_float_weights_in_tiles(build):
    rng = np.random.default_rng(0)
    stacks = [
        HalfStack(rng, (1, 1, 41, 16)).conv(22, (1, 5)).pool((1, 2)),
        DynamicRangeStack(rng, (1, 6, 20, 9)).conv(14, (3, 3)).pool((2, 3)),
        FloatStack(rng, (2, 5, 20, 1)).conv(8, (3, 3), padding=VALID),
        FloatStack(rng, (1, 9, 16, 10)).conv(10, (3, 3), groups=None),
        FloatStack(rng, (1, 9, 19, 72)).conv(72, (3, 3), (2, 2), groups=None),
        FloatStack(rng, (1, 1, 90, 8)).conv(8, (1, 3), dilation=(1, 2), groups=None),
        HalfStack(rng, (2, 3, 2, 40)).conv(30, (1, 1)),
        FloatStack(rng, (1, 30, 3, 1)).conv(8, (4, 3), padding=SAME).pool((3, 3)),
        DynamicRangeStack(rng, (2, 21, 10, 2)).conv(30, (6, 5), (2, 2), padding=SAME),
    ]
    kernels = kernel_values([stack.case() for stack in stacks], build, "weighted_f32")
    assert {kernel["stored"] for kernel in kernels} == {"float16", "int8", "float32"}
    assert all(kernel["tile"] for kernel in kernels)
    assert sum(kernel["tile"].row is not None for kernel in kernels) == 2


def nearest(dtype, channels, width):
    g, quant = GraphBuilder(), None if dtype == "float32" else (0.1, 0)
    inputs = [g.input([1, 3, 19, channels], dtype, quant), g.constant([7, width], "int32")]
    output = g.output([1, 7, width, channels], dtype, quant)
    g.op("RESIZE_NEAREST_NEIGHBOR", inputs, output, options("ResizeNearestNeighbor"))
    return Case(g.build())


@pytest.mark.parametrize("build", BUILDS[1:])
def test_pixels_that_fit_a_lane_are_resized_in_vectors(build):
    pixels = [("int8", 1), ("int8", 2), ("float32", 1)]
    cases = [nearest(*pixel, width) for pixel in pixels for width in (37, 38, 45)]
    forms = {(k["word"], k["doubles"]) for k in kernel_values(cases, build, "resize_nearest")}
    assert forms == {(1, False), (1, True), (2, False), (2, True), (4, False)}
