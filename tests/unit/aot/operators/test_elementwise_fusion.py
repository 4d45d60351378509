import numpy as np
import pytest

from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.elementwise import every_value, pick, random_values
from tests.support.model_builder import RELU, GraphBuilder, options

COMPILED = TARGETS[1:]
SHAPE = [256]


def layer_types(graph, target, runs=None):
    return [layer.node.type for layer in check([Case(graph.build(), runs)], target).layers]


def int8(make, scale, zero_point):
    return make(SHAPE, "int8", (scale, zero_point))


@pytest.mark.parametrize("target", COMPILED)
def test_a_chain_through_floats_and_a_swish_is_one_table(target):
    g = GraphBuilder()
    x = int8(g.input, 0.04, 5)
    gate = g.op("LOGISTIC", [x], int8(g.tensor, 1 / 256, -128))
    swish = g.op("MUL", [x, gate], int8(g.tensor, 0.02, -110), options("Mul"))
    real = g.op("DEQUANTIZE", [swish], g.tensor(SHAPE, "float32"))
    square = g.op("SQUARE", [real], g.tensor(SHAPE, "float32"))
    stored = g.op("QUANTIZE", [square], int8(g.tensor, 0.1, -128))
    g.op(
        "SUB", [g.constant(77, "int8", (0.1, 0)), stored], int8(g.output, 0.11, 60), options("Sub")
    )
    assert layer_types(g, target, [[every_value("int8")]]) == ["LOOKUP"]


@pytest.mark.parametrize("target", COMPILED)
def test_a_step_that_is_also_an_output_is_kept(target):
    g = GraphBuilder()
    middle = g.op("TANH", [int8(g.input, 0.03, 0)], int8(g.output, 1 / 128, 0))
    g.op("LOGISTIC", [middle], int8(g.output, 1 / 256, -128))
    assert layer_types(g, target) == ["TANH", "LOGISTIC"]


@pytest.mark.parametrize("target", COMPILED)
def test_clamps_and_changes_of_sign_need_no_table(target):
    g = GraphBuilder()
    g.op("RELU", [int8(g.input, 0.1, -7)], int8(g.output, 0.1, -7))
    g.op("QUANTIZE", [g.input(SHAPE, "uint8", (0.1, 130))], int8(g.output, 0.1, 2))
    g.op("QUANTIZE", [g.input(SHAPE, "uint8", (0.1, 100))], int8(g.output, 0.1, 2))
    g.op("QUANTIZE", [int8(g.input, 0.1, 3)], int8(g.output, 0.1, 3))
    module = check([Case(g.build())], target)
    assert (len(module.layers), module.weights_bytes) == (3, 0)


@pytest.mark.parametrize("target", COMPILED)
@pytest.mark.parametrize(
    ("first_activation", "expected"), [(0, ["FLOAT_PAIR"]), (RELU, ["MUL", "ADD"])]
)
def test_a_float_batch_norm_is_one_pass(first_activation, expected, target):
    g, shape = GraphBuilder(), [1, 47, 3]
    scale, shift = (
        g.constant(row, "float32") for row in np.random.default_rng(0).normal(size=(2, 3))
    )
    table = options("Mul", fusedActivationFunction=first_activation)
    scaled = g.op("MUL", [g.input(shape, "float32"), scale], g.tensor(shape, "float32"), table)
    g.op(
        "ADD",
        [shift, scaled],
        g.output(shape, "float32"),
        options("Add", fusedActivationFunction=RELU),
    )
    assert layer_types(g, target) == expected


