"""The int8 kernels of the small cores, on the layers that bring out each one's special cases."""

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, Cpu, compile_model, load_model
from packager.card.rules_file import read_rules
from packager.native import toolchain
from tests.support.batch import SMALL_CORES, Case, check, seeds, templates_of
from tests.support.int8_layers import Stack
from tests.support.model_builder import SAME, VALID, GraphBuilder, options

M4, M0 = "cortex-m4", "cortex-m0plus"
on_qemu = pytest.mark.qemu


def compiled(stack, cpu):
    return compile_model(load_model(stack.build()), CompileOptions("t", Cpu(cpu)))


def add_layer(stack, values, zero_point=-128, spread=1.0):
    """A dense layer or a VALID convolution with these weights, and scales that suit them."""
    g, channels, (scale, source_zero) = stack.g, len(values), stack.quant
    typical = spread / (2 * np.sqrt((values.astype(float) ** 2).sum() / channels))
    scales = typical * stack.rng.uniform(0.5, 1, channels) * 0.05 / scale
    biases = source_zero * values.reshape(channels, -1).sum(axis=1)
    operands = (
        g.constant(values, "int8", (scales, 0, 0)),
        g.constant(biases, "int32", (scales * scale, 0)),
    )
    if values.ndim == 2:
        table = options("FullyConnected")
        return stack.add("FULLY_CONNECTED", operands, (1, channels), (0.05, zero_point), table)
    size = np.subtract(stack.shape[1:3], values.shape[1:3]) + 1
    table = options("Conv2D", padding=VALID, strideH=1, strideW=1)
    return stack.add(
        "CONV_2D", operands, (stack.shape[0], *size, channels), (0.05, zero_point), table
    )


def with_room(rng, batch, size, depth):
    """An image after a pool, so that the model's peak leaves later layers RAM to spare."""
    stack = Stack(GraphBuilder(), rng, (batch, *(5 * np.array(size)), depth))
    return stack.pool((5, 5))


def three_by_three(rng):
    size, depth = rng.integers(8, 13, 2), rng.choice([16, 20, 36])
    is_pooled = rng.random() < 0.3
    stack = with_room(rng, rng.choice([1, 1, 2]), size + size % 2 * is_pooled, depth)
    stack.conv(rng.choice([14, 16, 24]), (3, 3), padding=rng.choice([SAME, VALID]))
    return Case((stack.pool((2, 2)) if is_pooled else stack).build())


def extreme_three_by_three():
    """Every term of the filters and of the patches is as large as it can be."""
    rng = np.random.default_rng(0)
    signs = np.array([[1, 1, 1], [1, -1, 1]])
    filters = [sign * np.outer(a, b) for a in signs for b in signs for sign in (1, -1)] * 2
    values = np.where(np.array(filters) > 0, 127, -128)[..., None].repeat(16, axis=3)
    stack = add_layer(with_room(rng, 1, (10, 10), 16), values, zero_point=3, spread=0.1)
    squares = np.indices((10, 10)).sum(axis=0) % 2
    images = np.zeros((10, 10)), np.ones((10, 10)), squares
    runs = [np.kron(255 * image - 128, np.ones((5, 5)))[None, ..., None] for image in images]
    return Case(stack.build(), [[run.repeat(16, axis=3).astype(np.int8)] for run in runs])


@on_qemu
def test_the_winograd_form_is_exact():
    cases = [*map(three_by_three, seeds(8)), extreme_three_by_three()]
    module = check(cases, M4)
    convolutions = [layer for layer in module.layers if layer.node.type == "CONV_2D"]
    assert all(layer.kernel_calls()[0].helper.key == "winograd_walk" for layer in convolutions)


@pytest.mark.parametrize("cpu", [M4, M0])
@pytest.mark.parametrize("padding", [SAME, VALID])
@pytest.mark.parametrize("side, depth, channels", [(24, 64, 64), (8, 64, 64), (6, 256, 32)])
def test_ram_stays_within_a_tenth_of_the_cortex_m55s(side, depth, channels, padding, cpu):
    def stack():
        length = side + 2 * (padding == VALID)
        layers = Stack(GraphBuilder(), np.random.default_rng(0), (1, length, length, depth))
        return layers.conv(channels, (3, 3), padding=padding)

    assert compiled(stack(), cpu).ram_bytes < 1.1 * compiled(stack(), "cortex-m55").ram_bytes


