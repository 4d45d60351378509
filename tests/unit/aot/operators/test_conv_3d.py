"""CONV_3D, against LiteRT: TFLite-Micro has no kernel."""

import pytest

from helia_aot.compiler import load_model
from helia_aot.errors import CompileError
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.model_builder import SAME, VALID, GraphBuilder, options
from tests.support.oracles import litert


def conv_3d(rng, shape, filters, biases, **fields):
    graph = GraphBuilder()
    weights, bias = (graph.constant(rng.normal(size=s), "float32") for s in (filters, biases))
    table = options("Conv3D", **{"strideD": 1, "strideH": 1, "strideW": 1} | fields)
    inputs = [graph.input(shape, "float32"), weights, bias]
    graph.op("CONV_3D", inputs, graph.output((), "float32"), table)
    return graph.build()


def random_case(rng):
    steps = [name for axis in "DHW" for name in (f"stride{axis}", f"dilation{axis}Factor")]
    fields = {name: rng.integers(1, 3) for name in steps}
    fields |= {"padding": rng.choice([SAME, VALID]), "fusedActivationFunction": rng.integers(2)}
    filters = rng.integers(1, 4, 5)
    shape = (rng.integers(1, 3), *rng.integers(5, 8, 3), filters[3])
    return Case(conv_3d(rng, shape, filters, filters[4], **fields), oracle=litert)


@pytest.mark.parametrize("target", TARGETS)
def test_results_match(target):
    check([*map(random_case, seeds(40 if target == "numpy" else 4))], target)


@pytest.mark.parametrize(
    ("shape", "biases", "fields", "words"),
    [
        ((1, 4, 4, 2), 3, {}, "rank 5"),
        ((1, 4, 4, 4, 1), 3, {}, "same depth"),
        ((1, 4, 4, 4, 2), 2, {}, "a bias for each"),
        ((1, 1, 4, 4, 2), 3, {"padding": VALID}, "window"),
        ((1, 4, 9, 9, 2), 3, {"dilationDFactor": 60000}, "above the limit"),
    ],
)
def test_operands_that_do_not_fit_are_refused(shape, biases, fields, words):
    with pytest.raises(CompileError, match=words):
        load_model(conv_3d(seeds(1)[0], shape, (2, 2, 2, 2, 3), biases, **fields))
