import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError
from tests.support.batch import TARGETS, Case, check, run_module, seeds
from tests.support.elementwise import (
    binary_case,
    broadcast_shapes,
    every_value,
    fixed_case,
    pick,
    random_quant,
    random_shape,
    random_values,
    reference,
)
from tests.support.model_builder import RELU, GraphBuilder, options
from tests.support.oracles import litert, tflm

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")


def arithmetic(rng):
    for name in ("ADD", "SUB", "MUL"):
        for dtype in ("int8", "int16", pick(rng, "float32", "float32", "int32", "uint8")):
            table = options(name.title(), fusedActivationFunction=pick(rng, 0, 0, 0, 1, 2, 3))
            oracle = litert if dtype in ("int32", "uint8") else tflm
            yield binary_case(rng, name, dtype, table, size=pick(rng, 2, 16), oracle=oracle)


def other_binaries(rng):
    dtype = pick(rng, "int8", "int16", "float32", "int32")
    yield binary_case(rng, "SQUARED_DIFFERENCE", dtype, size=64)
    yield binary_case(rng, pick(rng, "MINIMUM", "MAXIMUM"), dtype, quant=random_quant(rng, dtype))
    yield binary_case(
        rng, pick(rng, *COMPARISONS), pick(rng, "int8", "float32", "int32"), result="bool"
    )
    yield binary_case(
        rng, pick(rng, *COMPARISONS), pick(rng, "int16", "uint8"), result="bool", oracle=litert
    )
    yield binary_case(rng, pick(rng, "LOGICAL_AND", "LOGICAL_OR"), "bool")


def int16_near_ties(rng):
    scale, _ = random_quant(rng, "int16")
    steps = rng.integers(-10_000, 10_000, (3, 37))
    for name in COMPARISONS:
        ratio = pick(rng, 1, 2, 3, 1.7, 1 / 3)
        nearly = np.round(steps * ratio) + rng.integers(-1, 2, steps.shape)
        arrays = [nearly.astype("int16"), steps.astype("int16")]
        quants = [(scale, 0), (scale * ratio, 0), None]
        yield fixed_case(name, arrays, quants, "bool", oracle=litert)


def prelu(rng):
    g, shape, dtype = GraphBuilder(), random_shape(rng), pick(rng, "int8", "int16", "float32")
    kind = dtype if dtype == "float32" else "int8"
    slopes = random_values(rng, pick(rng, shape[1:], [1, 1, shape[3]]), kind)
    inputs = [
        g.input(shape, dtype, random_quant(rng, dtype)),
        g.constant(slopes, kind, random_quant(rng, kind, 1)),
    ]
    g.op("PRELU", inputs, g.output(shape, dtype, random_quant(rng, dtype)))
    yield Case(g.build())


def select(rng):
    dtype = pick(rng, "int8", "int16", "float32")
    quant, shape = random_quant(rng, dtype), random_shape(rng)
    by_first_axis = [pick(rng, shape, shape[:1]), shape, shape]
    for name, shapes in (("SELECT_V2", broadcast_shapes(rng, 3)), ("SELECT", by_first_axis)):
        g = GraphBuilder()
        inputs = [g.input(shapes[0], "bool"), *(g.input(s, dtype, quant) for s in shapes[1:])]
        result = shape if name == "SELECT" else np.broadcast_shapes(*shapes)
        g.op(name, inputs, g.output(result, dtype, quant))
        yield Case(g.build(), oracle=litert)


def add_many(rng):
    g, shape, dtype = GraphBuilder(), random_shape(rng), pick(rng, "int8", "float32")
    quant = random_quant(rng, dtype)
    inputs = [g.input(shape, dtype, quant) for _ in range(rng.integers(2, 5))]
    g.op("ADD_N", inputs, g.output(shape, dtype, random_quant(rng, dtype, 32)))
    yield Case(g.build())


