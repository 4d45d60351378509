"""Branching graphs, in which fusion, views and overlapping buffers all meet."""

import copy

import numpy as np
import pytest

from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.int8_layers import Stack, activation_quant
from tests.support.model_builder import SAME, VALID, GraphBuilder, options


def convolve(rng, x, others):
    taps, stride = rng.integers(1, 4, 2), [rng.choice([1, 1, 1, 2])] * 2
    if rng.random() < 0.3:
        return x.conv(x.shape[3], taps, stride, groups=None)
    channels = rng.choice([x.shape[3], x.shape[3], 3, 4, 8, 10, 16])
    return x.conv(channels, taps, stride, padding=int(rng.choice([SAME, SAME, VALID])))


def pool(rng, x, others):
    name = rng.choice(["MAX_POOL_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D"])
    return x.pool(np.minimum(rng.integers(1, 4, 2), x.shape[1:3]), rng.choice([SAME, VALID]), name)


def arithmetic(rng, x, others):
    alike = [other.tensor for other in others if other.shape == x.shape]
    constant = x.g.constant(rng.integers(-128, 128, x.shape[3]), "int8", activation_quant(rng))
    name = rng.choice(["Add", "Sub", "Mul"])
    scale = x.quant[0] * (4 if name == "Mul" else 1.5), activation_quant(rng)[1]
    operand = int(rng.choice(alike)) if rng.random() < 0.7 else constant
    return x.add(name.upper(), [operand], x.shape, scale, options(name))


def activation(rng, x, others):
    name, quant = [("TANH", (1 / 128, 0)), ("LOGISTIC", (1 / 256, -128)), ("RELU", x.quant)][
        rng.integers(3)
    ]
    return x.add(name, [], x.shape, quant, None)


def concatenate(rng, x, others):
    axis = int(rng.integers(1, 4))
    parts = [
        o for o in others if np.delete(np.subtract(o.shape, x.shape), axis).tolist() == [0] * 3
    ]
    other = copy.copy(parts[rng.integers(len(parts))])
    if other.quant != x.quant:
        other.add("QUANTIZE", [], other.shape, x.quant, None)
    shape = [*x.shape]
    shape[axis] += other.shape[axis]
    return x.add(
        "CONCATENATION", [other.tensor], shape, x.quant, options("Concatenation", axis=axis)
    )


def crop(rng, x, others):
    begin, size = np.zeros(4, int), np.array(x.shape)
    axis = rng.integers(1, 4)
    begin[axis] = rng.integers(size[axis])
    size[axis] = rng.integers(size[axis] - begin[axis]) + 1
    return x.add("SLICE", [x.g.constant(v, "int32") for v in (begin, size)], size, x.quant, None)


def pad(rng, x, others):
    pads = rng.integers(0, 3, (4, 2)) * (np.arange(4) == rng.integers(1, 4))[:, None]
    return x.add("PAD", [x.g.constant(pads, "int32")], x.shape + pads.sum(1), x.quant, None)


def rearrange(rng, x, others):
    order = [0, *rng.permutation([1, 2, 3])]
    shape = np.take(x.shape, order)
    if rng.random() < 0.5:
        return x.reshape(*shape)
    return x.add("TRANSPOSE", [x.g.constant(order, "int32")], shape, x.quant, None)


def dense(rng, x, others):
    shape, channels = x.shape, rng.choice([3, 8, 13])
    if rng.random() < 0.5:
        return x.dense(channels).reshape(*shape[:3], channels)
    return x.dense(channels, depth=int(np.prod(shape))).reshape(1, 1, 1, channels)


STEPS = [convolve, convolve, convolve, pool, arithmetic, arithmetic, activation]
STEPS += [concatenate, crop, pad, rearrange, dense]


def random_graph(rng):
    g = GraphBuilder()
    shape = 1, rng.choice([1, 6, 9]), rng.integers(4, 14), rng.choice([1, 3, 4, 8])
    made = [Stack(g, rng, shape) for _ in range(rng.integers(1, 3))]
    for _ in range(rng.integers(4, 14)):
        source = made[-1] if rng.random() < 0.7 else made[rng.integers(len(made))]
        made.append(STEPS[rng.integers(len(STEPS))](rng, copy.copy(source), made))
    read = {tensor for operator in g.graph.operators for tensor in operator.inputs}
    results = [x.tensor for x in made if x.tensor not in g.graph.inputs]
    g.graph.outputs = [tensor for tensor in results if tensor not in read or rng.random() < 0.1]
    return Case(g.build())


@pytest.mark.parametrize("target", TARGETS)
def test_random_graphs_equal_tflite_micro(target):
    check([*map(random_graph, seeds(16))], target)
