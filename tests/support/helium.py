"""What the tests of Helium's own kernels share."""

import numpy as np
import pytest

from packager.native import toolchain
from tests.support.batch import check
from tests.support.int8_layers import Stack
from tests.support.model_builder import SAME, GraphBuilder

BUILDS = [
    "host",
    pytest.param("gcc", marks=pytest.mark.qemu),
    pytest.param("zig", marks=[pytest.mark.qemu, pytest.mark.slow]),
]


def built(cases, build):
    compiler = toolchain.zig("cortex-m55") if build == "zig" else None
    return check(cases, "host" if build == "host" else "cortex-m55", compiler=compiler)


class _Usual(np.random.Generator):
    """Always makes a stack's first choice: ordinary scales, and a zero point of -128."""

    def choice(self, among):
        return among[0]


class _Centred(np.random.Generator):
    """The same, but with a zero point that leaves room for negative results."""

    def choice(self, among):
        return 5 if among[0] == -128 else among[0]


def rectified(*shape):
    return Stack(GraphBuilder(), _Usual(np.random.PCG64(0)), (1, *shape))


def unrectified(*shape):
    return Stack(GraphBuilder(), _Centred(np.random.PCG64(0)), (1, *shape))


def depthwise(stack, taps=(3, 3), stride=(1, 1), padding=SAME):
    return stack.conv(stack.shape[3], taps, stride, padding=padding, groups=None)
