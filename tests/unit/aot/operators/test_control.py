from dataclasses import replace

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError
from helia_aot.interpreter import Interpreter
from tests.support.batch import TARGETS, Case, check, run_module
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert

F, I = "float32", "int32"  # noqa: E741
COUNTER, ROW, SEQUENCE = ([], I), ([1, 5], F), ([4, 5], F)


def apply(g, name, inputs, kind, table=None):
    return g.op(name, inputs, g.tensor(*kind), table)


def add_loop(g, arguments, kinds, test, step):
    graphs = g.subgraph(), g.subgraph()
    for inner, build in zip(graphs, (test, step), strict=True):
        inner.graph.outputs = build(inner, *(inner.input(*kind) for kind in kinds))
    table = options("While", condSubgraphIndex=graphs[0].index, bodySubgraphIndex=graphs[1].index)
    return g.op("WHILE", arguments, [g.tensor(*kind) for kind in kinds], table)


def below(limit):
    return lambda g, i, *_: [apply(g, "LESS", [i, g.constant(limit, I)], ([], "bool"))]


def plus(g, i, step=1):
    return apply(g, "ADD", [i, g.constant(step, I)], COUNTER)


def swapping(start, step=1, limit=5):
    """(a, b) becomes (b, a + b * w). The count is known only if `start` is a constant."""

    def body(g, i, a, b, w):
        product = apply(g, "MUL", [b, w], ROW)
        return [plus(g, i, step), b, apply(g, "ADD", [a, product], ROW), w]

    g = GraphBuilder()
    first = g.input(*COUNTER) if start is None else g.constant(start, I)
    arguments = [first, g.input(*ROW), g.input(*ROW), g.constant([[1, 2, 3, -1, 0.5]], F)]
    g.graph.outputs = add_loop(g, arguments, [COUNTER, ROW, ROW, ROW], below(limit), body)[:3]
    return g.build()


def running_sums(last_only):
    def body(g, i, total, sums, x):
        start = apply(g, "PACK", [i, g.constant(0, I)], ([2], I), options("Pack", valuesCount=2))
        row = apply(g, "SLICE", [x, start, g.constant([1, 5], I)], ROW)
        total, following = apply(g, "ADD", [total, row], ROW), plus(g, i)
        bounds = []
        for index, rest in ((i, -1), (following, 0)):
            parts = [apply(g, "RESHAPE", [index, g.constant([1], I)], ([1], I))]
            parts.append(g.constant([rest], I))
            bounds.append(apply(g, "CONCATENATION", parts, ([2], I), options("Concatenation")))
        head = apply(g, "SLICE", [sums, g.constant([0, 0], I), bounds[0]], ROW)
        tail = apply(g, "SLICE", [sums, bounds[1], g.constant([-1, -1], I)], ROW)
        for part in (head, tail):
            g.graph.tensors[part].shapeSignature = [-1, 5]
        sums = apply(g, "CONCATENATION", [head, total, tail], SEQUENCE, options("Concatenation"))
        return [following, total, sums, x]

    g = GraphBuilder()
    zeros = [g.constant(np.zeros(*kind)) for kind in (COUNTER, ROW, SEQUENCE)]
    kinds = [COUNTER, ROW, SEQUENCE, SEQUENCE]
    sums = add_loop(g, [*zeros, g.input(*SEQUENCE)], kinds, below(4), body)[2]
    if last_only:
        sums = apply(g, "SLICE", [sums, g.constant([3, 0], I), g.constant([1, 5], I)], ROW)
    g.graph.outputs = [sums]
    return g.build()


def nested(limit=3):
    def inner(g, i, x, y):
        return [plus(g, i), apply(g, "ADD", [x, y], ROW), y]

    def outer(g, i, x):
        results = add_loop(g, [g.constant(0, I), x, x], [COUNTER, ROW, ROW], below(limit), inner)
        return [plus(g, i), results[1]]

    g = GraphBuilder()
    arguments = [g.constant(0, I), g.input(*ROW)]
    g.graph.outputs = add_loop(g, arguments, [COUNTER, ROW], below(limit), outer)[1:]
    return g.build()


def branching():
    g = GraphBuilder()
    then, otherwise = g.subgraph(), g.subgraph()
    a, b = then.input(*ROW), then.input(*ROW)
    then.graph.outputs = [apply(then, "MUL", [a, b], ROW), a]
    a, b = otherwise.input(*ROW), otherwise.input(*ROW)
    otherwise.graph.outputs = [b, apply(otherwise, "SUB", [a, b], ROW)]
    inputs = [g.input([1], "bool"), g.input(*ROW), g.input(*ROW)]
    table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    g.op("IF", inputs, [g.output(*ROW), g.output(*ROW)], table)
    rows = np.arange(10, dtype=F).reshape(2, 1, 5)
    return Case(g.build(), [[np.array([which]), *rows] for which in (True, False)], litert)


