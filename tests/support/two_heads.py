"""A model whose first output is not its scores."""

import numpy as np

from tests.support.model_builder import GraphBuilder, options


def two_headed_model(folder):
    """Gives the model, and labelled tensors whose logits all lie between -0.5 and 0.5."""
    graph = GraphBuilder()
    values = graph.input([1, 4], "float32")
    outputs = [graph.output([1, size], "float32") for size in (3, 1, 1)]
    for output, name in zip(outputs, ["embedding", "logit", "chance"], strict=True):
        graph.graph.tensors[output].name = name
    for output, weights in zip(outputs[:2], [np.eye(3, 4), np.ones((1, 4))], strict=True):
        operands = [values, graph.constant(weights, "float32"), None]
        graph.op("FULLY_CONNECTED", operands, output, options("FullyConnected"))
    graph.op("LOGISTIC", [outputs[1]], outputs[2])
    (folder / "heads.tflite").write_bytes(graph.build())
    (folder / "heads.yaml").write_text("labels: [idle, fall]\n")
    signs = np.resize([-1, 1], 40)
    np.savez(folder / "heads.npz", x=np.outer(signs, np.full(4, 0.05)), y=(signs > 0).astype(int))
    return folder / "heads.tflite", folder / "heads.npz"
