"""Classifiers of IMU windows, around a layer that a test chooses."""

import numpy as np

from tests.support.model_builder import options
from tests.unit.aot.operators.test_recurrent import lstm


def end_in_classifier(path, graph, features):
    """Ends `graph`, whose one output is `features` reals, in a softmax over three classes."""
    (values,), graph.graph.outputs = graph.graph.outputs, []
    tensor = graph.graph.tensors[values]
    if tensor.quantization:
        values = graph.op("DEQUANTIZE", [values], graph.tensor(tensor.shape, "float32"))
    weights = graph.constant(np.random.default_rng(0).normal(0, 0.3, (3, features)), "float32")
    logits = graph.tensor([1, 3], "float32")
    graph.op("FULLY_CONNECTED", [values, weights, None], logits, options("FullyConnected"))
    graph.op("SOFTMAX", [logits], graph.output([1, 3], "float32"), options("Softmax", beta=1.0))
    path.write_bytes(graph.build())
    return path


def write_lstm_classifier(path, dtype, weights):
    graphs = (lstm(np.random.default_rng(seed), dtype, weights) for seed in range(1000))
    graph = next(g for g in graphs if g.graph.tensors[0].shape == [1, 7, 6])
    if dtype == "int8":  # LiteRT wants the converter's intermediates. The last is the hidden state.
        layer = graph.graph.operators[0]
        layer.intermediates = [graph.tensor([0], "float32") for _ in range(4)]
        hidden = graph.graph.tensors[layer.outputs[0]].quantization
        layer.intermediates += [graph.tensor([0], dtype, (hidden.scale, hidden.zeroPoint[0]))]
    features = np.prod(graph.graph.tensors[graph.graph.outputs[0]].shape)
    return end_in_classifier(path, graph, features)
