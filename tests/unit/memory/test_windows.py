"""Tensors that are written in place, as strided windows of a later PAD or CONCATENATION."""

from copy import copy

import numpy as np
import pytest

from helia_aot.air.layout import Layout
from helia_aot.air.verifier import verify
from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.memory import windows
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.int8_layers import Stack
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert


def moved(x, name, operands, shape, table=None):
    constants = [x.g.constant(values, "int32") for values in operands]
    return copy(x).add(name, constants, shape, x.quant, table)


def scaled_like(like, y):
    """So that the two can be joined."""
    y.quant, tensors = like.quant, y.g.graph.tensors
    tensors[y.tensor].quantization = tensors[like.tensor].quantization
    return y


def conv(x, channels, taps=(1, 1), like=None):
    y = copy(x).conv(channels, taps)
    return scaled_like(like or y, y)


def joined(parts, axis=3):
    first, *others = parts
    shape = [*first.shape]
    shape[axis] = sum(part.shape[axis] for part in parts)
    table = options("Concatenation", axis=axis)
    return copy(first).add("CONCATENATION", [p.tensor for p in others], shape, first.quant, table)


def padded(x, margins, name="PAD", table=None):
    return moved(x, name, [margins], np.add(x.shape, np.sum(margins, axis=1)), table)


def doubled(x):
    """An UpSampling2D along the columns."""
    batch, height, width, depth = x.shape
    x = copy(x).reshape(batch, height, width, 1, depth)
    shape = batch, height, width, 2, depth
    return moved(x, "BROADCAST_TO", [shape], shape).reshape(batch, height, 2 * width, depth)


def random_part(x, like, depth):
    """As high and wide as `x`, through joins that are nested `depth` deep at most."""
    rng, channels = x.rng, int(x.rng.choice([1, 2, 3, 4, 6, 8, 12, 16, 20, 32, 72]))
    kind = rng.integers(6 if depth else 2)
    if kind == 0:
        return conv(x, channels, [(1, 1), (3, 3), (1, 2)][rng.integers(3)], like)
    if kind == 1:
        return moved(like, "REVERSE_V2", [[rng.integers(1, 3)]], like.shape)
    inner = random_part(x, like, depth - 1)
    if kind == 2:
        return padded(inner, [(0, 0)] * 3 + [rng.integers(0, 6, 2)])
    if kind == 3:
        return moved(inner, "SLICE", [[0] * 4, inner.shape], inner.shape)
    return joined([inner, [inner, like, random_part(x, like, depth - 1)][min(rng.integers(5), 2)]])


def random_joins(rng):
    shape = rng.choice([1, 1, 2]), rng.choice([1, 2, 7, 10]), rng.choice([1, 8, 13, 24])
    x = Stack(GraphBuilder(), rng, (*shape, rng.choice([1, 3, 8, 16])))
    like = conv(x, int(rng.choice([2, 5, 8])))
    y, margins = random_part(x, like, 3), [(0, 0), *rng.integers(0, 3, (2, 2)), (0, 0)]
    kind = rng.integers(5)
    if kind == 0:
        y = padded(joined([doubled(y), doubled(like)]), margins)
    elif kind == 1:
        margins = np.minimum(margins, np.array(y.shape)[:, None])
        y = padded(y, margins, "MIRROR_PAD", options("MirrorPad", mode=1))
    elif kind == 2:  # A part of one row lies densely in a window.
        row = moved(y, "SLICE", [[0] * 4, [-1, 1, -1, -1]], (y.shape[0], 1, *y.shape[2:]))
        twice = copy(row).add("ADD", [row.tensor], row.shape, row.quant, options("Add"))
        y = padded(joined([twice, conv(y, y.shape[3], like=y)], axis=1), margins)
    elif kind == 3:
        y = padded(conv(y, 8, (3, 3)).pool((2, 2)), margins)
    else:
        y = padded(y, margins)
    if rng.random() < 0.5:
        y.g.graph.outputs.append(y.tensor)
        y = conv(y, 4, (3, 3))
    return Case(y.build())