@pytest.mark.parametrize("cpu", [M4, M0])
def test_inverted_blocks_stay_within_a_tenth_of_the_cortex_m55s_ram(cpu):
    """Each output must start below its input, so some lie best in the middle of the arena."""

    def stack():
        layers = Stack(GraphBuilder(), np.random.default_rng(0), (1, 80, 80, 3))
        layers.conv(16, (3, 3), (2, 2)).conv(16, (3, 3), groups=None).conv(8, (1, 1))
        for stride in (2, 2), (1, 1):
            layers.conv(48, (1, 1)).conv(48, (3, 3), stride, groups=None).conv(8, (1, 1))
        return layers

    assert compiled(stack(), cpu).ram_bytes < 1.1 * compiled(stack(), "cortex-m55").ram_bytes


def small_deep_map(rng):
    shape = rng.choice([1, 1, 2]), *rng.integers(5, 8, 2), rng.choice([32, 35, 38, 96])
    stack = Stack(GraphBuilder(), rng, shape)
    taps, stride = rng.choice([3, 3, 4, 5], 2), [(1, 1), (1, 1), (2, 1), (1, 2)][rng.integers(4)]
    stack.conv(rng.choice([16, 19, 32]), taps, stride)
    return stack.pool((2, 2), rng.choice([SAME, VALID])) if rng.random() < 0.3 else stack


@pytest.mark.parametrize("target", SMALL_CORES)
def test_a_small_deep_map_is_padded_as_it_is_gathered(target):
    module = check([Case(small_deep_map(rng).build()) for rng in seeds(8)], target)
    assert "PAD" not in [layer.node.type for layer in module.layers]


def test_a_map_below_the_peak_keeps_its_padded_copy():
    stack = with_room(np.random.default_rng(0), 1, (8, 8), 32).conv(32, (3, 3))
    assert "PAD" in [layer.node.type for layer in compiled(stack, M4).layers]


def awkward_weights(rng):
    """Weights of -128, and sums too large to be multiplied by 256."""
    for shape in (1, 5, 4, 3), (1, 4, 5, 8), (1, 21):
        window = (3, 2, shape[3]) if len(shape) == 4 else shape[1:]
        values = rng.choice([-128, -128, -1, 127], (7, *window))
        yield add_layer(Stack(GraphBuilder(), rng, shape), values)
    for shape, window in ((1, 3, 5, 200), (3, 3, 200)), ((1, 2003), (2003,)):
        values = rng.choice([120, 127], (5, *window)) * np.resize([1, -1], (5,)).reshape(
            -1, *[1] * len(window)
        )
        yield add_layer(Stack(GraphBuilder(), rng, shape), values, zero_point=0, spread=0.03)


def on_rails(stack):
    shape = stack.g.graph.tensors[0].shape
    ends = [np.full(shape, end, np.int8) for end in (-128, 127)]
    mixed = stack.rng.choice([-128, 127], shape).astype(np.int8)
    return Case(stack.build(), [[values] for values in (*ends, mixed)])


@on_qemu
@pytest.mark.parametrize("cpu", [M4, M0])
def test_weights_and_sums_at_their_limits(cpu):
    check([*map(on_rails, awkward_weights(np.random.default_rng(0)))], cpu)


def after_relu(rng):
    depth, taps = rng.choice([16, 24, 40]), rng.choice([1, 3])
    stack = Stack(GraphBuilder(), rng, (1, *rng.integers(4, 8, 2), 4))
    add_layer(stack, rng.integers(-127, 128, (depth, 1, 1, 4)))
    stack.conv(rng.choice([16, 23, 32]), (taps, 3), [rng.integers(1, 3)] * 2)
    return stack.pool((2 - stack.shape[1] % 2, 2), SAME) if rng.random() < 0.5 else stack


