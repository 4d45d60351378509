"""TensorFlow 1's uint8 layers, concatenations that rescale, and sparse weights."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from helia_aot.compiler import CompileOptions, compile_model, load_model
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.model_builder import RELU6, SAME, VALID, GraphBuilder, options
from tests.support.oracles import litert

SCALE = np.float32(0.02)


def weights_and_bias(g, rng, shape, channels):
    """Most are as training leaves them, with one far outlier. Others fill the whole range."""
    zero_point, scale = (
        int(rng.choice([0, 60, 128, 140, 255])),
        np.float32(0.04 / np.prod(shape) ** 0.5),
    )
    stored = rng.normal(zero_point, rng.choice([25, 25, 200]), shape).clip(0, 255)
    stored.flat[rng.integers(stored.size)] = 255 * (zero_point < 128)
    bias = g.constant(rng.integers(-500, 500, channels), "int32", (SCALE * scale, 0))
    return [g.constant(stored, "uint8", (scale, zero_point)), bias]


def activation(g, rng):
    return g.tensor([], "uint8", (SCALE, rng.integers(256)))


def convolution(g, rng, source, depth, kind):
    stride, dilation = (int(rng.choice([1, 1, 2])) for _ in range(2))
    window = {"padding": rng.choice([SAME, VALID]), "strideH": stride, "strideW": stride}
    window |= {"dilationHFactor": dilation, "fusedActivationFunction": rng.choice([0, RELU6])}
    taps = rng.integers(1, 4, 2)
    if kind == "CONV_2D":
        channels, table = int(rng.choice([1, 6, 16])), options("Conv2D", **window)
        shape = channels, *taps, depth
    else:
        multiplier = int(rng.choice([1, 1, 2]))
        channels = depth * multiplier
        shape, table = (
            (1, *taps, channels),
            options("DepthwiseConv2D", depthMultiplier=multiplier, **window),
        )
    inputs = [source, *weights_and_bias(g, rng, shape, channels)]
    return g.op(kind, inputs, activation(g, rng), table), channels


def unsigned_stack(rng):
    g, depth = GraphBuilder(), int(rng.choice([1, 3, 16]))
    top = g.input([1, 16, 9, depth], "uint8", (SCALE, rng.integers(256)))
    for kind in rng.permutation(["CONV_2D", "DEPTHWISE_CONV_2D"]):
        top, depth = convolution(g, rng, top, depth, kind)
    quant = SCALE, g.graph.tensors[top].quantization.zeroPoint[0]
    pool = options("Pool2D", padding=SAME, strideH=2, strideW=1, filterHeight=2, filterWidth=2)
    pooled = g.op(
        rng.choice(["AVERAGE_POOL_2D", "MAX_POOL_2D"]), [top], g.output([], "uint8", quant), pool
    )
    total = g.op("ADD", [pooled, pooled], g.output([], "uint8", (0.03, 7)), options("Add"))
    g.op("SOFTMAX", [total], g.output([], "uint8", (1 / 256, 0)), options("Softmax", beta=1))
    return Case(g.build(), oracle=litert)


def unsigned_dense(rng):
    g, (channels, depth) = GraphBuilder(), rng.integers(1, 40, 2)
    inputs = [
        g.input([2, depth], "uint8", (SCALE, 99)),
        *weights_and_bias(g, rng, (channels, depth), channels),
    ]
    g.op("FULLY_CONNECTED", inputs, g.output([], "uint8", (SCALE, 120)), options("FullyConnected"))
    return Case(g.build(), oracle=litert)


def dense_over_every_sum(scales):
    """Its sums are all of -2048 to 2047, so it meets every half that these scales can give."""
    g, (source, weights, result) = GraphBuilder(), np.float32(scales)
    inputs = [
        g.input([2, 1], "uint8", (source, 0)),
        g.constant(np.full((2048, 1), 8), "uint8", (weights, 0)),
        g.constant(np.arange(-2048, 0), "int32", (source * weights, 0)),
    ]
    g.op("FULLY_CONNECTED", inputs, g.output([], "uint8", (result, 120)), options("FullyConnected"))
    return Case(g.build(), [[np.array([[0], [255]], np.uint8)]], litert)


def unsigned_with_constant_channels(rng):
    """Half of the first layer's channels are constant, and the later layers lose them too."""
    g, quant = GraphBuilder(), (np.float32(0.002), 100)
    window = {"padding": SAME, "strideH": 1, "strideW": 1}
    top = g.input([1, 4, 4, 3], "uint8", (SCALE, 7))
    for kind, shape, table in (
        ("CONV_2D", (16, 1, 1, 3), options("Conv2D", **window)),
        (
            "DEPTHWISE_CONV_2D",
            (1, 1, 1, 16),
            options("DepthwiseConv2D", depthMultiplier=1, **window),
        ),
        ("FULLY_CONNECTED", (16, 256), options("FullyConnected")),
    ):
        stored = rng.integers(256, size=shape)
        if kind == "CONV_2D":
            stored[::2] = quant[1]
        bias = g.constant(rng.integers(-9000, 9000, 16), "int32", (SCALE * quant[0], 0))
        result = (g.output if len(shape) == 2 else g.tensor)([], "uint8", (SCALE, 120))
        top = g.op(kind, [top, g.constant(stored, "uint8", quant), bias], result, table)
    return Case(g.build(), oracle=litert)


