import io
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError
from helia_aot.limits import MAX_FILE_BYTES, MAX_NESTING
from tests.support.batch import seeds
from tests.support.model_builder import GraphBuilder, options
from tests.support.mutations import mutant

EXPORTS = sorted((Path(__file__).parents[2] / "keras_exports").glob("*.tflite"))


def refusal(content):
    with pytest.raises(CompileError) as caught:
        compile_model(load_model(content), CompileOptions())
    return str(caught.value)


def zipped(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, "{}")
    return file.getvalue()


FILES = {
    "empty": b"",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "Keras .h5": b"\x89HDF\r\n\x1a\n",
    "it is a .keras": zipped("metadata.json"),
    "PyTorch": zipped("model/data.pkl"),
    "ONNX": b"\x08\x07\x12\x07pytorch",
    "scikit-learn": b"\x80\x04\x95\x10\x00",
    "web page": b"\n\n<!DOCTYPE html>",
    "C array": b"unsigned char model[] = {\n 0x1c, 0x00, 0x00, 0x00, 0x54, 0x46, 0x4c, 0x33,",
    "truncated": EXPORTS[0].read_bytes()[:900],
}


@pytest.mark.parametrize("words", FILES)
def test_a_file_that_is_no_model_is_named(words):
    assert words in refusal(FILES[words])


def test_a_file_may_not_be_too_large():
    assert "more than" in refusal(EXPORTS[0].read_bytes() + bytes(MAX_FILE_BYTES))


def test_every_obstacle_is_in_one_message_with_its_node():
    g = GraphBuilder()
    x = g.input([4], "float32")
    for name in ("FlexErf", "ethos-u", "MyStep", "WHERE"):
        g.op(name, [x], g.output([4], "float32"))
    g.op("RESHAPE", [x, g.input([2], "int32")], g.output([2, 2], "float32"))
    words = ["Select-TF", "Vela", "plug-in", "depends on the data", "depends on the data"]
    lines = refusal(g.build()).splitlines()[1:]
    for index, (line, word) in enumerate(zip(lines, words, strict=True)):
        assert f"node {index} " in line
        assert word in line


def one_node(name, dtype="float32", quant=None, count=1):
    g = GraphBuilder()
    top = g.input([4], dtype, quant)
    for _ in range(count):
        top = g.op(name, [top], g.output([4], dtype, quant))
    return g.build()


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (one_node("edgetpu-custom-op"), "Edge TPU.*from before that step"),
        (one_node("NeutronGraph"), "Neutron NPU.*from before that step"),
        (one_node("FlexTensorListPushBack"), "Select-TF"),
        (one_node("SPECTRUM"), "custom operator that the compiler does not know"),
        (one_node("SIN", "int8", (1, 0)), "leave it unquantised"),
        (one_node("LOGICAL_NOT"), "Replace the layer"),
        (one_node("NEG", "float64", count=30), r"nodes 0, 1, 2 and 27 more \(NEG\).*float64"),
        (one_node("FlexErf", count=30), r"nodes 0, 1, 2 and 27 more \(FlexErf\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_advice_fits_the_file_and_takes_one_line(model, words):
    (_, line) = refusal(model).splitlines()
    assert re.search(words, line)
    assert not re.search("full int8|to float32", line)


@pytest.mark.parametrize(
    ("shape", "quant", "words"),
    [
        ([4], (0, 0), "scale 0"),
        ([4], (np.nan, 0), "scale nan"),
        ([4], (1, 300), "zero point 300"),
        ([4], ([1, 1], 0), "2 scales"),
        ([1 << 20, 1 << 20], (1, 0), "above the limit"),
        ([1] * 9, (1, 0), "rank 9"),
        ([-3], (1, 0), "negative"),
    ],
)
def test_an_absurd_tensor_is_refused(shape, quant, words):
    g = GraphBuilder()
    g.op("RELU", [g.input(shape, "int8", quant)], g.output([4], "int8", (1, 0)))
    assert words in refusal(g.build())


def test_a_sparse_tensor_with_no_index_is_refused():
    g = GraphBuilder()
    g.op("ADD", [g.input([4], "float32"), g.constant([1] * 4, "float32")], g.output([4], "float32"))
    g.graph.tensors[1].sparsity = schema.SparsityParametersT()
    assert "sparse" in refusal(g.build())


def test_a_cycle_is_refused():
    g = GraphBuilder()
    a, b = g.tensor([4], "float32"), g.output([4], "float32")
    g.op("ADD", [g.input([4], "float32"), b], a)
    g.op("NEG", [a], b)
    assert "nothing has written" in refusal(g.build())


@pytest.mark.parametrize(("depth", "words"), [(0, "from inside"), (MAX_NESTING + 1, "deep")])
def test_subgraphs_may_not_nest_without_end(depth, words):
    graphs = [GraphBuilder()]
    graphs += [graphs[0].subgraph() for _ in range(depth)]
    for g, inner in zip(graphs, [*graphs[1:], graphs[-1]], strict=True):
        table = options("If", thenSubgraphIndex=inner.index, elseSubgraphIndex=inner.index)
        flag = g.input([], "bool")
        g.op("IF", [flag, flag], g.output([], "bool"), table)
    assert words in refusal(graphs[0].build())


def test_a_damaged_model_is_refused_or_compiled():
    small = [content for path in EXPORTS if len(content := path.read_bytes()) < 12_000]
    refused = 0
    for index, rng in enumerate(seeds(250)):
        try:
            compile_model(load_model(mutant(small[index % len(small)], rng)), CompileOptions())
        except CompileError:
            refused += 1
    assert 50 < refused < 240
