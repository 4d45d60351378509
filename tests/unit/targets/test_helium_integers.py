"""Helium's integer kernels other than convolutions, on shapes that choose each of their forms."""

import numpy as np
import pytest

from tests.support.batch import Case, seeds
from tests.support.elementwise import every_value, fixed_case, pick, random_quant
from tests.support.model_builder import VALID, GraphBuilder, options
from tests.support.wide_layers import Int16Stack
from tests.unit.aot.operators.test_matmul import quantisations
from tests.unit.aot.operators.test_reduction import reduction
from tests.unit.targets.test_helium import built, int8, kernel_values

# The tests of each operator also run the C twins, so here only the assembly is in the quick suite.
BUILDS = [
    pytest.param("gcc", marks=pytest.mark.qemu),
    pytest.param("host", marks=pytest.mark.slow),
    pytest.param("zig", marks=[pytest.mark.qemu, pytest.mark.slow]),
]


def dense_layers(rng):
    depths, counts = (
        (128, 114, 128, 260, 40, 150, 300, 16, 20, 7),
        (24, 104, 21, 64, 7, 13, 2, 192, 40, 48),
    )
    for depth, channels in zip(depths, counts, strict=True):
        yield Case(int8(rng.integers(1 << 30), depth).dense(channels).build())


def products_and_sums(rng):
    """Every byte, in short rows, against a row or a column of others."""
    for name, table in ("MUL", "Mul"), ("SUB", "Sub"), ("SQUARED_DIFFERENCE", None):
        row = pick(rng, 8, 16, 32, 64)
        whole = every_value("int8").reshape(-1, row)
        for shape in (len(whole), 1), (row,), whole.shape:
            other = rng.integers(-128, 128, shape).astype("int8")
            sizes = 8, pick(rng, 1, 1, 8), pick(rng, 2, 16, 64, 2000)
            quants = [random_quant(rng, "int8", size) for size in sizes]
            step = pick(rng, 1, 1, -1)
            arrays, quants = [whole, other][::step], [*quants[:2][::step], quants[2]]
            fused = table and options(table, fusedActivationFunction=pick(rng, 0, 0, 1, 3))
            yield fixed_case(name, arrays, quants, table=fused)


def long_sums(rng):
    """Every pair of bytes, and then rows that end inside a vector or are short."""
    every = every_value("int8")
    for name, shape, other in (
        ("ADD", (256, 256), (256, 256)),
        ("SUB", (256, 256), (256,)),
        ("ADD", (2, 133), (2, 133)),
        ("ADD", (16, 32), (32,)),
        ("SUB", (16, 24), (24,)),
    ):
        first = np.resize(every.repeat(shape[0]), shape)
        quants = [random_quant(rng, "int8") for _ in range(3)]
        table = options(name.title(), fusedActivationFunction=pick(rng, 0, 1, 3))
        yield fixed_case(name, [first, np.resize(every, other)], quants, table=table)


def means(rng):
    for shape, axis in ((25, 16), 1), ((9, 37), 1), ((256, 20), 0), ((30, 136), 0), ((30, 64), 0):
        source = random_quant(rng, "int8")
        result = source[0] * pick(rng, 1, 0.1, 0.3, 1e-7), random_quant(rng, "int8")[1]
        yield Case(reduction("MEAN", "int8", shape, [axis], quants=(source, result)))


def matrix_products(rng):
    for rows, depth, channels in (5, 8, 25), (3, 25, 8), (2, 16, 50), (4, 70, 17), (2, 48, 1):
        g, quants = GraphBuilder(), quantisations(rng, "int8", depth)
        shapes = (2, rows, depth), (pick(rng, 1, 2), channels, depth)
        inputs = [
            g.input(shape, "int8", quant) for shape, quant in zip(shapes, quants, strict=False)
        ]
        output = g.output((2, rows, channels), "int8", quants[2])
        g.op("BATCH_MATMUL", inputs, output, options("BatchMatMul", adjY=True))
        yield Case(g.build())


def narrow_int16_layers(rng):
    for width, depth, taps in (15, 2, (7, 7)), (12, 3, (3, 3)), (20, 8, (1, 3)), (10, 8, (6, 3)):
        stack = Int16Stack(rng, (1, 8, width, depth))
        yield stack.conv(pick(rng, 3, 8, 16), taps, padding=VALID).conv(1, (1, 2)).case()


def softmaxes(rng):
    for depth, dtype in (3, "int8"), (7, "int16"), (16, "int8"), (25, "int8"), (29, "int8"):
        g, lowest = GraphBuilder(), np.iinfo(dtype).min
        source = g.input((5, depth), "int8", (pick(rng, 0.02, 0.1, 0.5), rng.integers(-128, 128)))
        output = g.output((5, depth), dtype, (-0.5 / lowest, lowest))
        g.op("SOFTMAX", [source], output, options("Softmax", beta=1.0))
        yield Case(g.build())


def joined_pixels(rng):
    for width, channels in (50, (8, 4)), (49, (8, 8)), (48, (6, 7)):
        g, quant = GraphBuilder(), random_quant(rng, "int8")
        parts = [g.input((1, width, count), "int8", quant) for count in channels]
        output = g.output((1, width, sum(channels)), "int8", quant)
        g.op("CONCATENATION", parts, output, options("Concatenation", axis=2))
        yield Case(g.build())


