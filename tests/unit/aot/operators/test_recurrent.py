import numpy as np
import pytest

from helia_aot.compiler import load_model
from helia_aot.errors import CompileError
from packager.native import toolchain
from tests.support.batch import TARGETS, Case, check, seeds, templates_of
from tests.support.model_builder import RELU, GraphBuilder, options
from tests.support.oracles import litert, tflm
from tests.unit.aot.operators.test_reduction import pick

TANH = 4


def weights(g, rng, shape, dtype, spread):
    """Their real values are the same whatever the type, so that one model can check another."""
    stored, scale = rng.integers(-127, 128, shape), np.float32(spread * rng.uniform(0.3, 3) / 127)
    if dtype == "float32":
        return g.constant(stored * scale, dtype), scale
    return g.constant(stored, dtype, (scale, 0)), scale


def lstm(rng, dtype, weight_type, **changes):
    batch, steps, time_major = pick(rng, 1, 1, 3), pick(rng, 1, 2, 7), rng.random() < 0.3
    depth, units = pick(rng, 1, 3, 6, 16, 28, 130), pick(rng, 1, 3, 4, 10, 20, 33)
    outer = [steps, batch] if time_major else [batch, steps]
    source, hidden, cell = {
        "int8": [
            (10 ** rng.uniform(-2.5, -1), rng.integers(-128, 128)),
            (rng.uniform(0.003, 0.01), rng.integers(-20, 20)),
        ],
        "int16": [(10 ** rng.uniform(-5, -4), 0), (rng.uniform(2e-5, 4e-5), 0)],
        "float32": [None, None],
    }[dtype] + [None if dtype == "float32" else (2.0 ** rng.integers(-15, -8), 0)]
    g = GraphBuilder()
    inputs = [g.input([*outer, depth], dtype, source)] + [None] * 23
    for gate in range(4):
        spread = pick(rng, 1, 1, 10) / depth**0.5
        inputs[1 + gate], scale = weights(g, rng, [units, depth], weight_type, spread)
        inputs[5 + gate], _ = weights(g, rng, [units, units], weight_type, units**-0.5)
        bias, scale = rng.normal(0, 1, units), source and source[0] * scale
        bias_type = {"int8": "int32", "int16": "int64"}.get(dtype, dtype)
        inputs[12 + gate] = g.constant(bias / (scale or 1), bias_type, scale and (scale, 0))
    inputs[18] = g.tensor([batch, units], dtype, hidden, variable=True)
    inputs[19] = g.tensor([batch, units], "int16" if cell else dtype, cell, variable=True)
    fields = {
        "fusedActivationFunction": TANH,
        "cellClip": pick(rng, 0, 10, 0.7),
        "timeMajor": time_major,
    }
    table = options("UnidirectionalSequenceLSTM", **fields | changes)
    g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, g.output([*outer, units], dtype, hidden), table)
    return g


def svdf(rng, dtype, weight_type, time_type):
    batch, depth, units = pick(rng, 1, 1, 2), pick(rng, 1, 7, 16, 96), pick(rng, 1, 5, 16, 33)
    rank, length = pick(rng, 1, 1, 2), pick(rng, 1, 3, 8, 10, 32, 70)
    source = memory = output = None
    if dtype == "int8":
        source, output = ((10 ** rng.uniform(-2, -1), rng.integers(-128, 128)) for _ in range(2))
        memory = (0.05, pick(rng, 0, -7)) if time_type == "int8" else (2e-4, 0)
    g = GraphBuilder()
    feature, _ = weights(g, rng, [units * rank, depth], weight_type, depth**-0.5)
    time, scale = weights(g, rng, [units * rank, length], time_type, length**-0.5)
    scale = memory and memory[0] * scale
    bias = rng.normal(0, 1, units) / (scale or 1)
    inputs = [
        g.input([batch, depth], dtype, source),
        feature,
        time,
        g.constant(bias, "int32" if scale else dtype, scale and (scale, 0)),
        g.tensor(
            [batch, units * rank * length], time_type if memory else dtype, memory, variable=True
        ),
    ]
    table = options("SVDF", rank=rank, fusedActivationFunction=pick(rng, 0, RELU))
    g.op("SVDF", inputs, g.output([batch, units], dtype, output), table)
    runs = [rng.normal(0, 1, [batch, depth]) for _ in range(length + 3)]
    return g, [[(np.clip(run * 60, -128, 127) if source else run).astype(dtype)] for run in runs]


def random_int8_lstm(rng):
    return Case(lstm(rng, "int8", "int8").build())


def random_other_lstm(rng):
    types = pick(rng, ("int16", "int8"), ("float32", "float32"))
    return Case(lstm(rng, *types).build(), tolerance=1e-4)


def random_svdf(rng):
    types = pick(rng, ["int8"] * 3, ["int8"] * 3, ["int8", "int8", "int16"], ["float32"] * 3)
    g, runs = svdf(rng, *types)
    return Case(g.build(), runs)


def random_dynamic_range(rng):
    """The reference is the float model with the same weights."""
    seed, is_lstm = rng.integers(1 << 30), rng.random() < 0.5

    def build(weight_type):
        rng = np.random.default_rng(seed)
        if is_lstm:
            return lstm(rng, "float32", weight_type).build(), None
        g, runs = svdf(rng, "float32", weight_type, weight_type)
        return g.build(), runs

    twin, _ = build("float32")
    return Case(*build("int8"), oracle=lambda _, runs: tflm(twin, runs), tolerance=1e-4)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("make", "count"),
    [(random_int8_lstm, 16), (random_other_lstm, 6), (random_svdf, 20), (random_dynamic_range, 4)],
)
def test_matches_the_reference(make, count, target):
    check([*map(make, seeds(count))], target)


