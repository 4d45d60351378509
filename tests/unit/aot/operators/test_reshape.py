import pytest

from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.model_builder import GraphBuilder


def random_reshape(rng):
    shape = rng.integers(1, 6, 3)
    dtype = rng.choice(["int8", "float32"])
    g = GraphBuilder()
    wanted = g.constant([shape[2], -1], "int32")
    output = g.output([shape[2], shape[0] * shape[1]], dtype)
    g.op("RESHAPE", [g.input(shape, dtype), wanted], output)
    return Case(g.build())


@pytest.mark.parametrize("target", TARGETS)
def test_reshape(target):
    module = check([*map(random_reshape, seeds(6))], target)
    assert not module or not module.layers