@on_qemu
def test_the_cortex_m0plus_skips_the_zeros_of_a_relu():
    module = check([Case(after_relu(rng).build()) for rng in seeds(6)], M0)
    assert templates_of(module).count("stacked_products") >= 5


def test_a_max_pool_leaves_too_few_zeros_to_skip():
    rng = np.random.default_rng(0)
    stack = Stack(GraphBuilder(), rng, (1, 24, 24, 4))
    add_layer(stack, rng.integers(-127, 128, (16, 1, 1, 4))).pool((2, 2)).conv(16, (3, 3))
    assert "stacked_products" not in templates_of(compiled(stack, M0))


@on_qemu
def test_the_cortex_m0plus_gathers_long_windows_that_are_not_aligned():
    rng = np.random.default_rng(0)
    shapes = (33, (1, 1)), (25, (2, 3)), (30, (1, 2))
    stacks = [
        Stack(GraphBuilder(), rng, (1, 12, 14, depth)).conv(16, (3, 3), (1, 1), dilation, VALID)
        for depth, dilation in shapes
    ]
    module = check([Case(stack.build()) for stack in stacks], M0)
    units = [routine.helper.values.get("unit") for routine in module.kernels]
    assert sum(unit.by_pairs for unit in units if unit) == len(shapes)


@on_qemu
@pytest.mark.slow
@pytest.mark.parametrize("cpu", [M4, M0])
def test_clang_assembles_every_kernel(cpu):
    rng = np.random.default_rng(1)
    stacks = [*awkward_weights(rng), after_relu(rng)]
    stacks += [
        Stack(GraphBuilder(), rng, (1, 9, 7, 6)).conv(6, (3, 3)).pool((2, 2), SAME)
        for _ in range(6)
    ]
    cases = [three_by_three(rng), *(Case(stack.build()) for stack in stacks)]
    check(cases, cpu, compiler=toolchain.zig(cpu))


@pytest.mark.parametrize("cpu", [M4, "cortex-m3", M0])
def test_a_dense_layer_keeps_one_byte_for_each_weight(cpu):
    rng = np.random.default_rng(0)
    stack = add_layer(Stack(GraphBuilder(), rng, (1, 999)), rng.integers(-127, 128, (40, 999)))
    assert compiled(stack, cpu).weights_bytes < 1.04 * 40 * 999


@pytest.mark.parametrize("cpu", [M4, "cortex-m3"])
def test_a_convolution_keeps_one_byte_for_each_weight(cpu):
    stack = with_room(np.random.default_rng(0), 1, (10, 10), 32).conv(32, (3, 3))
    assert compiled(stack, cpu).weights_bytes < 1.1 * 32 * 9 * 32


@pytest.mark.parametrize("cpu", [M4, "cortex-m3", M0])
def test_the_steps_of_an_unrolled_network_share_their_weights(cpu):
    rng = np.random.default_rng(0)
    stack = Stack(GraphBuilder(), rng, (1, 200))
    weights = stack.g.constant(rng.integers(-127, 128, (200, 200)), "int8", (0.001, 0))
    for step in range(4):
        quant = 0.05 + 0.01 * step, step
        stack.add("FULLY_CONNECTED", [weights], (1, 200), quant, options("FullyConnected"))
    assert compiled(stack, cpu).weights_bytes < 1.1 * 200 * 200


@pytest.mark.parametrize("cpu", [M4, M0])
def test_a_rule_that_asks_for_c_gets_it(cpu, tmp_path):
    stack = Stack(GraphBuilder(), np.random.default_rng(0), (1, 6, 6, 8))
    model = load_model(stack.conv(8, (3, 3)).conv(8, (3, 3), groups=None).dense(5, 288).build())
    (tmp_path / "rules.yaml").write_text("operators: [{kernel: portable}]")
    module = compile_model(
        model, CompileOptions("t", Cpu(cpu), rules=read_rules(tmp_path / "rules.yaml"))
    )
    assert {routine.form for routine in module.kernels} == {"portable"}
