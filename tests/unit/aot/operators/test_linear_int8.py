import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, compile_model, load_model
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.helium import rectified
from tests.support.int8_layers import Stack, activation_quant, weights_and_bias, window_outputs
from tests.support.model_builder import SAME, VALID, GraphBuilder, options

DEPTHS = [1, 2, 3, 4, 6, 8, 9, 12, 16, 24, 33, 64]


def random_window(rng):
    """An image or a signal on either axis, and a window over it."""
    moves = np.array([(1, 1), (1, 1), (0, 1), (1, 0)][rng.integers(4)])
    size = 1 + moves * rng.integers(0, 14 if moves.all() else 60, 2)
    window = {
        "taps": tuple(1 + moves * rng.choice([0, 1, 2, 2, 2, 4, 6 if moves.all() else 18], 2)),
        "stride": tuple(1 + moves * rng.choice([0, 0, 0, 1, 2], 2)),
        "dilation": tuple(1 + moves * rng.choice([0, 0, 0, 0, 1, 3], 2)),
        "padding": int(rng.choice([SAME, VALID])),
    }
    return (rng.choice([1, 1, 1, 2]), *size), window


def conv(rng):
    size, window = random_window(rng)
    stack = Stack(GraphBuilder(), rng, (*size, rng.choice(DEPTHS)))
    return stack.conv(rng.choice([*DEPTHS, 5, 130, 260]), **window)


def conv_and_pool(rng):
    stack = conv(rng)
    batch, height, width, channels = stack.shape
    if 1 in (height, width) and rng.random() < 0.5:
        stack.reshape(batch, width, height, channels)
    return stack.pool(
        np.minimum(rng.integers(1, 4, 2), stack.shape[1:3]), rng.choice([SAME, VALID])
    )


def overhanging_pool(rng):
    """SAME pools whose first or last windows are partial, over one chunk or many."""
    size = np.where([(1, 1), (0, 1), (1, 0)][rng.integers(3)], rng.integers(2, 30, 2), 1)
    stack = Stack(GraphBuilder(), rng, (rng.choice([1, 1, 2]), *size, rng.choice(DEPTHS[:9])))
    stack.conv(rng.choice([5, 8, 16, 64]), np.minimum(size, 3))
    return stack.pool([(2, 2), (3, 3), (1, 4), (4, 2)][rng.integers(4)], SAME)


def narrow_conv(rng):
    """So few channels that one window makes several pixels."""
    size = [(12, 24), (1, 48), (48, 1)][rng.integers(3)]
    stack = Stack(GraphBuilder(), rng, (rng.choice([1, 2]), *size, rng.integers(1, 5)))
    taps, stride = np.minimum(size, rng.integers(1, 4, 2)), rng.choice([1, 1, 2], 2)
    stack.conv(rng.choice([1, 2, 3, 4, 6, 8]), taps, stride)
    return stack.pool(np.minimum(stack.shape[1:3], 2)) if rng.random() < 0.4 else stack


def skipped_padding(rng):
    """Whole vectors in each tap, on a map so small that its edges count."""
    shape = rng.choice([1, 1, 2]), *rng.integers(4, 11, 2), rng.choice([16, 32, 48])
    taps = [(3, 3), (3, 3), (5, 3), (2, 2), (3, 1)][rng.integers(5)]
    stack = Stack(GraphBuilder(), rng, shape)
    stack.conv(rng.choice([31, 40, 64]), taps, rng.choice([1, 1, 1, 2], 2))
    return stack.pool((2, 2), rng.choice([SAME, VALID])) if rng.random() < 0.4 else stack


def strided_shallow_conv(rng):
    """A tall window over one or two channels, whose rows are worth interleaving."""
    stack = Stack(GraphBuilder(), rng, (rng.choice([1, 2]), *rng.integers(30, 40, 2), 1))
    return stack.conv(rng.choice([4, 8]), (rng.choice([8, 10]), 8), (2, rng.integers(1, 3)))


def with_activation(rng):
    """A function of one byte joins the layer before it."""
    stack = [conv, conv_and_pool, depthwise, small_depthwise][rng.integers(4)](rng)
    slope = options("LeakyRelu", alpha=rng.uniform(-0.2, 0.5))
    return stack.add("LEAKY_RELU", [], stack.shape, activation_quant(rng), slope)


def grouped_conv(rng):
    (size, window), groups = random_window(rng), rng.integers(2, 5)
    stack = Stack(GraphBuilder(), rng, (*size, groups * rng.choice([1, 3, 8])))
    return stack.conv(groups * rng.choice([1, 3, 8]), groups=groups, **window)


def depthwise(rng):
    (size, window), depth = random_window(rng), rng.choice(DEPTHS)
    stack = Stack(GraphBuilder(), rng, (*size, depth))
    return stack.conv(depth * rng.choice([1, 1, 1, 1, 2, 3]), groups=None, **window)


