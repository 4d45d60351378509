"""A step over the new columns gives, bit for bit, what the whole window gives."""

from dataclasses import dataclass

import numpy as np
import pytest

from helia_aot.air.enums import DType
from helia_aot.air.graph import Model
from helia_aot.compiler import CompileOptions, compile_model
from helia_aot.interpreter import Interpreter
from helia_aot.transforms.reuse.plan import ReusePlan
from helia_aot.transforms.reuse.step import reuse_across_windows
from tests.support.batch import TARGETS, cpu_of, run_module, seeds
from tests.support.time_stacks import REGISTRY, random_stack

VERDICTS = 4


@dataclass
class Stream:
    whole: Model
    step: Model
    windows: list
    blocks: list  # The last VERDICTS of them each finish one of the windows.
    reused: int

    def __str__(self):
        return "\n".join(
            f"{node.type} {node.input().describe()} {node.options}" for node in self.whole.nodes
        )


def random_stream(rng, dtype):
    whole, window = random_stack(rng, dtype)
    hop = int(rng.choice([1, 2, 3, 4, 6, 6, 8, 12, 12, 18]))
    step = whole.copy()
    plan = ReusePlan(step.main, window, hop, REGISTRY)
    reuse_across_windows(plan)

    total = (-(-window.length // hop) + VERDICTS - 1) * hop
    signal = rng.integers(-128, 128, (window.rows, total, window.depth))
    signal = (signal if dtype is DType.INT8 else signal / 41).astype(dtype.numpy)
    ends = range(hop, total + 1, hop)
    windows = [[signal[:, end - window.length : end]] for end in ends[-VERDICTS:]]
    blocks = [[signal[:, end - hop : end]] for end in ends]
    return Stream(whole, step, windows, blocks, len(plan.layers))


def assert_same(stream, stepped, afresh):
    for got, expected in zip(stepped[-VERDICTS:], afresh, strict=True):
        np.testing.assert_array_equal(got[0], expected[0], err_msg=str(stream))


def test_steps_equal_whole_windows_in_numpy():
    streams = [random_stream(rng, DType.INT8) for rng in seeds(250)]
    for stream in streams:
        stepped = [*map(Interpreter(stream.step, REGISTRY).run, stream.blocks)]
        afresh = [*map(Interpreter(stream.whole, REGISTRY).run, stream.windows)]
        assert_same(stream, stepped, afresh)
    assert sum(stream.reused >= 3 for stream in streams) > 50


@pytest.mark.parametrize("dtype", [DType.INT8, DType.FLOAT32])
@pytest.mark.parametrize("target", TARGETS[1:])
def test_steps_equal_whole_windows_in_c(target, dtype):
    streams = [random_stream(rng, dtype) for rng in seeds(16, first=1000)]
    entries, runs = {}, []
    for index, stream in enumerate(streams):
        entries |= {f"step{index}": stream.step.main, f"whole{index}": stream.whole.main}
        runs += [stream.blocks, stream.windows]
    module = compile_model(Model(entries), CompileOptions("t", cpu_of(target)))
    results = run_module(module, runs, target)
    for stream, stepped, afresh in zip(streams, results[::2], results[1::2], strict=True):
        assert_same(stream, stepped, afresh)
