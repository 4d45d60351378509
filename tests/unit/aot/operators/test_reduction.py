import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError
from packager.native import toolchain
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.model_builder import SAME, VALID, GraphBuilder, options
from tests.support.oracles import litert, tflm

CHANNELS = [1, 2, 3, 4, 6, 8, 12, 16, 17, 24, 40]


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_quant(rng, dtype):
    if dtype == "int8":
        return 10 ** rng.uniform(-2.5, -0.5), pick(rng, -128, 127, rng.integers(-128, 128))
    return (10 ** rng.uniform(-4.5, -3), 0) if dtype == "int16" else None


def random_pool(rng, kinds=("MAX_POOL_2D", "AVERAGE_POOL_2D"), dtypes=("int8", "int16", "float32")):
    dtype, padding = pick(rng, dtypes[0], *dtypes), pick(rng, SAME, VALID)
    size = np.array([pick(rng, 1, rng.integers(1, 12), 19), pick(rng, 1, rng.integers(1, 12), 18)])
    window = np.array(pick(rng, [2, 2], [1, 2], [3, 3], rng.integers(1, 6, 2), size))
    window = np.minimum(window, size) if padding == VALID else window
    stride = pick(rng, window, rng.integers(1, 4, 2))
    pooled = -(-size // stride) if padding == SAME else (size - window) // stride + 1
    table = options(
        "Pool2D",
        padding=padding,
        strideH=int(stride[0]),
        strideW=int(stride[1]),
        filterHeight=int(window[0]),
        filterWidth=int(window[1]),
        fusedActivationFunction=pick(rng, 0, 0, 0, 0, 1, 2, 3),
    )
    g, quant = GraphBuilder(), random_quant(rng, dtype)
    batch, channels = pick(rng, 1, 1, 2), pick(rng, *CHANNELS)
    source = g.input([batch, *size, channels], dtype, quant)
    g.op(pick(rng, *kinds), [source], g.output([batch, *pooled, channels], dtype, quant), table)
    return Case(g.build())


def reduction(kind, dtype, shape, axes, keep_dims=False, quants=(None, None)):
    g = GraphBuilder()
    unique = tuple({axis % len(shape) for axis in axes})
    reduced = np.zeros(shape).sum(unique, keepdims=keep_dims).shape
    inputs = [g.input(shape, dtype, quants[0]), g.constant(axes, "int32")]
    g.op(kind, inputs, g.output(reduced, dtype, quants[1]), options("Reducer", keepDims=keep_dims))
    return g.build()


def random_axes(rng):
    shape = [*rng.integers(1, 7, rng.integers(0, 4)), pick(rng, *CHANNELS)]
    if rng.random() < 0.3:
        shape[rng.integers(len(shape))] = pick(rng, 50, 256, 257, 600)
    axes = rng.integers(len(shape), size=rng.integers(1, 4))
    return shape, [axis - pick(rng, 0, len(shape)) for axis in axes], bool(rng.integers(2))


def random_sum(rng):
    dtype = pick(rng, "int8", "int8", "int8", "int16", "float32")
    quant = random_quant(rng, dtype)
    ratio = pick(rng, 1, 0.5, 4, 1e-7, 10 ** rng.uniform(-2, 2), 10 ** rng.uniform(-1, 0))
    quants = quant, quant and (quant[0] * ratio, random_quant(rng, dtype)[1])
    return Case(reduction(pick(rng, "MEAN", "MEAN", "SUM"), dtype, *random_axes(rng), quants))


def random_other_reduction(rng):
    kinds, dtype, oracle = pick(
        rng,
        (["REDUCE_MAX", "REDUCE_MIN"], pick(rng, "int8", "float32"), tflm),
        (["REDUCE_MAX", "REDUCE_MIN"], pick(rng, "int16", "int32", "int64"), litert),
        (["REDUCE_ANY", "REDUCE_ALL"], "bool", litert),
        (["SUM", "MEAN", "REDUCE_PROD"], "int32", litert),
        (["REDUCE_PROD"], "float32", litert),
    )
    shape, axes, keep_dims = random_axes(rng)
    model = reduction(
        pick(rng, *kinds), dtype, shape, axes, keep_dims, [random_quant(rng, dtype)] * 2
    )
    runs = None
    if dtype == "bool":
        runs = [[rng.random(shape) < share] for share in (0.02, 0.5, 0.98)]
    elif kinds == ["REDUCE_PROD"]:
        runs = [[np.float32(rng.choice([-1, 1], shape) * rng.uniform(0.9, 1.1, shape))]]
    return Case(model, runs, oracle)


def random_quantized_product(rng):
    dtype, shape = pick(rng, "int8", "int16"), rng.integers(1, 5, 3)
    axis, quant = rng.integers(3), random_quant(rng, dtype)
    largest = (quant[0] * np.iinfo(dtype).max) ** shape[axis]
    quants = quant, (largest / np.iinfo(dtype).max, random_quant(rng, dtype)[1])
    return Case(reduction("REDUCE_PROD", dtype, shape, [axis], False, quants), oracle=litert)


def random_scan(rng):
    kind, dtype, oracle = pick(
        rng,
        (pick(rng, "ARG_MAX", "ARG_MIN"), pick(rng, "int8", "float32"), tflm),
        (pick(rng, "ARG_MAX", "ARG_MIN"), pick(rng, "uint8", "int32"), litert),
        ("CUMSUM", pick(rng, "int8", "float32"), tflm),
        ("CUMSUM", "int32", litert),
    )
    g, shape = GraphBuilder(), rng.integers(1, 9, rng.integers(1, 5))
    axis = rng.integers(-len(shape), len(shape))
    inputs = [g.input(shape, dtype, random_quant(rng, dtype)), g.constant(axis, "int32")]
    if kind == "CUMSUM":
        output = g.output(shape, dtype, random_quant(rng, dtype))
        table = options("Cumsum", exclusive=rng.random() < 0.5, reverse=rng.random() < 0.5)
    else:
        output = g.output(np.delete(shape, axis), "int32" if oracle is tflm else "int64")
        index_type = g.graph.tensors[output].type
        table = options("ArgMax" if kind == "ARG_MAX" else "ArgMin", outputType=index_type)
    g.op(kind, inputs, output, table)
    return Case(g.build(), oracle=oracle)


def random_resize(rng):
    kind, table = pick(
        rng,
        ("RESIZE_BILINEAR", "ResizeBilinear"),
        ("RESIZE_BILINEAR", "ResizeBilinear"),
        ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
    )
    dtype = pick(rng, "int8", "int8", "int16", "float32", "float32")
    old = rng.integers(1, 12, 2)
    new = pick(rng, old * pick(rng, 2, 2, 8), rng.integers(1, 20, 2))
    corners, centres = pick(rng, (False, False), (True, False), (False, True))
    g, quant = GraphBuilder(), random_quant(rng, dtype)
    batch, channels = pick(rng, 1, 2), pick(rng, 1, 1, 1, *CHANNELS)
    inputs = [g.input([batch, *old, channels], dtype, quant), g.constant(new, "int32")]
    output = g.output([batch, *new, channels], dtype, quant)
    g.op(kind, inputs, output, options(table, alignCorners=corners, halfPixelCenters=centres))
    return Case(g.build(), oracle=litert if dtype == "int16" else tflm)


def softmax(shape, types, quants, beta=1.0):
    g = GraphBuilder()
    source, output = g.input(shape, types[0], quants[0]), g.output(shape, types[1], quants[1])
    g.op("SOFTMAX", [source], output, options("Softmax", beta=beta))
    return g.build()


def random_rows(rng):
    return [pick(rng, 1, 3, 40), pick(rng, 1, 2, 3, 4, 5, 12, 16, 25, 67)]


def random_int8_softmax(rng):
    dtype, quant = pick(rng, ("int8", (2**-8, -128)), ("int16", (2**-16, -32768)))
    source = 10 ** rng.uniform(-3, 1), rng.integers(-128, 128)
    return Case(softmax(random_rows(rng), ("int8", dtype), (source, quant), pick(rng, 1.0, 0.7)))


def random_other_softmax(rng):
    dtype = pick(rng, "int16", "float32")
    quants = [(10 ** rng.uniform(-5, -2), 0), (2**-15, 0)] if dtype == "int16" else [None] * 2
    return Case(softmax(random_rows(rng), [dtype] * 2, quants, pick(rng, 1.0, 0.7)))


def random_normalization(rng):
    kind, quant, table = pick(
        rng,
        ("LOG_SOFTMAX", (1 / 16, 127), None),
        ("L2_NORMALIZATION", (1 / 128, 0), options("L2Norm")),
    )
    g, dtype, shape = GraphBuilder(), pick(rng, "int8", "int8", "float32"), random_rows(rng)
    output = g.output(shape, dtype, quant if dtype == "int8" else None)
    g.op(kind, [g.input(shape, dtype, random_quant(rng, dtype))], output, table)
    return Case(g.build())


def random_l2_pool(rng):
    return random_pool(rng, ["L2_POOL_2D"], ["float32"])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("make", "count"),
    [
        (random_pool, 60),
        (random_sum, 50),
        (random_other_reduction, 30),
        (random_quantized_product, 10),
        (random_scan, 24),
        (random_resize, 36),
        (random_int8_softmax, 30),
        (random_other_softmax, 16),
        (random_normalization, 24),
        (random_l2_pool, 8),
    ],
)
def test_matches_the_reference(make, count, target):
    check([*map(make, seeds(count))], target)