def unsigned_l2_normalization(depth):
    g = GraphBuilder()
    source = g.input([600, depth], "uint8", (SCALE, 99))
    g.op("L2_NORMALIZATION", [source], g.output([], "uint8", (1 / 128, 128)), options("L2Norm"))
    return Case(g.build(), oracle=litert)


def unsigned_transposed(rng):
    g = GraphBuilder()
    weights, bias = weights_and_bias(g, rng, (5, 3, 3, 4), 5)
    inputs = [
        g.constant([1, 8, 6, 5], "int32"),
        weights,
        g.input([1, 4, 3, 4], "uint8", (SCALE, 9)),
        bias,
    ]
    table = options("TransposeConv", padding=SAME, strideH=2, strideW=2)
    g.op("TRANSPOSE_CONV", inputs, g.output([1, 8, 6, 5], "uint8", (SCALE, 120)), table)
    return Case(g.build(), oracle=litert)


def unsigned_resize(size, **sampling):
    g, quant = GraphBuilder(), (SCALE, 99)
    inputs = [g.input([1, 5, 3, 4], "uint8", quant), g.constant(size, "int32")]
    table = options("ResizeBilinear", **sampling)
    g.op("RESIZE_BILINEAR", inputs, g.output([], "uint8", quant), table)
    return Case(g.build(), oracle=litert)


def rescaling_concatenation(rng, dtype):
    """LiteRT rescales only uint8, so its answer for int8 comes from the same model, shifted."""
    quants = [(rng.uniform(0.01, 0.1), rng.integers(256)) for _ in range(3)]

    def build(dtype):
        g, lowest = GraphBuilder(), np.iinfo(dtype).min
        first, second, result = ((scale, zero + lowest) for scale, zero in quants)
        inputs = [g.input([2, 128], dtype, quant) for quant in (first, result, second)]
        g.op(
            "CONCATENATION",
            inputs,
            g.output([2, 384], dtype, result),
            options("Concatenation", axis=1),
        )
        return g.build()

    unsigned = [np.arange(256, dtype=np.uint8).reshape(2, 128)] * 3
    ((wanted,),), flip = litert(build("uint8"), [unsigned]), 128 * (dtype == "int8")
    run = [(values ^ flip).view(dtype) for values in unsigned]
    return Case(build(dtype), [run], lambda *_: [[(wanted ^ flip).view(dtype)]])


