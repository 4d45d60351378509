"""Cancelling transposes changes no result, in random graphs that mix the orders of their axes."""

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, compile_model, load_model
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert


class Shuffled:
    """Each step takes a tensor and its shape, and gives the next."""

    def __init__(self, rng):
        self.rng, self.graph = rng, GraphBuilder()

    def op(self, name, inputs, shape, table=None):
        return self.graph.op(name, inputs, self.graph.tensor(shape, "float32"), table), [*shape]

    def integers(self, values):
        return self.graph.constant(values, "int32")

    def floats(self, shape):
        return self.graph.constant(self.rng.normal(size=shape), "float32")

    def transpose(self, x, shape, order=None):
        order = self.rng.permutation(len(shape)) if order is None else order
        return self.op("TRANSPOSE", [x, self.integers(order)], np.take(shape, order))

    def reshape(self, x, shape):
        return self.op("RESHAPE", [x, self.integers(shape)], shape)

    def move_unit_axis(self, x, shape):
        shape = [length for length in shape if length > 1]
        if len(shape) < 4:
            shape.insert(self.rng.integers(len(shape) + 1), 1)
        return self.reshape(x, shape)

    def swish(self, x, shape):
        return self.op("MUL", [x, self.op("LOGISTIC", [x], shape)[0]], shape)

    def subtract_constant(self, x, shape):
        tail = shape[self.rng.integers(len(shape) + 1) :]
        return self.op("SUB", [self.floats([self.rng.choice([1, n]) for n in tail]), x], shape)

    def add_input(self, x, shape):
        other = self.graph.input([self.rng.choice([1, n]) for n in shape], "float32")
        return self.op("ADD", [x, other], shape)

    def pad(self, x, shape):
        pads = self.rng.integers(0, 2, (len(shape), 2))
        return self.op("PAD", [x, self.integers(pads)], shape + pads.sum(1))

    def crop(self, x, shape):
        size = [self.rng.integers(1, n + 1) for n in shape]
        begin = [self.rng.integers(n - kept + 1) for n, kept in zip(shape, size, strict=True)]
        return self.op("SLICE", [x, self.integers(begin), self.integers(size)], size)

    def join(self, x, shape):
        axis = int(self.rng.integers(-len(shape), len(shape)))
        parts, shape = [x, self.swish(x, shape)[0]], [*shape]
        shape[axis] *= 2
        return self.op("CONCATENATION", parts, shape, options("Concatenation", axis=axis))

    def reduce(self, x, shape):
        axis, keep = self.rng.integers(len(shape)), len(shape) < 3 or self.rng.random() < 0.5
        reduced = shape[:axis] + [1] * keep + shape[axis + 1 :]
        inputs = [x, self.integers([axis - len(shape)])]
        mean = self.op("MEAN", inputs, reduced, options("Reducer", keepDims=keep))
        return self.op("SUB", [x, mean[0]], shape) if keep else mean

    def dense(self, x, shape):
        flat, (_, depth) = self.reshape(x, [1, np.prod(shape)])
        return self.op("FULLY_CONNECTED", [flat, self.floats((3, depth)), None], (1, 3))

    def finish(self, *ends):
        self.graph.graph.outputs = [x for x, _ in ends]
        return self.graph.build()


def random_model(rng):
    net = Shuffled(rng)
    steps = [net.transpose, net.move_unit_axis, net.swish, net.subtract_constant, net.add_input]
    steps += [net.pad, net.crop, net.join, net.reduce]
    shape = rng.integers(1, 5, rng.integers(2, 5)).tolist()
    tip = net.transpose(net.graph.input(shape, "float32"), shape)
    for step in rng.choice(steps, 4):
        tip = step(*tip)
    return net.finish(rng.choice([net.dense, net.transpose])(*tip))


@pytest.mark.parametrize("target", TARGETS)
def test_results_do_not_change(target):
    count = 200 if target == "numpy" else 8
    check([Case(random_model(rng), oracle=litert) for rng in seeds(count)], target)


@pytest.mark.parametrize("step", ["swish", "subtract_constant", "pad", "crop", "join"])
def test_a_pair_cancels_across(step):
    net = Shuffled(np.random.default_rng(0))
    first = net.transpose(net.graph.input((1, 5, 6, 7), "float32"), (1, 5, 6, 7), [0, 3, 1, 2])
    model = net.finish(net.transpose(*getattr(net, step)(*first), [0, 2, 3, 1]))
    assert "TRANSPOSE" not in {node.type for node in load_model(model).nodes}


def test_a_transpose_is_not_moved_to_where_it_costs_more():
    net = Shuffled(np.random.default_rng(0))
    model = net.finish(net.join(*net.transpose(net.graph.input((5, 6), "float32"), (5, 6), [1, 0])))
    assert load_model(model).nodes[0].type == "TRANSPOSE"


def test_a_matrix_product_adds_no_second_transpose():
    g, quant = GraphBuilder(), (0.05, 3)
    left, source = g.input((2, 5, 4), "int8", quant), g.input((6, 2, 4), "int8", quant)
    order = g.constant([1, 2, 0], "int32")
    right = g.op("TRANSPOSE", [source, order], g.tensor((2, 4, 6), "int8", quant))
    g.op("BATCH_MATMUL", [left, right], g.output((2, 5, 6), "int8", (1, 0)), options("BatchMatMul"))
    module = compile_model(load_model(g.build()), CompileOptions())
    assert [layer.node.type for layer in module.layers] == ["TRANSPOSE", "BATCH_MATMUL"]
    check([Case(g.build())], "host")