def divisions(rng):
    """These need divisors that are not zero."""
    shapes = broadcast_shapes(rng)
    for name in ("DIV", "FLOOR_DIV", "FLOOR_MOD"):
        dtype = pick(rng, "float32", "int32")
        a, b = (np.asarray(random_values(rng, shape, dtype), dtype) for shape in shapes)
        yield fixed_case(name, [a, np.where(b == 0, 7, b).astype(dtype)], oracle=litert)
    quants = [random_quant(rng, "int8") for _ in range(3)]
    divisors = np.setdiff1d(every_value("int8", 5), quants[1][1]).astype("int8")
    # TFLite-Micro shifts a small dividend by more than 31 bits, and gets junk.
    dividends = np.setdiff1d(every_value("int8", 3), np.arange(-63, 64) + quants[0][1]).astype(
        "int8"
    )
    yield fixed_case("DIV", [dividends[:, None], divisors], quants)


def float_division_edges():
    edges = np.float32([0, -0.0, 1, -41, 41, 3e38, -1e-30, 2e37, np.inf, -np.inf, np.nan])
    return [np.repeat(edges, len(edges)), np.tile(edges, len(edges))]


def powers(rng):
    g, shape = GraphBuilder(), random_shape(rng)
    exponent = pick(rng, 2, 3, 0.5, -0.5, -2, 1.7)
    g.op(
        "POW",
        [g.input(shape, "float32"), g.constant(exponent, "float32")],
        g.output(shape, "float32"),
    )
    yield Case(g.build(), runs=[[rng.normal(1, 1, shape).astype("float32")]], oracle=litert)


def conversions(rng):
    dtype = pick(rng, "int8", "int16", "uint8")
    quant, stored = random_quant(rng, dtype), every_value(dtype, 97 if dtype == "int16" else 1)
    yield fixed_case("DEQUANTIZE", [stored], [quant, None], "float32")
    ties = ((stored.astype(int) - quant[1] + 0.5) * np.float32(quant[0])).astype("float32")
    reals = np.concatenate([ties, np.nextafter(ties, 99), np.nextafter(ties, -99), 3 * ties])
    yield fixed_case("QUANTIZE", [reals], [None, quant], dtype, oracle=reference(dtype))
    source, target = pick(
        rng,
        *(("int8", target) for target in ("int8", "uint8", "int16", "int32")),
        *(("int16", target) for target in ("int8", "int16", "int32")),
        *(("uint8", "int8"), ("int32", "int16"), ("int32", "int8")),
    )
    quants = [random_quant(rng, kind) or (1e-4, 0) for kind in (source, target)]
    values = np.asarray(random_values(rng, 203, source) * (300 if source == "int32" else 1), source)
    yield fixed_case("QUANTIZE", [values], quants, target)


def casts(rng):
    kinds = ["float32", "float16", "int64", "int32", "int16", "int8", "uint8", "bool"]
    for source, target in rng.choice(kinds, (3, 2)).tolist():
        lowest = 0 if "uint8" in (source, target) else -100
        values = (rng.uniform(lowest, 100, 37) * (rng.random(37) < 0.7)).astype(source)
        yield fixed_case("CAST", [values], result=target, oracle=litert)