def test_scales_are_multiplied_in_double():
    """Float32 would change so few outputs that it takes millions to see."""

    def case(rng):
        g, (batch, depth, units) = GraphBuilder(), (128, 64, 256)
        source, feature, memory, output = [0.05, 0.005, 0.2, 0.2] * rng.uniform(0.8, 1.2, 4)
        inputs = [
            g.input([batch, depth], "int8", (source, 0)),
            g.constant(rng.integers(-127, 128, [units, depth]), "int8", (feature, 0)),
            g.constant(np.full([units, 1], 127), "int8", (1 / 127, 0)),
            g.constant(np.zeros(units), "int32", (memory / 127, 0)),
            g.tensor([batch, units], "int8", (memory, 0), variable=True),
        ]
        g.op("SVDF", inputs, g.output([batch, units], "int8", (output, 0)), options("SVDF", rank=1))
        return Case(g.build())

    check([*map(case, seeds(30))], "numpy")


@pytest.mark.qemu
def test_clang_builds_the_same():
    cases = [make(rng) for make in (random_int8_lstm, random_svdf) for rng in seeds(6, first=100)]
    check(cases, "cortex-m55", compiler=toolchain.zig("cortex-m55"))


@pytest.mark.parametrize(
    ("index", "replacement", "words"),
    [
        (9, 12, "no peephole"),
        (1, None, "four gates"),
        (2, 12, "in place of"),
        (19, 18, "variables"),
    ],
)
def test_an_odd_lstm_is_refused(index, replacement, words):
    g = lstm(np.random.default_rng(0), "int8", "int8")
    inputs = g.graph.operators[0].inputs
    inputs[index] = -1 if replacement is None else inputs[replacement]
    with pytest.raises(CompileError, match=words):
        load_model(g.build())


def test_an_svdf_with_a_short_memory_is_refused():
    g, _ = svdf(np.random.default_rng(0), "int8", "int8", "int8")
    g.graph.tensors[g.graph.operators[0].inputs[4]].shape[1] -= 1
    with pytest.raises(CompileError, match="in place of"):
        load_model(g.build())


def svdf_that_shows_its_memory(dtype):
    g, runs = svdf(np.random.default_rng(4), dtype, dtype, dtype)
    g.graph.outputs.append(g.graph.operators[0].inputs[4])
    return Case(g.build(), runs[:3])


def test_an_svdf_memory_that_is_an_output_keeps_its_order_or_is_refused():
    assert "svdf_weigh" in templates_of(check([svdf_that_shows_its_memory("int8")], "host"))
    with pytest.raises(CompileError, match="memory of its own"):
        load_model(svdf_that_shows_its_memory("float32").model)


def rnn(rng):
    batch, steps, depth, units = rng.integers(1, [3, 8, 20, 20])
    time_major = bool(rng.integers(2))
    outer, g = [steps, batch] if time_major else [batch, steps], GraphBuilder()
    inputs = [g.input([*outer, depth], "float32")]
    for shape in [units, depth], [units, units], [units]:
        inputs.append(weights(g, rng, shape, "float32", 0.4 * shape[-1] ** -0.5)[0])
    inputs.append(g.tensor([batch, units], "float32", variable=True))
    activation = pick(rng, TANH, TANH, RELU, 0)
    table = options("SequenceRNN", timeMajor=time_major, fusedActivationFunction=activation)
    g.op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, g.output([*outer, units], "float32"), table)
    return g


def bidirectional_lstm(rng):
    batch, steps, depth = rng.integers(1, [3, 6, 9])
    time_major, merges, has_own_input = (rng.random(3) < 0.5).tolist()
    if not time_major and (merges or has_own_input):
        batch = 1  # LiteRT mixes up the sequences of a larger batch.
    outer, g = [steps, batch] if time_major else [batch, steps], GraphBuilder()
    inputs, widths = [g.input([*outer, depth], "float32")] + [None] * 47, [rng.integers(1, 9)] * 2
    for first, state, units in zip((1, 18), (35, 37), widths, strict=True):
        for gate in range(4):
            for place, shape in (0, [units, depth]), (4, [units, units]), (11, [units]):
                inputs[first + place + gate] = weights(g, rng, shape, "float32", 0.4)[0]
        inputs[state : state + 2] = (
            g.tensor([batch, units], "float32", variable=True) for _ in "hc"
        )
    inputs[39] = g.input([*outer, depth], "float32") if has_own_input else None
    outputs = [
        g.output([*outer, units], "float32") for units in ([sum(widths)] if merges else widths)
    ]
    fields = {"timeMajor": time_major, "mergeOutputs": merges, "fusedActivationFunction": TANH}
    g.op(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        inputs,
        outputs,
        options("BidirectionalSequenceLSTM", **fields),
    )
    return g


@pytest.mark.parametrize("target", TARGETS)
def test_rnns_and_bidirectional_lstms_match_litert(target):
    models = [rnn(rng) for rng in seeds(5)]
    models += map(bidirectional_lstm, seeds(12 if target == "numpy" else 3))
    check([Case(g.build(), oracle=litert) for g in models], target)