def averages_of_two(rng):
    for dtype, channels in ("int8", 21), ("int16", 12):
        g, quant = GraphBuilder(), random_quant(rng, dtype)
        table = options(
            "Pool2D", padding=VALID, strideH=1, strideW=2, filterHeight=1, filterWidth=2
        )
        source, output = g.input((1, 3, 8, channels), dtype, quant), (1, 3, 4, channels)
        g.op("AVERAGE_POOL_2D", [source], g.output(output, dtype, quant), table)
        yield Case(g.build())


def interleavings(rng):
    for dtype, count in ("int8", 2), ("int8", 3), ("int8", 4), ("int16", 2), ("int16", 5):
        for shape in (count, rng.integers(9, 30)), (rng.integers(9, 30), count):
            g, quant = GraphBuilder(), random_quant(rng, dtype)
            inputs = [g.input(shape, dtype, quant), g.constant([1, 0], "int32")]
            g.op("TRANSPOSE", inputs, g.output(shape[::-1], dtype, quant))
            yield Case(g.build())


def cases_of(family, count):
    return [case for rng in seeds(count) for case in family(rng)]


@pytest.mark.parametrize("build", BUILDS)
def test_a_dense_layer_swaps_an_eighth_vector_in_and_trims_its_last(build):
    kernels = kernel_values(cases_of(dense_layers, 1), build, "dense_sums_s8")
    passes = {(kernel["one_pass"].vectors, kernel["one_pass"].last_bytes) for kernel in kernels}
    assert {(8, 16), (8, 4), (5, 4), (2, 4), (1, 8)} <= passes
    assert {kernel["last_pairs"] for kernel in kernels} == {0, 1, 2}


@pytest.mark.parametrize("build", BUILDS)
def test_byte_products_unroll_short_rows(build):
    kernels = kernel_values(cases_of(products_and_sums, 4), build, "byte_product")
    forms = {(kernel["squares"], "row_vectors" in kernel) for kernel in kernels}
    assert forms >= {(True, True), (False, True), (False, False)}
    assert {kernel["form"].is_fitted for kernel in kernels} == {False, True}


@pytest.mark.parametrize("build", ["host", BUILDS[0], BUILDS[2]])
def test_long_sums_are_split_into_16_bit_lanes(build):
    helpers = [kernel.helper for kernel in built(cases_of(long_sums, 3), build).kernels]
    assert any("headroom" in helper.values for helper in helpers)  # For rows of 24, in pairs.
    kernels = [helper.values for helper in helpers if helper.template == "split_sum"]
    forms = {(kernel["map"].has_rows, "row_vectors" in kernel) for kernel in kernels}
    assert forms == {(False, False), (True, False), (True, True)}
    assert any(kernel["bounds"]["low"] is not None for kernel in kernels)


@pytest.mark.parametrize("build", BUILDS)
def test_means_of_rows_and_of_pixels_are_summed_apart(build):
    kernels = [kernel.helper.values for kernel in built(cases_of(means, 3), build).kernels]
    assert {kernel["row"] for kernel in kernels if "row" in kernel} == {16, 37, None}
    assert {kernel["groups"] for kernel in kernels if "groups" in kernel} == {1, 2}


@pytest.mark.parametrize("build", BUILDS)
def test_int8_matrix_products_loop_only_over_many_channels(build):
    kernels = kernel_values(cases_of(matrix_products, 1), build, "byte_matmul")
    assert {kernel["in_loop"] for kernel in kernels} == {0, 8, 16}


@pytest.mark.parametrize("build", BUILDS)
def test_a_row_of_int16_tiles_may_end_by_stepping_back(build):
    kernels = kernel_values(cases_of(narrow_int16_layers, 1), build, "weighted_s16")
    assert {kernel["tile"]["repeated"] for kernel in kernels if kernel["tile"]} == {0, 1, 2}


@pytest.mark.parametrize("build", BUILDS)
def test_short_softmax_rows_stay_in_registers(build):
    kernels = kernel_values(cases_of(softmaxes, 2), build, "softmax_s8")
    assert {kernel["held_depth"] for kernel in kernels} == {3, 7, 16, 25, None}


@pytest.mark.parametrize("build", BUILDS)
def test_many_short_pixels_are_copied_with_their_steps_built_in(build):
    kernels = kernel_values(cases_of(joined_pixels, 1), build, "copy_pixels")
    assert {kernel["in_turn"] for kernel in kernels} == {1, 2, None}


@pytest.mark.parametrize("build", BUILDS)
def test_an_average_of_two_rounds_away_from_zero(build):
    kernels = kernel_values(cases_of(averages_of_two, 1), build, "pool")
    assert {(kernel["unrolled"], kernel["narrow"]) for kernel in kernels} == {((1, 2), False)}


@pytest.mark.parametrize("build", BUILDS)
def test_elements_a_lane_apart_need_no_gather(build):
    kernels = kernel_values(cases_of(interleavings, 1), build, "copy_lanes")
    for side in "reads", "writes":
        assert {kernel["lanes"] for kernel in kernels if kernel[side] == "in_lanes"} == {4, 8}