def int8_batch_norm(rng):
    g, channels = GraphBuilder(), pick(rng, 3, 9, 24, 64)
    shape, after_relu = [1, 47, channels], pick(rng, True, False)
    source = g.input(shape, "int8", (rng.uniform(0.02, 0.05), -128 if after_relu else 9))
    factors, terms = (
        g.constant(random_values(rng, [channels], "int8"), "int8", (rng.uniform(0.003, 0.01), zero))
        for zero in (pick(rng, -128, 0), 11)
    )
    scaled = g.tensor(shape, "int8", (rng.uniform(0.03, 0.06), pick(rng, -128, -50)))
    g.op(
        "MUL", [source, factors], scaled, options("Mul", fusedActivationFunction=pick(rng, 0, RELU))
    )
    output = g.output(shape, "int8", (rng.uniform(0.03, 0.06), -70))
    g.op(pick(rng, "ADD", "SUB"), pick(rng, [scaled, terms], [terms, scaled]), output)
    return Case(g.build())


@pytest.mark.parametrize("target", COMPILED)
def test_an_int8_batch_norm_is_one_pass(target):
    module = check([*map(int8_batch_norm, seeds(10))], target)
    assert [layer.node.type for layer in module.layers] == ["CHANNEL_LINES"] * 10


def signed_batch_norm(rng):
    """Its products change sign, where MUL rounds differently. Each channel sees every input."""
    g, shape = GraphBuilder(), [1, 256, pick(rng, 16, 20, 40)]
    factors, terms = (
        g.constant(rng.integers(-100, 128, shape[2]), "int8", (rng.uniform(0.007, 0.008), -128))
        for _ in range(2)
    )
    source = g.input(shape, "int8", (rng.uniform(0.03, 0.04), 9))
    scaled = g.tensor(shape, "int8", (rng.uniform(0.04, 0.06), -4))
    g.op("MUL", [source, factors], scaled, options("Mul"))
    g.op("ADD", [scaled, terms], g.output(shape, "int8", (rng.uniform(0.03, 0.06), -30)))
    inputs = np.arange(256).astype(np.int8).repeat(shape[2]).reshape(shape)
    return Case(g.build(), [[inputs]])


@pytest.mark.parametrize("target", COMPILED)
def test_a_batch_norm_has_the_same_slopes_on_both_sides_of_zero(target):
    module = check([*map(signed_batch_norm, seeds(3))], target)
    fits = [layer.node.options.sides for layer in module.layers]
    slopes = [[[line.slope for line in side] for side in sides] for sides in fits if sides[1:]]
    assert slopes and all(np.array_equal(below, above) for below, above in slopes)


def quant(rng):
    return rng.uniform(0.01, 0.08), pick(rng, -128, 0, int(rng.integers(-100, 100)))


def prelu(rng):
    """As one operator, or spelt out. Each channel sees every input."""
    g, channels = GraphBuilder(), pick(rng, 2, 6, 16, 21, 136)
    shape = [1, 256 + pick(rng, 0, 1), channels]
    scale, zero_point = quant(rng)
    source = g.input(shape, "int8", (scale, zero_point))
    slopes = random_values(rng, [channels], "int8")
    slopes = g.constant(slopes, "int8", (rng.uniform(0.001, 0.0039), pick(rng, -128, -20)))
    output_quant = quant(rng)
    if pick(rng, True, False):
        g.op("PRELU", [source, slopes], g.output(shape, "int8", output_quant))
    else:
        below = g.op(
            "MUL", [source, slopes], g.tensor(shape, "int8", (2 * scale, 3)), options("Mul")
        )
        both = [
            g.op("QUANTIZE", [t], g.tensor(shape, "int8", output_quant)) for t in (source, below)
        ]
        g.op("MAXIMUM", both, g.output(shape, "int8", output_quant))
    inputs = np.arange(shape[1]).astype(np.int8).repeat(channels).reshape(shape)
    return Case(g.build(), [[inputs]])


@pytest.mark.parametrize("target", COMPILED)
def test_a_prelu_is_one_pass_however_it_is_spelt(target):
    module = check([*map(prelu, seeds(8))], target)
    assert [layer.node.type for layer in module.layers] == ["CHANNEL_LINES"] * 8
