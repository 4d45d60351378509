"""Which layers are reused, and the advice when a hop is a poor one."""

import numpy as np
import pytest

from helia_aot.air.enums import DType, OpType, Padding
from helia_aot.air.graph import Graph
from helia_aot.air.options import ActivationOptions, ConvOptions, PoolOptions
from helia_aot.analysis.columns import Columns
from helia_aot.transforms.reuse.advice import best_hop, describe_reuse
from helia_aot.transforms.reuse.plan import ReusePlan
from tests.support.time_stacks import REGISTRY, Stack


def conv(stack):
    weights = stack.weights((32, 1, 3, stack.top.shape[3]))
    stack.add(OpType.CONV_2D, *weights, options=ConvOptions(Padding.SAME))


def pool(stack):
    stack.add(OpType.MAX_POOL_2D, options=PoolOptions((1, 2), (1, 2)), requantise=False)


def add_position(stack):
    stack.add(OpType.ADD, stack.weights(stack.top.shape)[0], options=ActivationOptions())


def plan(layers, hop):
    stack = Stack(np.random.default_rng(0), DType.INT8)
    stack.nodes, stack.input = [], stack.activation((1, 1, 100, 6))
    stack.top = stack.input
    for layer in layers:
        layer(stack)
    return ReusePlan(
        Graph("g", [stack.input], [stack.top], stack.nodes), Columns(1, 100, 6), hop, REGISTRY
    )


TWO_POOLS = [conv, pool, conv, pool, conv]


@pytest.mark.parametrize(
    ("hop", "layers", "better"), [(7, 1, 8), (10, 3, 8), (12, 5, 12), (1, 1, 4), (100, 0, 20)]
)
def test_the_longest_run_whose_stride_divides_the_hop(hop, layers, better):
    planned = plan(TWO_POOLS, hop)
    assert (len(planned.layers), best_hop(planned)) == (layers, better)
    assert (f"A hop of {better} would" in describe_reuse(planned)) == (better != hop)


def test_a_constant_that_varies_in_time_ends_the_run():
    planned = plan([conv, add_position, conv], 10)
    assert len(planned.layers) == 1
    assert "node 1 (ADD) needs the whole window" in describe_reuse(planned)


def test_a_small_overlap_does_not_pay():
    planned = plan([conv], 96)
    assert planned.layers and not planned.pays
    assert describe_reuse(planned).startswith("none: it would save too little")
