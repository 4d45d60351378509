"""What a module should give, by TFLite-Micro."""

import numpy as np

from tests.support.oracles import tflm


def imu_log(path):
    return np.loadtxt(path, np.float32, delimiter=",", skiprows=1, usecols=range(-6, 0))


def quantised(values, tensor):
    """As TFLite's QUANTIZE does it."""
    values = np.asarray(values, np.float32).reshape(tensor.shape)
    if not tensor.quant:
        return values.astype(tensor.dtype.numpy)
    steps = np.nan_to_num(values / np.float32(tensor.scale)).astype(float)
    rounded = np.sign(steps) * np.floor(np.abs(steps) + 0.5) + tensor.zero_point
    return rounded.clip(*tensor.dtype.limits).astype(tensor.dtype.numpy)


def predictions(path, graph, windows):
    (source,), output = graph.inputs, graph.outputs[0]
    raw = tflm(path.read_bytes(), [[quantised(window, source)] for window in windows])
    return np.array([(r[0].ravel().astype(float) - output.zero_point) * output.scale for r in raw])


def verdicts(recipe, frames):
    """The model run afresh on each window that is due."""
    columns, length = recipe.front_end.columns(frames), recipe.front_end.geometry.window
    ends = range(length, len(columns) + 1, recipe.hop)
    runs = [[recipe.model_input(columns[end - length : end])] for end in ends]
    return recipe.desktop_scores(np.array(runs)[:, 0], tflm(recipe.source.read_bytes(), runs))
