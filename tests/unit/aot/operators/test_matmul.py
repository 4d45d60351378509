import os

import numpy as np
import pytest

from helia_aot.compiler import load_model
from helia_aot.errors import CompileError
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.int8_layers import activation_quant
from tests.support.model_builder import GraphBuilder, options
from tests.support.wide_layers import TOLERANCE

FIRST, TIMES = int(os.environ.get("FIRST", 0)), int(os.environ.get("TIMES", 1))
SIZES = [1, 2, 3, 8, 9, 16, 25, 64, 83]
BATCHES = [((), ()), ((2,), (2,)), ((3,), ()), ((1,), (2,)), ((2, 1), (1, 3)), ((1, 2), (1, 1))]


def quantisations(rng, dtype, depth):
    """For the left side, the right side and the output."""
    if dtype == "float32":
        return None, None, None
    sides = [activation_quant(rng) for _ in range(3)]
    (left, _), (right, _), _ = sides = sides if dtype == "int8" else [(s, 0) for s, _ in sides]
    spread = np.sqrt(depth) * np.iinfo(dtype).max * rng.uniform(0.5, 3)
    if dtype == "int8" and rng.random() < 0.3:  # Ties, and multipliers over 1.
        left, right, spread = 0.5, 0.25, 2.0 ** rng.integers(-1, 9)
    scales = left, right, left * right * spread
    return [(scale, zero) for scale, (_, zero) in zip(scales, sides, strict=True)]


def random_values(rng, shape, dtype):
    if dtype == "float32":
        return rng.normal(size=shape)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape)


def batch_matmul(rng, dtype):
    g, (rows, depth, channels) = GraphBuilder(), rng.choice(SIZES, 3)
    batches, turned = BATCHES[rng.integers(len(BATCHES))], (rng.random(2) < 0.4).tolist()
    left, right = (
        (*batch, *(matrix[::-1] if turn else matrix))
        for batch, matrix, turn in zip(
            batches, [(rows, depth), (depth, channels)], turned, strict=True
        )
    )
    quants = quantisations(rng, dtype, depth)
    inputs = [g.input(left, dtype, quants[0])]
    if rng.random() < 0.3:
        quant = quants[1] and (quants[1][0], rng.choice([0, quants[1][1]]))
        inputs.append(g.constant(random_values(rng, right, dtype), dtype, quant))
    else:
        inputs.append(g.input(right, dtype, quants[1]))
    output = g.output((*np.broadcast_shapes(*batches), rows, channels), dtype, quants[2])
    g.op("BATCH_MATMUL", inputs, output, options("BatchMatMul", adjX=turned[0], adjY=turned[1]))
    return Case(g.build())


def dense_with_computed_weights(rng, dtype):
    g, (rows, depth, channels) = GraphBuilder(), rng.choice(SIZES, 3)
    quants = quantisations(rng, dtype, depth)
    inputs = [
        g.input((rows, depth), dtype, quants[0]),
        g.input((channels, depth), dtype, quants[1]),
    ]
    bias = g.constant(rng.normal(size=channels), dtype) if dtype == "float32" else None
    if dtype == "int8" and rng.random() < 0.7:
        quant = quants[0][0] * quants[1][0], 0
        bias = g.constant(rng.integers(-3000, 3000, channels), "int32", quant)
    table = options("FullyConnected", fusedActivationFunction=int(rng.integers(4)))
    g.op("FULLY_CONNECTED", [*inputs, bias], g.output((rows, channels), dtype, quants[2]), table)
    return Case(g.build(), tolerance=TOLERANCE)


def gram_matrix(rng, dtype):
    """Both sides are one tensor, which the output must not overwrite."""
    g, (rows, depth) = GraphBuilder(), rng.choice(SIZES, 2)
    quant, _, output_quant = quantisations(rng, dtype, depth)
    source, output = (
        g.input((rows, depth), dtype, quant),
        g.output((rows, rows), dtype, output_quant),
    )
    g.op("BATCH_MATMUL", [source, source], output, options("BatchMatMul", adjY=True))
    return Case(g.build())


def dynamic_range(rng, dtype):
    """The oracle multiplies by the real values of the int8 weights."""
    g, (rows, depth, channels), batch = GraphBuilder(), rng.choice(SIZES, 3), rng.integers(1, 3)
    steps = random_values(rng, (batch, depth, channels), "int8")
    scales = rng.uniform(0.001, 0.01, rng.choice([1, channels]))
    inputs = [g.input((batch, rows, depth), dtype), g.constant(steps, "int8", (scales, 0, 2))]
    g.op("BATCH_MATMUL", inputs, g.output((batch, rows, channels), dtype), options("BatchMatMul"))
    real = (steps * scales).astype(dtype)
    return Case(g.build(), oracle=lambda _, runs: [[left @ real] for (left,) in runs])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "dtype, makers",
    [
        ("int8", [batch_matmul] * 12 + [dense_with_computed_weights] * 5 + [gram_matrix]),
        ("int16", [batch_matmul] * 8),
        ("float32", [batch_matmul] * 8 + [dense_with_computed_weights, dynamic_range] * 3),
    ],
)
def test_products_equal_tflite_micro(dtype, makers, target):
    pairs = zip(makers * TIMES, seeds(len(makers) * TIMES, FIRST), strict=True)
    check([make(rng, dtype) for make, rng in pairs], target)


@pytest.mark.parametrize(
    "left, right, found",
    [
        ((2, 3), (4, 2), r"cannot multiply float32\[2,3\] by float32\[4,2\]"),
        ((2, 2, 3), (3, 3, 2), "cannot multiply"),
        ((3,), (3, 2), "rank 2 or more"),
    ],
)
def test_sides_that_do_not_fit_are_refused(left, right, found):
    g = GraphBuilder()
    inputs = [g.input(left, "float32"), g.input(right, "float32")]
    g.op("BATCH_MATMUL", inputs, g.output((2, 2), "float32"), options("BatchMatMul"))
    with pytest.raises(CompileError, match=found):
        load_model(g.build())


@pytest.mark.parametrize(
    "name, kind, dtype",
    [("BATCH_MATMUL", "BatchMatMul", "int16"), ("FULLY_CONNECTED", "FullyConnected", "int8")],
)
def test_scales_are_multiplied_in_double_precision(name, kind, dtype):
    """With these scales, a product in float32 gives another 15-bit multiplier."""
    g, right = GraphBuilder(), random_values(np.random.default_rng(0), (8, 8), "int8")
    inputs = [g.input((50, 8), "int16", (0.533, 0)), g.constant(right, dtype, (0.851, 0))]
    g.op(name, inputs, g.output((50, 8), "int16", (45, 0)), options(kind))
    check([Case(g.build())], "numpy")
