"""Moves into the graph all that a pack does in C, since the loader only windows and quantises.

The new graph takes a window of the feed and gives the row's scores, both as float32. One int8
scale cannot serve g and deg/s together.
"""

from typing import Any

import numpy as np
from tflite import TensorType

from packager.base.flatbuffer import Flatbuffer, numbers, table, type_of
from packager.engine.feed import IMU
from packager.frontends.imu import ImuFrontEnd
from packager.recipe.recipe import Recipe
from packager.recipe.scores import ScoreForm, Scores

_UINT8_TO_INT8 = -128


def rewrite(model: Flatbuffer, recipe: Recipe, front_end: ImuFrontEnd) -> None:
    graph = model.graph
    old_input, old_output = int(graph.inputs[0]), int(graph.outputs[recipe.scores.output_index])
    for port in old_input, old_output:
        _make_signed(model, port)
    layers, graph.operators = graph.operators, []
    graph.inputs = [_add_front_end(model, old_input, recipe, front_end)]
    if not recipe.keep_state:
        _add_state_resets(model)
    for layer in layers:
        if model.name_of(layer) == "SPACE_TO_BATCH_ND":
            _pad_beforehand(model, layer)
        graph.operators.append(layer)
    graph.outputs = [_add_scores(model, old_output, recipe.scores)]


def _make_signed(model: Flatbuffer, port: int) -> None:
    """A uint8 port is a QUANTIZE away from int8 layers, and as int8 it holds the same reals."""
    tensor = model.graph.tensors[port]
    users = (o for o in model.graph.operators if port in numbers(o.inputs) + numbers(o.outputs))
    if type_of(tensor) == "uint8" and {*map(model.name_of, users)} == {"QUANTIZE"}:
        tensor.type = TensorType.INT8
        tensor.quantization.zeroPoint = tensor.quantization.zeroPoint + _UINT8_TO_INT8


def _add_front_end(model: Flatbuffer, target: int, recipe: Recipe, front_end: ImuFrontEnd) -> int:
    """Gives the new input."""
    geometry = front_end.geometry
    depth, step = geometry.frames_to_first_verdict, geometry.frames_per_column
    frames = model.tensor([1, depth, IMU.width])
    values = model.gather(frames, 1, np.arange(step - 1, depth, step))
    values = model.gather(values, 2, front_end.channels)
    shape = model.shape(values)
    gain, offset = map(model.constant, (front_end.gain * recipe.norm.scale, recipe.norm.offset))
    values = model.op("MUL", [values, gain], shape, table("MulOptions"))
    values = model.op("ADD", [values, offset], shape, table("AddOptions"))
    if not geometry.time_first:
        shape = [1, geometry.features, geometry.window]
        values = model.op("TRANSPOSE", [values, model.constant([0, 2, 1], "int32")], shape)
    if type_of(model.graph.tensors[target]) != "float32":
        values = model.op("QUANTIZE", [values], model.like(target, shape))
    if shape == model.shape(target):
        model.graph.operators[-1].outputs = [target]
    else:
        model.reshape(values, target)
    return frames


def _add_state_resets(model: Flatbuffer) -> None:
    """The loader never resets an LSTM, so each run begins by taking its state from itself."""
    for state, tensor in enumerate([*model.graph.tensors]):
        if tensor.isVariable:
            zeros = model.like(state, model.shape(state))
            model.op("SUB", [state, state], zeros, table("SubOptions"))
            model.op("MAXIMUM", [zeros, zeros], state)  # A copy. LiteRT would alias a RESHAPE.


def _pad_beforehand(model: Flatbuffer, layer: Any) -> None:
    """TFLite-Micro's SPACE_TO_BATCH_ND pads with a value that it never sets."""
    source, block, paddings = numbers(layer.inputs)
    values = model.int32_values(model.graph.tensors[paddings])
    if values is not None and values.any():
        shape, spatial = model.shape(source), values.reshape(-1, 2)
        edges = np.pad(spatial, ((1, len(shape) - len(spatial) - 1), (0, 0)))
        padded = model.like(source, edges.sum(axis=1) + shape)
        model.op("PAD", [source, model.constant(edges, "int32")], padded, table("PadOptions"))
        layer.inputs = [padded, block, model.constant(0 * spatial, "int32")]


def _add_scores(model: Flatbuffer, values: int, scores: Scores) -> int:
    """The graph's twin of `Scores.apply`. Gives the new output."""
    count, classes = scores.tensor.size, len(scores.labels)
    if type_of(model.graph.tensors[values]) != "float32":
        values = model.op("DEQUANTIZE", [values], model.shape(values))
    if model.shape(values) != [1, count]:
        values = model.reshape(values, model.tensor([1, count]))
    if scores.form is ScoreForm.LOGITS and count == 1:
        values = model.op("LOGISTIC", [values], [1, 1])
    elif scores.form is ScoreForm.LOGITS:
        values = model.op("SOFTMAX", [values], [1, count], table("SoftmaxOptions", beta=1.0))
    if sorted(scores.classes) == [*range(classes)]:
        return model.gather(values, 1, np.argsort(scores.classes))
    members = np.equal.outer(range(classes), scores.classes)  # [classes, count]
    weights, bias = members.astype(float), np.zeros(classes)
    if scores.complement is not None:
        members[scores.complement], weights[scores.complement] = True, -1
        bias[scores.complement] = 1
    if scores.form is ScoreForm.INDEPENDENT and count > 1:
        # Each class takes its highest member. Repeating members makes the groups one size.
        groups = [np.resize(np.flatnonzero(row), count) for row in members]
        inputs = [model.gather(values, 1, groups), model.constant([2], "int32")]
        values = model.op("REDUCE_MAX", inputs, [1, classes], table("ReducerOptions"))
        weights = np.diag(np.sign(weights.sum(axis=1)))
    return model.dense(values, weights, bias)