def sparse_dense(rng):
    """Blocks of weights, listed by row as the converter does, in each width of index."""
    block, (height, width) = [(1, 1), (1, 4), (2, 2)][rng.integers(3)], (6, 16)
    kept = rng.random((height // block[0], width // block[1])) < 0.4
    kind = str(rng.choice(["Int32", "Uint16", "Uint8"]))
    levels = [schema.DimensionMetadataT() for _ in range(4)]
    for level, size in zip(levels, (len(kept), 0, *block), strict=True):
        level.denseSize = size
    levels[1].format = schema.DimensionType.SPARSE_CSR
    lists = {"arraySegments": np.cumsum([0, *kept.sum(1)]), "arrayIndices": kept.nonzero()[1]}
    for field, values in lists.items():
        table = getattr(schema, f"{kind}VectorT")()
        table.values = values.tolist()
        setattr(levels[1], field, table)
        setattr(levels[1], f"{field}Type", getattr(schema.SparseIndexVector, f"{kind}Vector"))
    g = GraphBuilder()
    stored = g.constant(rng.normal(0, 1, (kept.sum(), *block)), "float32")
    tensor = g.graph.tensors[stored]
    tensor.shape, tensor.sparsity = [height, width], schema.SparsityParametersT()
    tensor.sparsity.traversalOrder, tensor.sparsity.blockMap = [0, 1, 2, 3], [0, 1]
    tensor.sparsity.dimMetadata = levels
    weights = g.op("DENSIFY", [stored], g.tensor([height, width], "float32"))
    inputs = [g.input([1, width], "float32"), weights, None]
    g.op("FULLY_CONNECTED", inputs, g.output([1, height], "float32"), options("FullyConnected"))
    return Case(g.build(), oracle=litert)


@pytest.mark.parametrize("target", TARGETS)
def test_old_and_pruned_files_match_litert(target):
    scale = 5 if target == "numpy" else 1
    cases = [*map(unsigned_stack, seeds(8 * scale)), *map(unsigned_l2_normalization, (2, 19))]
    cases += [
        unsigned_resize([17, 9], alignCorners=True),
        unsigned_resize([30, 18]),
        unsigned_resize([15, 10], halfPixelCenters=True),
    ]
    # With the last, products reach a half only through float64's own rounding.
    scales = (0.02, 0.3, 0.07), (0.5, 0.5, 1), (2, 3, 0.7), (1, 1, 6)
    cases += map(dense_over_every_sum, scales)
    for rng in seeds(2 * scale):
        cases += [unsigned_dense(rng), unsigned_transposed(rng), sparse_dense(rng)]
        cases += [unsigned_with_constant_channels(rng)]
        cases += [rescaling_concatenation(rng, dtype) for dtype in ("int8", "uint8")]
    check(cases, target)


def test_one_outlier_adds_little_work_to_a_uint8_layer():
    g, weights = GraphBuilder(), np.full((32, 1, 1, 64), 100, np.uint8)
    weights[3, 0, 0, 7] = 255
    inputs = [
        g.input([1, 8, 8, 64], "uint8", (SCALE, 0)),
        g.constant(weights, quant=(SCALE, 90)),
        None,
    ]
    g.op("CONV_2D", inputs, g.output([], "uint8", (1, 0)), options("Conv2D", strideH=1, strideW=1))
    module = compile_model(load_model(g.build()), CompileOptions())
    assert sum(module.macs.values()) == 8 * 8 * 32 * (64 + 4)


def test_scattered_outliers_do_not_double_a_wide_classifier():
    g, weights = GraphBuilder(), np.full((500, 256), 100, np.uint8)
    weights[3, ::32] = 255
    inputs = [g.input([1, 256], "uint8", (SCALE, 0)), g.constant(weights, quant=(SCALE, 90)), None]
    g.op("FULLY_CONNECTED", inputs, g.output([], "uint8", (1, 0)), options("FullyConnected"))
    module = compile_model(load_model(g.build()), CompileOptions())
    assert sum(module.macs.values()) == 500 * (256 + 8 * 4)
