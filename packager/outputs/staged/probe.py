"""A tiny model whose verdict shows whether the loader passes float32 in and out unchanged.

Nothing can choose its input, so it tests what holds for any real frame, however the kit is moved:
its size is neither next to nothing nor beyond the sensor's range. Bytes of int8 read as floats are
one or the other.
"""

from collections.abc import Sequence

import numpy as np
from tflite import ActivationFunctionType as Activation

from packager.base.flatbuffer import Flatbuffer, table
from packager.engine.feed import IMU, IMU_LIMITS
from packager.outputs.staged.container import Container

TITLE = "bento-pack probe"
LABELS = ("spare", "float32")

_FRAMES = 8
_SCORES = np.array([0.25, 0.75])  # If every frame passes. Otherwise both are 0.
_WHOLE_PERCENTS = 0.015
# Bounds on a frame's sum of squares, with each axis as a share of its range. Gravity is 1/64.
_LEAST, _MOST = 1e-4, 8.0
_SATURATED = 6.0  # Of RELU6.


def probe_container() -> Container:
    model, shape = Flatbuffer.empty(), [1, _FRAMES, IMU.width]
    frames = model.tensor(shape)
    per_range = model.constant(np.reciprocal(IMU_LIMITS))
    shares = model.op("MUL", [frames, per_range], shape, table("MulOptions"))
    squares = model.op("MUL", [shares, shares], shape, table("MulOptions"))
    weights = np.outer([_SATURATED / _LEAST, -1], np.ones(IMU.width))
    bounds_met = model.dense(squares, weights, [0, _MOST + _SATURATED], Activation.RELU6)
    tests = np.ones((len(LABELS), 2 * _FRAMES))
    scores = model.dense(bounds_met, tests, _SCORES - _SATURATED * 2 * _FRAMES, Activation.RELU)
    model.graph.inputs, model.graph.outputs = [frames], [scores]
    period_ms = 1000 * _FRAMES // IMU.rate_hz
    return Container(TITLE, LABELS, model.encode(), _FRAMES, _FRAMES, period_ms)


def is_right(scores: Sequence[float]) -> bool:
    scores = scores[: len(LABELS)]
    return len(scores) == len(LABELS) and np.allclose(scores, _SCORES, rtol=0, atol=_WHOLE_PERCENTS)