def small_depthwise(rng):
    """Maps and windows so small that the channels stay in the lanes."""
    size, taps = [((5, 4), (3, 3)), ((1, 20), (1, 3)), ((9, 1), (2, 1))][rng.integers(3)]
    channels = rng.choice([16, 30, 45, 64])
    stack = Stack(GraphBuilder(), rng, (rng.choice([1, 2]), *size, channels))
    window = rng.choice([1, 2], 2), rng.choice([1, 1, 2], 2), rng.choice([SAME, VALID])
    return stack.conv(channels, taps, *window, groups=None)


def dense(rng):
    shape = rng.choice([1, 1, 1, 2, 7]), rng.choice([*DEPTHS, 113, 128, 300, 1001])
    return Stack(GraphBuilder(), rng, shape).dense(rng.choice([*DEPTHS, 130]))


def ragged_dense(rng):
    """So many channels that the zeros which would fill each last vector are left out."""
    depth = 16 * rng.choice([0, 1, 6, 8, 15]) + rng.integers(1, 9)
    return Stack(GraphBuilder(), rng, (1, depth)).dense(rng.integers(130, 140))


def wide_border(rng):
    stack = Stack(
        GraphBuilder(), rng, (rng.choice([1, 2]), *rng.integers(8, 22, 2), rng.choice(DEPTHS[:9]))
    )
    taps, dilation = rng.integers(2, 5, 2), rng.integers(3, 7, 2)
    stack.conv(rng.choice(DEPTHS[:9]), taps, rng.choice([1, 1, 2], 2), dilation)
    return stack.pool((2, 2), SAME) if rng.random() < 0.3 else stack


def separable_stack(rng):
    """Layers that run in place, with channels that are constant where the scales are wild."""
    stack = Stack(GraphBuilder(), rng, (1, *rng.integers(4, 20, 2), 3)).conv(16, (3, 3))
    for channels in rng.choice([8, 20, 32], 2):
        stack.conv(stack.shape[3], (3, 3), stride=[rng.integers(1, 3)] * 2, groups=None)
        stack.conv(channels, (1, 1))
    return stack.reshape(1, np.prod(stack.shape)).dense(12).dense(3)


def deep_stack(rng):
    """More shapes than get fast kernels, so that the rest are compact."""
    stack = Stack(GraphBuilder(), rng, (1, 5, 4, 3))
    for channels in range(5, 19):
        stack.conv(channels, rng.integers(1, 4, 2))
    return stack


def deep_separable_stack(rng):
    """So many layers that the depthwise kernels are compact too."""
    stack = Stack(GraphBuilder(), rng, (1, 5, 4, 3))
    for channels in range(8, 28):
        stack.conv(channels, (1, 1)).conv(channels, rng.choice([3, 5], 2), groups=None)
    return stack


def large_image(rng):
    """Offsets beyond 16 bits, and rows beyond an immediate's reach."""
    stack = Stack(GraphBuilder(), rng, (1, 70, 90, 12))
    return stack.conv(12, (3, 3), (2, 3), groups=[1, None][rng.integers(2)])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "make, count",
    [
        (conv, 24),
        (conv_and_pool, 12),
        (overhanging_pool, 10),
        (narrow_conv, 12),
        (skipped_padding, 8),
        (strided_shallow_conv, 3),
        (with_activation, 10),
        (grouped_conv, 5),
        (depthwise, 24),
        (small_depthwise, 12),
        (dense, 20),
        (ragged_dense, 5),
        (wide_border, 6),
        (separable_stack, 4),
        (deep_stack, 1),
        (deep_separable_stack, 1),
        (large_image, 2),
    ],
)
def test_layers_equal_tflite_micro(make, count, target):
    check([Case(make(rng).build()) for rng in seeds(count)], target)


def transposed_conv(rng):
    g, padding, dtype = (
        GraphBuilder(),
        int(rng.choice([SAME, VALID])),
        rng.choice(["int8", "float32"]),
    )
    taps, stride, (depth, channels) = (
        rng.integers(1, 6, 2),
        rng.integers(1, 4, 2),
        rng.choice(DEPTHS[:8], 2),
    )
    size = taps + rng.integers(0, 9, 2)
    shape = (1, *size, channels)
    source_shape = (1, *map(window_outputs, size, taps, stride, (1, 1), [padding] * 2), depth)
    quants = (activation_quant(rng), activation_quant(rng)) if dtype == "int8" else (None, None)
    if dtype == "int8":
        weights, bias = weights_and_bias(g, rng, (channels, *taps, depth), 0, *quants)
    else:
        weights, bias = (
            g.constant(rng.normal(size=s), dtype) for s in ((channels, *taps, depth), channels)
        )
    table = options(
        "TransposeConv", padding=padding, strideH=int(stride[0]), strideW=int(stride[1])
    )
    inputs = [g.constant(shape, "int32"), weights, g.input(source_shape, dtype, quants[0]), bias]
    g.op("TRANSPOSE_CONV", inputs, g.output(shape, dtype, quants[1]), table)
    return Case(g.build())


@pytest.mark.parametrize("target", TARGETS)
def test_transposed_convolution(target):
    check([*map(transposed_conv, seeds(10))], target)