def random_copies(rng):
    """Elements of 2, 4 or 8 bytes, along any axis."""
    g, dtype = GraphBuilder(), rng.choice(["int16", "float32", "int64"])
    shape, axis = rng.choice([1, 2, 3, 9, 17], 3), int(rng.integers(4))
    turned = [
        g.op("TRANSPOSE", [g.input(shape[::-1], dtype), order], g.tensor(shape, dtype))
        for order in [g.constant([2, 1, 0], "int32")] * 2
    ]
    shape, margins = np.insert(shape, axis, 2), rng.integers(0, 2, (4, 2))
    both = g.op("PACK", turned, g.tensor(shape, dtype), options("Pack", valuesCount=2, axis=axis))
    g.op("PAD", [both, g.constant(margins, "int32")], g.output(shape + margins.sum(1), dtype))
    return Case(g.build(), oracle=litert, tolerance=0)


def writers_of_windows(module):
    return [node.type for node in module.model.nodes if node.output.layout]


def layer_types(module):
    return [layer.node.type for layer in module.layers]


@pytest.mark.parametrize("target", [pytest.param("host", marks=pytest.mark.slow), *TARGETS[2:]])
def test_windows_never_change_a_result(target):
    module = check([*map(random_joins, seeds(12)), *map(random_copies, seeds(6))], target)
    assert {"CONCATENATION", "TRANSPOSE", "REVERSE_V2"} <= {*writers_of_windows(module)}


def inception_block(size):
    x = Stack(GraphBuilder(), np.random.default_rng(0), (1, size, size, 32))
    first = conv(x, 16)
    return joined([first, conv(x, 8, like=first)])


def compiled(x):
    return compile_model(load_model(x.build()), CompileOptions())


def test_convolutions_write_their_parts_of_a_concatenation():
    block = inception_block(16)
    module = compiled(conv(block, 64))
    assert layer_types(module) == ["CONV_2D"] * 3
    first, second, *_ = (layer.node.output for layer in module.layers)
    assert first.layout == second.layout == Layout((0, 16 * 24, 24, 1))
    assert module.plan.locate(second)[1] - module.plan.locate(first)[1] == 16


def test_a_window_that_would_raise_the_peak_is_not_taken(monkeypatch):
    model = inception_block(16).build()
    module = compile_model(load_model(model), CompileOptions())
    monkeypatch.setattr(windows, "_MOST_PLANNED_NODES", 0)
    assert module.ram_bytes == compile_model(load_model(model), CompileOptions()).ram_bytes
    assert "CONCATENATION" in layer_types(module)


def test_an_output_of_the_model_stays_dense():
    x = Stack(GraphBuilder(), np.random.default_rng(0), (1, 16, 16, 32))
    first = conv(x, 16)
    x.g.graph.outputs.append(first.tensor)
    module = compiled(conv(joined([first, conv(x, 8, like=first)]), 64))
    assert writers_of_windows(module) == ["CONV_2D"]
    module.model.main.outputs[0].layout = Layout((0, 16 * 24, 24, 1))
    with pytest.raises(AssertionError, match="wrong layout"):
        verify(module.model)


@pytest.mark.parametrize("has_twin", [False, True])
def test_a_small_saving_does_not_pay_for_a_second_routine(has_twin):
    x = Stack(GraphBuilder(), np.random.default_rng(0), (1, 8, 8, 16))
    first, layer = conv(x, 16), x.g.graph.operators[0]
    if has_twin:
        x.add("CONV_2D", layer.inputs[1:], first.shape, first.quant, layer.builtinOptions)
    x.g.graph.outputs.append(x.tensor)
    module = compiled(doubled(doubled(padded(first, [(0, 0)] * 3 + [(0, 16)]))))
    assert ("CONV_2D" in writers_of_windows(module)) != has_twin


@pytest.mark.qemu
def test_junk_after_a_dense_part_does_not_fall_in_the_gap_of_a_window():
    """A dense layer writes whole groups of 8, and `earlier` already lies after each of its rows."""
    x = Stack(GraphBuilder(), np.random.default_rng(0), (1, 2, 1, 516))
    earlier = moved(x, "REVERSE_V2", [[1]], x.shape)
    rows = [scaled_like(x, copy(x).dense(516, 2 * 516)).reshape(1, 1, 1, 516) for _ in range(2)]
    both = joined([joined(rows, axis=1), earlier])
    module = check([Case(doubled(doubled(both)).build())], "cortex-m55")
    assert {"REVERSE_V2", "CONCATENATION"} <= {*writers_of_windows(module)}
