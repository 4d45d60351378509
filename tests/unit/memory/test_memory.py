from itertools import combinations, product

import numpy as np
import pytest

from helia_aot.air.enums import DType
from helia_aot.air.graph import Tensor
from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.memory import planner
from helia_aot.memory.buffers import Block, Buffer
from helia_aot.memory.planner import plan_offsets
from helia_aot.memory.tightening import Ban, tightened
from tests.support.batch import Case, check, seeds
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert


def random_blocks(rng):
    blocks = []
    for _ in range(rng.integers(1, 14)):
        members = {}
        for offset in [0, *4 * rng.integers(0, 20, rng.integers(3))]:
            size, first = int(rng.integers(1, 200)), int(rng.integers(12))
            tensor = Tensor("t", DType.INT8, (size,))
            members[Buffer(tensor, size, first, first + int(rng.integers(4)))] = int(offset)
        blocks.append(Block(tensor, members))
    for one, other in combinations([b for block in blocks for b in block.members], 2):
        if rng.random() < 0.3:
            bound = int(rng.integers(-50, 50))
            least, most = [(bound, None), (None, bound), (bound, bound + 20)][rng.integers(3)]
            one.overlaps[other], other.overlaps[one] = (
                (least, most),
                (most and -most, least and -least),
            )
    return blocks


@pytest.mark.parametrize("crowded", [False, True])
def test_buffers_that_are_alive_together_overlap_only_as_they_allow(crowded, monkeypatch):
    if crowded:
        monkeypatch.setattr(planner, "_FREE_PAIRS", 0)
        monkeypatch.setattr(planner, "_PAIRS_PER_BLOCK", 3)
    for blocks in map(random_blocks, seeds(40)):
        offsets = plan_offsets(blocks, 16)
        for block in blocks:
            (base,) = {offsets[buffer] - offset for buffer, offset in block.members.items()}
            assert base >= 0
            assert base % 16 == 0
        for first, second in combinations(blocks, 2):
            for one, other in ((a, b) for a in first.members for b in second.members):
                steps = [set(range(b.first, b.last + 1)) for b in (one, other)]
                cells = [set(range(offsets[b], offsets[b] + b.size)) for b in (one, other)]
                if steps[0] & steps[1] and cells[0] & cells[1]:
                    least, most = one.overlaps[other]
                    assert least is None or offsets[one] - offsets[other] >= least
                    assert most is None or offsets[one] - offsets[other] <= most


def test_a_small_plan_is_tightened_to_the_lowest_that_there_is():
    for rng in seeds(60):
        sizes = rng.integers(1, 4, 4)
        bans = [
            Ban(one, other, 1 - sizes[one] + rng.integers(3), sizes[other])
            for one, other in combinations(range(4), 2)
            if rng.random() < 0.8
        ]
        plans = np.array([*product(range(10), repeat=4)])
        for ban in bans:
            distances = plans[:, ban.block] - plans[:, ban.other]
            plans = plans[(distances < ban.start) | (distances >= ban.stop)]
        found = tightened(np.cumsum(sizes) - sizes, sizes, bans)
        assert found in plans.tolist()
        assert (found + sizes).max() == (plans + sizes).max(axis=1).min()


def tangle(rng, steps=14):
    """Slices, joins, pads, in-place arithmetic and variables, each of any earlier tensors."""
    g, dtype = GraphBuilder(), "float32"
    lengths = {g.input([n], dtype): n for n in (8, 8, 12)}

    def pick(length=None):
        return int(rng.choice([t for t, n in lengths.items() if length in (None, n)][-4:]))

    def add(name, inputs, length, table=None):
        lengths[g.op(name, inputs, g.tensor([length], dtype), table)] = int(length)

    handles = {}
    for length in (8, 12):
        table = options("VarHandle", sharedName=f"v{length}")
        handles[length] = g.op("VAR_HANDLE", [], g.tensor([], "resource"), table)
    init = g.subgraph()
    for length in handles:
        table = options("VarHandle", sharedName=f"v{length}")
        handle = init.op("VAR_HANDLE", [], init.tensor([], "resource"), table)
        init.op("ASSIGN_VARIABLE", [handle, init.constant(np.arange(length), dtype)], [])
    g.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    for kind in rng.integers(0, 8, steps):
        x, y, size = pick(), pick(), int(rng.choice([4, 8, 12]))
        n = lengths[x]
        if kind == 0 and size <= n:
            begin = g.constant([rng.integers(n - size + 1)], "int32")
            add("SLICE", [x, begin, g.constant([size], "int32")], size)
        elif kind == 1:
            add("CONCATENATION", [x, y], n + lengths[y], options("Concatenation"))
        elif kind == 2:
            add("PAD", [x, g.constant([[3, 1]], "int32")], n + 4)
        elif kind == 3 and size in handles:
            add("READ_VARIABLE", [handles[size]], size)
        elif kind in (4, 5) and size in handles:
            g.op("ASSIGN_VARIABLE", [handles[size], pick(size)], [])
        elif kind == 6:
            add("REVERSE_V2", [x, g.constant([0], "int32")], n)
        else:
            add("SUB", [x, pick(n)], n)
    g.graph.outputs = [*dict.fromkeys([pick(), max(lengths)])]
    return Case(g.build(), oracle=litert, tolerance=0)


@pytest.mark.parametrize("target", ["host", pytest.param("cortex-m55", marks=pytest.mark.qemu)])
def test_shared_memory_never_changes_a_result(target):
    check([*map(tangle, seeds(50))], target)


def test_branches_run_one_at_a_time_and_are_joined_in_place():
    g = GraphBuilder()
    x, times = g.input([1, 4], "float32"), g.constant([250, 1], "int32")
    wide = [g.op("TILE", [x, times], g.tensor([250, 4], "float32")) for _ in range(4)]
    axis = g.constant([0], "int32")
    sums = [g.op("SUM", [one, axis], g.tensor([4], "float32")) for one in wide]
    g.op("CONCATENATION", sums, g.output([16], "float32"), options("Concatenation"))
    module = compile_model(load_model(g.build()), CompileOptions())
    assert module.ram_bytes < 4500
    assert "CONCATENATION" not in [layer.node.type for layer in module.layers]