def pool(kind, dtype, shape, window, pooled):
    g, quant = GraphBuilder(), (0.1, 0)
    sizes = dict(
        zip(["filterHeight", "filterWidth", "strideH", "strideW"], window * 2, strict=True)
    )
    table = options("Pool2D", padding=VALID, **sizes)
    g.op(kind, [g.input(shape, dtype, quant)], g.output(pooled, dtype, quant), table)
    return g.build()


def every_sum(taps):
    """An average whose windows add up to each possible total, ties included."""
    totals = np.arange(-128 * taps, 127 * taps + 1)
    values = (totals + np.arange(taps)[:, None]) // taps
    model = pool(
        "AVERAGE_POOL_2D", "int8", [1, 1, *values.shape], [1, taps], [1, 1, 1, totals.size]
    )
    return Case(model, [[values.astype(np.int8)[None, None]]])


@pytest.mark.parametrize("target", TARGETS)
def test_averages_round_like_a_division(target):
    check([*map(every_sum, [*range(1, 13), 17, 32])], target)


@pytest.mark.parametrize("target", TARGETS)
def test_softmax_of_long_flat_rows(target):
    """TFLite-Micro aborts once the sum passes 512. Each share is then under half a step."""

    def case(depth):
        model = softmax([1, depth], ["int8"] * 2, [(0.1, 0), (2**-8, -128)])
        lowest = np.full([1, depth], -128, np.int8)
        return Case(model, [[np.zeros_like(lowest)]], lambda *_: [[lowest]])

    check([*map(case, [600, 4095, 4096, 9000])], target)