def mostly_silent(rng):
    """A layer with only six channels that vary."""
    g = GraphBuilder()
    stack = Stack(g, rng, (1, 6, 6, 4)).conv(32, (1, 1))
    weights = g.model.buffers[g.graph.tensors[g.graph.operators[0].inputs[1]].buffer]
    weights.data = np.where(np.arange(32 * 4) < 6 * 4, weights.data, 0).astype(np.uint8)
    return stack


def with_silent_channels(rng):
    return mostly_silent(rng).conv(32, (3, 3), padding=VALID, groups=None).conv(5, (1, 1)).build()


@pytest.mark.parametrize("target", TARGETS[1:])
def test_constant_channels_are_removed_and_results_stay(target):
    models = [*map(with_silent_channels, seeds(4))]
    check([*map(Case, models)], target)
    for model in models:
        module = compile_model(load_model(model), CompileOptions())
        assert module.layers[0].node.output.shape[3] <= 8


def with_unusual_pad(rng, margins, has_value):
    stack = mostly_silent(rng)
    operands = [stack.g.constant(margins, "int32")]
    operands += [stack.g.constant([77], "int8", stack.quant)] if has_value else []
    shape = stack.shape + np.reshape(margins, (4, 2)).sum(axis=1)
    stack.add("PAD", operands, shape, stack.quant, None)
    return stack.conv(shape[3], (3, 3), padding=VALID, groups=None) if has_value else stack


def test_a_pad_may_have_a_value_or_flat_margins():
    """Neither is then taken for a border of zeros round the image."""
    pads = ([(0, 0), (1, 1), (1, 1), (0, 0)], True), ([0] * 6 + [32, 0], False)
    stacks = [with_unusual_pad(rng, *pad) for pad in pads for rng in seeds(2)]
    check([Case(stack.conv(5, (1, 1)).build()) for stack in stacks], "host")


def with_odd_channels(rng):
    """Two separable blocks. The first has its padding apart, and a dense layer ends the second."""
    first, second = rng.choice([6, 7, 10, 13, 25], 2)
    stack = Stack(GraphBuilder(), rng, (1, 7, 7, 3)).conv(first, (3, 3))
    margins = stack.g.constant([(0, 0), (0, 1), (0, 1), (0, 0)], "int32")
    stack.add("PAD", [margins], (1, 8, 8, first), stack.quant, None)
    stack.conv(first, (3, 3), stride=(2, 2), padding=VALID, groups=None).conv(second, (1, 1))
    stack.conv(second, (3, 3), groups=None).pool((2, 2), SAME)
    return stack.reshape(1, np.prod(stack.shape)).dense(5).build()


@pytest.mark.parametrize("target", TARGETS[1:3])
def test_depthwise_layers_get_whole_words_of_channels(target):
    module = check([Case(with_odd_channels(rng)) for rng in seeds(6)], target)
    outputs = [layer.node.output for layer in module.layers if "DEPTHWISE" in layer.node.type]
    assert {output.shape[3] % 4 for output in outputs} == {0}


def test_channels_are_not_rounded_up_where_their_neighbours_would_pay_more():
    def block(depth, taps):
        return rectified(6, 6, depth).conv(9, taps).conv(9, (3, 3), groups=None)

    stacks = [
        block(8, (1, 1)).conv(8, (1, 1)),
        block(32, (3, 3)).conv(8, (1, 1)),
        block(8, (1, 1)).reshape(1, 6 * 6 * 9).dense(100),
    ]
    modules = (compile_model(load_model(stack.build()), CompileOptions()) for stack in stacks)
    depths = [
        next(one.node.output.shape[3] for one in module.layers if "CONV" in one.node.type)
        for module in modules
    ]
    assert depths == [12, 9, 9]


@pytest.mark.parametrize("target", TARGETS)
def test_one_dense_scale_is_worked_out_in_double(target):
    """Biases on either side of a rounding step, which a float32 product of scales would move."""
    source, weight, result = np.float32([0.0016369617, 0.0012697867, 10.409735])
    biases = 100.5 * result / source / weight + np.arange(-100, 100)
    g = GraphBuilder()
    inputs = [
        g.input((1, 1), "int8", (source, 0)),
        g.constant(np.zeros((200, 1)), "int8", (weight, 0)),
        g.constant(biases, "int32", (source * weight, 0)),
    ]
    g.op("FULLY_CONNECTED", inputs, g.output((1, 200), "int8", (result, 0)))
    check([Case(g.build())], target)


@pytest.mark.parametrize("target", TARGETS[1:])
@pytest.mark.parametrize("shape, dilation", [((1, 24, 24, 16), (6, 6)), ((1, 11, 23, 21), (12, 4))])
def test_wide_dilation_needs_no_whole_padded_copy(shape, dilation, target):
    stack = Stack(GraphBuilder(), np.random.default_rng(0), shape).conv(
        3, (3, 3), dilation=dilation
    )
    module = check([Case(stack.build())], target)
    assert module.ram_bytes < np.prod(shape) + np.prod(stack.shape) + 3500