def accumulating(in_a_loop=False):
    """Gives the variable's old value, and adds the input to it."""

    def add_to(g, variable, x):
        total = apply(g, "ADD", [apply(g, "READ_VARIABLE", [variable], ROW), x], ROW)
        g.op("ASSIGN_VARIABLE", [variable, total], [])
        return [variable, x]

    def handle(g):
        return apply(g, "VAR_HANDLE", [], ([], "resource"), options("VarHandle", sharedName="sum"))

    g = GraphBuilder()
    init = g.subgraph()
    init.op("ASSIGN_VARIABLE", [handle(init), init.constant([[1, 2, 3, 4, 5]], F)], [])
    g.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    variable = handle(g)
    g.op("READ_VARIABLE", [variable], g.output(*ROW))
    if in_a_loop:
        arguments, kinds = (
            [g.constant(0, I), variable, g.input(*ROW)],
            [COUNTER, ([], "resource"), ROW],
        )
        add_loop(g, arguments, kinds, below(3), lambda g, i, *rest: [plus(g, i), *add_to(g, *rest)])
    else:
        add_to(g, variable, g.input(*ROW))
    return g.build()


def indexing():
    g = GraphBuilder()
    x, begin, ones = g.input(*SEQUENCE), g.input([2], I), g.constant([1, 1], I)
    table = options("StridedSlice", beginMask=2, endMask=2, shrinkAxisMask=1)
    g.op("STRIDED_SLICE", [x, begin, begin, ones], g.output([5], F), table)
    g.op("DYNAMIC_UPDATE_SLICE", [x, g.input([2, 3], F), begin], g.output(*SEQUENCE))
    hot = [begin, g.constant(3, I), g.constant(2, F), g.constant(-1, F)]
    g.op("ONE_HOT", hot, g.output([2, 3], F), options("OneHot", axis=-1))
    data, update = np.arange(20, dtype=F).reshape(4, 5), -np.arange(6, dtype=F).reshape(2, 3)
    runs = [[data, np.array(start, I), update] for start in ([1, 1], [-1, 9], [3, 0])]
    return Case(g.build(), runs, litert)


def from_starts(*starts):
    return [[np.array(start, I), *np.arange(10, dtype=F).reshape(2, 1, 5)] for start in starts]


@pytest.mark.parametrize("target", TARGETS)
def test_control_flow_matches_litert(target):
    models = [swapping(0), swapping(-2, 3), swapping(9), nested()]
    models += accumulating(), accumulating(in_a_loop=True)
    models += running_sums(last_only=False), running_sums(last_only=True)
    cases = [Case(model, oracle=litert) for model in models]
    check(
        [*cases, Case(swapping(None), from_starts(0, 4, 7), litert), branching(), indexing()],
        target,
    )


@pytest.mark.qemu
def test_a_window_in_a_loop_is_written_again_each_round():
    tall, wide = ([96, 4], F), ([96, 12], F)

    def step(g, i, x):
        flipped = apply(g, "REVERSE_V2", [x, g.constant([0], I)], tall)
        padded = apply(g, "PAD", [flipped, g.constant([[0, 0], [1, 7]], I)], wide)
        doubled = apply(g, "TILE", [padded, g.constant([2, 1], I)], ([192, 12], F))
        part = apply(g, "SLICE", [doubled, g.constant([5, 0], I), g.constant([96, 4], I)], tall)
        return [plus(g, i), apply(g, "ADD", [x, part], tall)]

    g = GraphBuilder()
    arguments = [g.constant(0, I), g.input(*tall)]
    g.graph.outputs = add_loop(g, arguments, [COUNTER, tall], below(3), step)[1:]
    module = check([Case(g.build(), oracle=litert)], "cortex-m55")
    assert [n.type for n in module.model.nodes if n.output.layout] == ["REVERSE_V2"]


def test_a_lowered_loop_still_runs_in_numpy():
    for model, inputs in ((swapping(None), from_starts(1)[0]), (nested(), from_starts(0)[0][2:])):
        lowered = compile_model(load_model(model), CompileOptions()).model
        np.testing.assert_equal(Interpreter(lowered).run(inputs), litert(model, [inputs])[0])


def test_a_sequence_is_kept_only_if_it_is_used_and_then_in_place():
    whole, last = (compile_model(load_model(running_sums(x)), CompileOptions()) for x in (0, 1))
    assert "DYNAMIC_UPDATE_SLICE" not in [node.type for node in last.model.nodes]
    (update,) = (node for node in whole.model.nodes if node.type == "DYNAMIC_UPDATE_SLICE")
    assert whole.plan.locate(update.input()) == whole.plan.locate(update.output)


@pytest.mark.parametrize(
    ("model", "words"), [(swapping(0, 0), "never ends"), (nested(3000), "9000000 rounds")]
)
def test_a_loop_that_is_known_not_to_end_is_refused(model, words):
    with pytest.raises(CompileError, match=rf"WHILE.*{words}"):
        load_model(model)


def test_a_loop_that_turns_out_not_to_end_fails_the_run():
    model, runs = load_model(swapping(None, 0)), from_starts(0)
    module = compile_model(replace(model, entries={"m": model.main}), CompileOptions("t"))
    with pytest.raises(AssertionError, match="a call gave an error"):
        run_module(module, [runs], "host")
    with pytest.raises(CompileError, match="has not ended"):
        Interpreter(model).run(runs[0])


def test_a_variable_that_nothing_gives_a_value_is_refused():
    g = GraphBuilder()
    handle = g.op("VAR_HANDLE", [], g.tensor([], "resource"), options("VarHandle", sharedName="w"))
    weights = g.op("READ_VARIABLE", [handle], g.tensor([4], "float32"))
    g.op("ADD", [g.input([4], "float32"), weights], g.output([4], "float32"))
    with pytest.raises(CompileError, match="no value for the variable '/w'"):
        load_model(g.build())
