"""Ways of writing a .tflite file that TensorFlow's own converter does not use by default."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from helia_aot.compiler import load_model
from helia_aot.errors import CompileError
from tests.support.batch import TARGETS, Case, check
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert

WEIGHTS = np.random.default_rng(0).integers(-8, 8, (33, 35))
SCALES = np.linspace(0.01, 0.02, 33)


def wide_code_only():
    graph = GraphBuilder()
    graph.op("QUANTIZE", [graph.input((5,), "float32")], graph.output((5,), "int8", (0.1, 3)))
    graph.model.operatorCodes[0].deprecatedBuiltinCode = 0
    return graph.build()


def int4_weights():
    graph = GraphBuilder()
    weights = graph.constant(WEIGHTS, "int8", (0.02, 0))
    low, high = np.append(WEIGHTS, 0).reshape(-1, 2).T & 15
    graph.graph.tensors[weights].type = schema.TensorType.INT4
    graph.model.buffers[-1].data = (low | high << 4).astype(np.uint8)
    inputs = [graph.input((1, 35), "int8", (0.1, 3)), weights, None]
    output = graph.output((1, 33), "int8", (0.1, 0))
    graph.op("FULLY_CONNECTED", inputs, output, options("FullyConnected"))
    return graph.build()


def weight_only(zero_point=0):
    graph = GraphBuilder()
    narrow = graph.constant(WEIGHTS, "int8", (SCALES, zero_point))
    weights = graph.op("DEQUANTIZE", [narrow], graph.tensor(WEIGHTS.shape, "float32"))
    inputs = [graph.input((1, 35), "float32"), weights, None]
    graph.op("FULLY_CONNECTED", inputs, graph.output((1, 33), "float32"))
    return graph.build()


def composite(inner_type="float32", subgraph=1):
    graph = GraphBuilder()
    body = graph.subgraph()
    body.op("SUB", [body.input((4,), inner_type) for _ in "ab"], body.output((4,), inner_type))
    x, y = graph.input((4,), "float32"), graph.constant([1, 2, 3, 4], "float32")
    middle = graph.op("STABLEHLO_COMPOSITE", [x, y], graph.tensor((4,), "float32"))
    graph.op("STABLEHLO_COMPOSITE", [y, middle], graph.output((4,), "float32"))
    for operator in graph.graph.operators:
        operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
        operator.builtinOptions2 = options(
            "StableHLOComposite",
            name="difference",
            decompositionSubgraphIndex=subgraph,
            compositeAttributes=[0],
        )
    return graph.build()


def grouped(multiplier):
    graph, channels = GraphBuilder(), 6 * multiplier
    filters = WEIGHTS[:channels, :6].reshape(-1, 2, 3, 1)
    weights = graph.constant(filters, "int8", (SCALES[:channels], 0))
    bias = graph.constant(WEIGHTS[0, :channels], "int32", (0.1 * SCALES[:channels], 0))
    inputs = [graph.input((1, 4, 5, 6), "int8", (0.1, 3)), weights, bias]
    output = graph.output((1, 4, 5, channels), "int8", (0.05, 0))
    graph.op("CONV_2D", inputs, output, options("Conv2D", strideH=1, strideW=1))
    return graph.build()


@pytest.mark.parametrize("target", TARGETS)
def test_results_match(target):
    exact = [wide_code_only(), int4_weights(), grouped(1), grouped(2)]
    floats = [weight_only(), weight_only(zero_point=2), composite()]
    check([*map(Case, exact), *(Case(model, oracle=litert) for model in floats)], target)


def test_weight_only_quantisation_keeps_its_int8_weights():
    (node,) = load_model(weight_only()).nodes
    assert node.input(1).dtype == "int8"


def test_a_group_for_each_channel_is_a_depthwise_convolution():
    assert [node.type for node in load_model(grouped(1)).nodes] == ["DEPTHWISE_CONV_2D"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"inner_type": "int32"}, "its subgraph's are"), ({"subgraph": 0}, "from inside")],
)
def test_a_malformed_composite_is_refused(fault, words):
    with pytest.raises(CompileError, match=f"nodes? 0.*{words}"):
        load_model(composite(**fault))