@pytest.mark.qemu
def test_clang_builds_the_same():
    makers = [random_pool, random_sum, random_scan, random_resize, random_int8_softmax]
    makers += [random_other_softmax, random_normalization]
    cases = [make(rng) for make in makers for rng in seeds(8, first=100)]
    check(cases, "cortex-m55", compiler=toolchain.zig("cortex-m55"))


def test_a_pool_writes_over_its_input():
    model = load_model(pool("MAX_POOL_2D", "int8", [1, 32, 32, 8], [2, 2], [1, 16, 16, 8]))
    assert compile_model(model, CompileOptions("t")).ram_bytes < 32 * 32 * 8 + 64


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (pool("MAX_POOL_2D", "int8", [4, 4, 2], [2, 2], [1]), "rank 4"),
        (pool("MAX_POOL_2D", "int8", [1, 4, 4, 2], [5, 2], [1]), "larger than its input"),
        (pool("AVERAGE_POOL_2D", "int16", [1, 96, 96, 1], [96, 96], [1]), "9216 taps"),
        (reduction("MEAN", "float32", [2, 3], [2]), r"found \[2\] at rank 2"),
        (reduction("MEAN", "float32", [2, 0], [1]), "empty"),
        (reduction("MEAN", "int8", [2, 3], [1]), "quantised"),
        (reduction("REDUCE_MAX", "int8", [2, 3], [1], quants=[(1, 0), (2, 0)]), "input's scale"),
        (softmax([1, 3], ["int8"] * 2, [(0.1, 0), (0.5, 0)]), "found scale 0.5"),
        (softmax([], ["float32"] * 2, [None] * 2), "has an axis"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(model, words):
    with pytest.raises(CompileError, match=words):
        load_model(model)
