"""Batch norms folded into weights, merged gates, and the zeros that Helium then skips."""

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, compile_model, load_model
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.model_builder import SAME, VALID, GraphBuilder, options
from tests.support.wide_layers import DynamicRangeStack, FloatStack, HalfStack


def layers_of(case):
    return compile_model(load_model(case.model), CompileOptions()).layers


def count(case, kind):
    return sum(layer.node.type == kind for layer in layers_of(case))


def rectified(kind, rng, shape):
    return kind(rng, shape).add("RELU", [], shape, None, None)


def normalised(rng, shape, kind=FloatStack, first_gain=-0.5):
    stack, gains = rectified(kind, rng, shape), rng.uniform(0.2, 2, shape[-1])
    gains[0] = first_gain
    for name, values in ("MUL", gains), ("ADD", rng.normal(size=shape[-1])):
        stack.add(name, [stack.g.constant(values, "float32")], shape, None, options(name.title()))
    return stack


def norms_that_fold(rng):
    return [
        normalised(rng, (1, 1, 40, 6)).conv(20, (1, 3), padding=SAME).case(),
        normalised(rng, (1, 41, 1, 6)).conv(5, (4, 1), stride=(2, 1), padding=SAME).case(),
        normalised(rng, (1, 20, 6)).reshape(1, 1, 20, 6).conv(7, (1, 2), padding=SAME).case(),
        normalised(rng, (2, 5, 6, 4)).conv(9, (3, 3), padding=VALID).case(),
        normalised(rng, (1, 5, 6)).reshape(1, 30).dense(24).case(),
    ]


def norms_that_stay(rng):
    return [
        normalised(rng, (1, 20, 20, 4)).conv(4, (3, 3), padding=SAME).case(),
        normalised(rng, (2, 1, 40, 4)).conv(4, (1, 3), padding=SAME).case(),
        normalised(rng, (1, 1, 40, 4), first_gain=1e-38).conv(4, (1, 3), padding=SAME).case(),
        normalised(rng, (1, 1, 40, 4)).conv(4, (1, 3), padding=VALID, groups=None).case(),
        normalised(rng, (1, 5, 6)).reshape(10, 3).dense(4).case(),
        normalised(rng, (1, 40), HalfStack).dense(40).case(),
    ]


def sparse_layers(rng):
    return [
        stack.case()
        for kind in (FloatStack, HalfStack, DynamicRangeStack)
        for stack in (
            rectified(kind, rng, (1, 62)).dense(rng.choice([17, 50])),
            rectified(kind, rng, (2, 10)).dense(rng.choice([127, 128, 170])),
            rectified(kind, rng, (1, 16)).dense(rng.choice([254, 255, 272])),
            rectified(kind, rng, (1, 4, 5, 6)).conv(30, (3, 3), padding=SAME).pool((2, 2)),
            rectified(kind, rng, (1, 5, 6, 4)).conv(64, (2, 3), dilation=(2, 2), padding=SAME),
        )
    ]


def recurrent_step(rng, units, functions, shows_product=False):
    """functions(x W + h U + b), each on its own part of the row."""
    g, width = GraphBuilder(), units * len(functions)

    def product(depth, make):
        weights = g.constant(rng.normal(0, 0.3, (width, depth)), "float32")
        inputs = [g.input((1, depth), "float32"), weights, None]
        return g.op(
            "FULLY_CONNECTED", inputs, make((1, width), "float32"), options("FullyConnected")
        )

    def add(*terms):
        return g.op("ADD", terms, g.tensor((1, width), "float32"), options("Add"))

    total = add(product(3, g.tensor), product(units, g.output if shows_product else g.tensor))
    total = add(g.constant(rng.normal(size=width), "float32"), total)
    parts = [g.tensor((1, units), "float32") for _ in functions]
    g.op("SPLIT", [g.constant(1, "int32"), total], parts, options("Split", numSplits=len(parts)))
    for name, part in reversed([*zip(functions, parts, strict=True)]):
        g.op(name, [part], g.output((1, units), "float32"))
    return Case(g.build())


def recurrent_steps(rng):
    return [
        recurrent_step(rng, 5, ["LOGISTIC", "LOGISTIC", "TANH", "LOGISTIC"]),
        recurrent_step(rng, 8, ["TANH", "LOGISTIC", "LOGISTIC", "LOGISTIC"], shows_product=True),
    ]


@pytest.mark.parametrize("target", TARGETS[1:])
def test_results_equal_tflite_micro(target):
    makers = norms_that_fold, norms_that_stay, sparse_layers, recurrent_steps
    check([c for make, rng in zip(makers, seeds(4), strict=True) for c in make(rng)], target)


@pytest.mark.parametrize("make, passes", [(norms_that_fold, 0), (norms_that_stay, 1)])
def test_a_norm_is_folded_only_where_that_is_right_and_free(make, passes):
    assert {count(case, "FLOAT_PAIR") for case in make(np.random.default_rng(0))} == {passes}


def test_helium_skips_zeros_only_after_a_relu():
    def skips(case):
        return [call.helper.values["skips_zeros"] for call in layers_of(case)[-1].kernel_calls()]

    rng = np.random.default_rng(0)
    assert skips(rectified(FloatStack, rng, (1, 30)).dense(40).case()) == [True]
    assert skips(FloatStack(rng, (1, 30)).dense(40).case()) == [False]
    for channels, expected in (32, [False]), (40, [True]):  # A max pool leaves fewer zeros.
        pooled, relu = FloatStack(rng, (1, 4, 4, 6)), options("Mul", fusedActivationFunction=1)
        pooled.add("MUL", [pooled.g.constant([-1], "float32")], pooled.shape, None, relu)
        pooled.pool((2, 2))
        assert skips(pooled.conv(channels, (1, 1)).case()) == expected


def test_a_step_merges_its_products_and_neighbouring_gates():
    joined, apart = recurrent_steps(np.random.default_rng(0))
    assert [count(joined, kind) for kind in ("FULLY_CONNECTED", "ADD", "LOGISTIC")] == [1, 0, 2]
    assert [count(apart, kind) for kind in ("FULLY_CONNECTED", "LOGISTIC")] == [2, 1]