FAMILIES = {
    arithmetic: 8,
    other_binaries: 8,
    int16_near_ties: 4,
    prelu: 8,
    select: 4,
    add_many: 3,
    divisions: 3,
    powers: 8,
    conversions: 8,
    casts: 8,
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("family", FAMILIES)
def test_random_operators(family, target):
    check([case for rng in seeds(FAMILIES[family]) for case in family(rng)], target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_uniform_constant_may_give_the_output_its_shape(target):
    cases = []
    for shape in ([1], [5, 1]):
        g, quant = GraphBuilder(), (0.05, -3)
        inputs = [g.input(shape, "int8", quant), g.constant([40] * 16, "int8", quant)]
        output = g.output([*shape[:-1], 16], "int8", quant)
        g.op("MUL", inputs, output, options("Mul", fusedActivationFunction=RELU))
        cases.append(Case(g.build()))
    check(cases, target)


def all_pairs(name, quants):
    values = every_value("int8")
    return fixed_case(name, [np.repeat(values, 256), np.tile(values, 256)], quants)


@pytest.mark.parametrize("target", TARGETS)
def test_int8_sums_are_exact_on_every_pair_with_and_without_a_fit(target):
    halves = [(0.063, 4), (0.05, -41), (0.05, -13)]  # Near-ties that no one sum rounds alike.
    usual = [
        [(rng.uniform(0.02, 0.1), rng.integers(-128, 128)) for _ in range(3)] for rng in seeds(2)
    ]
    cases = [all_pairs(name, quants) for name in ("ADD", "SUB") for quants in (halves, *usual)]
    module = check(cases, target)
    if module:
        kinds = [layer.shared_kernel_helpers()[0].struct_kind for layer in module.layers]
        assert [kind in ("affine_sum", "split_sum") for kind in kinds] == [False, True, True] * 2


@pytest.mark.parametrize("target", TARGETS)
def test_undefined_results_are_pinned(target):
    def expect(values):
        return lambda model, runs: [[values]]

    edges = np.array([-(2**31), 5, -7], "int32"), np.array([-1, 0, 2], "int32")
    by_zero = np.int8([1, -1, 0, 1]), np.int8([0, 0, 0, 127])
    huge = np.array([np.inf, -np.inf, 3e38, -3e38, 0], "float32")
    rails = np.array([1, 0, 1, 0, 0.5]) * 255 - 128
    cases = [
        fixed_case("DIV", edges, oracle=expect(np.array([-(2**31), 0, -3], "int32"))),
        fixed_case("FLOOR_DIV", edges, oracle=expect(np.array([-(2**31), 0, -4], "int32"))),
        fixed_case("DIV", by_zero, [(0.1, 0)] * 3, oracle=expect(np.int8([127, -128, 0, 0]))),
        fixed_case("FLOOR_MOD", edges, oracle=expect(np.array([0, 0, 1], "int32"))),
        fixed_case(
            "QUANTIZE", [huge], [None, (0.01, 0)], "int8", oracle=expect(rails.astype("int8"))
        ),
        fixed_case(
            "CAST",
            [huge],
            None,
            "int32",
            oracle=expect(np.array([2**31 - 1, -(2**31)] * 2 + [0], "int32")),
        ),
    ]
    check(cases, target)


@pytest.mark.parametrize("target", TARGETS[1:])
def test_float_division_is_correctly_rounded(target):
    noise = np.random.default_rng(0).normal(size=(2, 999)).astype("float32")
    a, b = np.concatenate([float_division_edges(), noise], axis=1)
    module = compile_model(load_model(fixed_case("DIV", [a, b]).model), CompileOptions("t"))
    [[[got]]] = run_module(module, [[[a, b]]], target)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(got, a / b, rtol=0, atol=2e-38)  # Helium flushes subnormals.


INT8 = "int8", (0.1, 0)


@pytest.mark.parametrize(
    ("name", "inputs", "output", "words"),
    [
        ("ADD", [([2, 3], *INT8), ([2], *INT8)], INT8, "do not broadcast"),
        ("ADD", [([2], *INT8), ([2], "float32")], INT8, "int8 and float32"),
        ("ADD", [([2], *INT8)] * 3, INT8, "3 inputs and takes 2"),
        ("MUL", [([2], *INT8), ([2], "int8")], INT8, "has one scale, but found 0"),
        ("MUL", [([2], "int16", (0.1, 4))] * 2, ("int16", (0.1, 0)), "zero point is 0"),
        ("TANH", [([2], *INT8)], ("float32",), "int8 to float32"),
        ("TANH", [([2], "int16", (0.1, 0))], ("int16", (0.1, 0)), "1/32768"),
        ("SELECT", [([3], "bool"), ([2, 3], *INT8), ([2, 3], *INT8)], INT8, "do not fit"),
    ],
)
def test_refusals(name, inputs, output, words):
    g = GraphBuilder()
    g.op(name, [g.input(*operand) for operand in inputs], g.output([2], *output))
    with pytest.raises(CompileError, match=words):
        load_model(g.build())
