"""Keras exports TimeDistributed as a copy of its layers for each step."""

from pathlib import Path

import numpy as np
import pytest

from helia_aot.air.enums import OpType
from helia_aot.analysis.columns import Columns
from helia_aot.compiler import load_model
from helia_aot.transforms.reuse.plan import ReusePlan
from packager.commands.verify.run import VerifyOptions, verify
from tests.support.front_ends import CPUS
from tests.support.model_builder import GraphBuilder, options
from tests.support.packs import draft_of
from tests.support.time_stacks import REGISTRY

EXPORTS = sorted((Path(__file__).parents[2] / "keras_exports").glob("time_distributed_*.tflite"))


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_the_copies_become_one_layer_that_is_reused(tmp_path, path, cpu):
    graph = load_model(path).main
    shape = graph.inputs[0].shape
    assert not ReusePlan(graph, Columns.along(shape, 1), 1, REGISTRY).obstacle
    np.save(tmp_path / "inputs.npy", np.random.default_rng(0).normal(size=(3, *shape)))
    assert verify(draft_of(path), tmp_path / "inputs.npy", VerifyOptions(cpu)).failures == []


@pytest.mark.parametrize(
    ("rows", "weights", "layers"), [((0, 1), (1, 1), 1), ((1, 0), (1, 1), 2), ((0, 1), (1, 2), 2)]
)
def test_steps_in_another_order_or_with_other_weights_stay_apart(rows, weights, layers):
    graph = GraphBuilder()
    source, steps = graph.input([2, 3], "float32"), []
    for row, weight in zip(rows, weights, strict=True):
        bounds = graph.constant([row, 0], "int32"), graph.constant([1, 3], "int32")
        step = graph.op("SLICE", [source, *bounds], graph.tensor([1, 3], "float32"))
        inputs = [step, graph.constant(np.full((4, 3), weight), "float32"), None]
        output = graph.tensor([1, 4], "float32")
        steps.append(graph.op("FULLY_CONNECTED", inputs, output, options("FullyConnected")))
    graph.op("PACK", steps, graph.output([2, 1, 4], "float32"), options("Pack", valuesCount=2))
    nodes = load_model(graph.build()).main.nodes
    assert sum(node.type == OpType.FULLY_CONNECTED for node in nodes) == layers
