"""A plug-in's kernel meets a strided tensor only if it has asked for one."""

import numpy as np
import pytest

from helia_aot.aot.operators import Address, KernelCall
from helia_aot.aot.operators.movement.joins import Concatenation
from helia_aot.aot.operators.movement.moves import COPY
from helia_aot.aot.operators.movement.rearrange import Reverse
from helia_aot.registry import RegistryContext
from helia_aot.targets.helium.linear.conv.conv_int8 import Conv
from tests.support.batch import Case, check
from tests.support.int8_layers import Stack
from tests.support.model_builder import GraphBuilder, options

SIDE, DEPTH = 6, 32
PIXELS = DEPTH * np.arange(SIDE * SIDE)  # Their offsets in a dense tensor.


def pixel_copies(source, reads, target, writes):
    ends = zip(reads.tolist(), writes.tolist(), strict=True)
    return [
        KernelCall(
            COPY, {"input": Address(source, r), "output": Address(target, w), "bytes": DEPTH}
        )
        for r, w in ends
    ]


class OwnReverse(Reverse):
    def writes(self):
        return PIXELS

    def kernel_calls(self):
        return pixel_copies(self.node.input(), PIXELS[::-1], self.node.output, self.writes())


class StridedReverse(OwnReverse):
    def can_write(self, layout):
        return layout.run_offsets(self.node.output.shape, DEPTH) is not None

    def writes(self):
        output = self.node.output
        return output.layout.run_offsets(output.shape, DEPTH) if output.layout else PIXELS


class OwnConcatenation(Concatenation):
    def kernel_calls(self):
        (first, second), output = self.node.inputs, self.node.output
        return [
            *pixel_copies(first, PIXELS, output, 2 * PIXELS),
            *pixel_copies(second, PIXELS, output, 2 * PIXELS + DEPTH),
        ]


class OwnConv(Conv):
    pass


def image():
    return Stack(GraphBuilder(), np.random.default_rng(0), (1, SIDE, SIDE, DEPTH))


def joined_branches():
    """The last layer sets the peak, so that there is room for windows."""
    x = image()
    g, axes = x.g, x.g.constant([1, 2], "int32")
    source = x.tensor
    x.conv(DEPTH, (1, 1))
    g.graph.tensors[source].quantization = g.graph.tensors[x.tensor].quantization
    turned = g.op("REVERSE_V2", [source, axes], g.tensor(x.shape, "int8", x.quant))
    shape = (1, SIDE, SIDE, 2 * DEPTH)
    x.add("CONCATENATION", [turned], shape, x.quant, options("Concatenation", axis=3))
    return Case(x.conv(6 * DEPTH, (1, 1)).build())


def checked_with(plug_in, case):
    registry = RegistryContext.default([lambda registry: registry.register_operator(plug_in)])
    return check([case], "host", registry=registry)


@pytest.mark.parametrize(
    ("plug_in", "writers"),
    [
        (StridedReverse, {"CONV_2D", "REVERSE_V2"}),
        (OwnReverse, {"CONV_2D"}),
        (OwnConv, {"REVERSE_V2"}),
        (OwnConcatenation, set()),
    ],
)
def test_only_a_plug_ins_own_can_write_gives_it_a_window(plug_in, writers):
    module = checked_with(plug_in, joined_branches())
    assert {node.type for node in module.model.nodes if node.output.layout} == writers


def test_a_plug_ins_convolution_inherits_no_pool_and_no_work_in_place():
    module = checked_with(OwnConv, Case(image().conv(DEPTH, (1, 1)).pool((2, 2)).build()))
    convolution, pool = module.layers
    assert pool.node.type == "MAX_POOL_2D"
    assert convolution.overlap(0) is None
