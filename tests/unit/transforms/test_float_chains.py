"""Logistics and tanhs that run in one pass with the arithmetic round them."""

from pathlib import Path

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, Cpu, compile_model, load_model
from helia_aot.transforms.chains import Link
from tests.support.batch import Case, check, seeds
from tests.support.model_builder import GraphBuilder, options
from tests.unit.targets.test_helium import BUILDS, built

EXPORTS = Path(__file__).parents[2] / "keras_exports"
OPTIONS = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul"}
KINDS = ["LOGISTIC", "TANH", *OPTIONS] * 2 + ["MINIMUM", "MAXIMUM"]


def apply(g, kind, operands, result):
    return g.op(kind, operands, result, options(OPTIONS[kind]) if kind in OPTIONS else None)


def random_chain(rng):
    """On parts of a row, other inputs and constants. Some results are used twice, or shown."""
    g, shape = GraphBuilder(), (1, int(rng.choice([1, 3, 8, 21, 84, 130])))
    values = [g.tensor(shape, "float32") for _ in range(4)]
    row = g.input((1, 4 * shape[1]), "float32")
    g.op("SPLIT", [g.constant(1, "int32"), row], [*values], options("Split", numSplits=4))
    values += [g.input(shape, "float32") for _ in range(3)]
    unused = []
    for kind in rng.choice(KINDS, rng.integers(2, 16)):
        operands = [unused.pop() if unused and rng.random() < 0.6 else rng.choice(values)]
        if kind not in ("LOGISTIC", "TANH"):
            constant = g.constant(rng.normal(size=rng.choice([1, shape[1]])), "float32")
            other = unused.pop() if unused else rng.choice([*values, constant, constant])
            operands.insert(rng.integers(2), other)
        make = g.output if rng.random() < 0.05 else g.tensor
        values.append(apply(g, kind, operands, make(shape, "float32")))
        unused.append(values[-1])
    for tensor in unused:
        apply(g, "ADD", [tensor, values[0]], g.output(shape, "float32"))
    return Case(g.build())


def alone(kind, values):
    g = GraphBuilder()
    result = g.op(kind, [g.input(values.shape, "float32")], g.tensor(values.shape, "float32"))
    apply(g, "MUL", [result, g.constant([1], "float32")], g.output(values.shape, "float32"))
    return Case(g.build(), runs=[[values]], tolerance=4e-7)


def kinds_in(model, cpu=Cpu.CORTEX_M55):
    module = compile_model(load_model(model), CompileOptions(cpu=cpu))
    return [layer.node.type for layer in module.layers]


@pytest.mark.parametrize("build", BUILDS)
def test_chains_equal_tflite_micro(build):
    values = np.append(np.linspace(-20, 20, 4001), [-np.inf, -1e30, 1e-30, 1e30, np.inf])
    functions = [alone(kind, values.astype("float32")) for kind in ("LOGISTIC", "TANH")]
    module = built([*functions, *map(random_chain, seeds(20))], build)
    assert sum(layer.node.type == "FLOAT_CHAIN" for layer in module.layers) > 20


def test_an_lstm_cell_is_two_chains_on_helium_only():
    model = EXPORTS / "bidirectional_lstm_f32.tflite"
    kinds = kinds_in(model)
    assert kinds.count("FLOAT_CHAIN") == 2 * 2 and not {"LOGISTIC", "TANH", "MUL"} & {*kinds}
    assert "FLOAT_CHAIN" not in kinds_in(model, Cpu.CORTEX_M4)


def test_a_final_logistic_keeps_the_precise_routine():
    g = GraphBuilder()
    total = apply(g, "ADD", [g.input([4], "float32")] * 2, g.tensor([4], "float32"))
    g.op("LOGISTIC", [total], g.output([4], "float32"))
    assert kinds_in(g.build()) == ["ADD", "LOGISTIC"]


@pytest.mark.parametrize("gains, expected", [(1, "LOOKUP"), (8, "FLOAT_CHAIN")])
def test_a_chain_between_bytes_may_still_become_a_table(gains, expected):
    g, shape = GraphBuilder(), (1, 8)
    real = g.op("DEQUANTIZE", [g.input(shape, "int8", (0.05, 3))], g.tensor(shape, "float32"))
    opened = g.op("LOGISTIC", [real], g.tensor(shape, "float32"))
    gains = g.constant(np.linspace(1, 2, gains), "float32")
    scaled = apply(g, "MUL", [opened, gains], g.tensor(shape, "float32"))
    g.op("QUANTIZE", [scaled], g.output(shape, "int8", (0.01, -128)))
    assert expected in [layer.node.type for layer in check([Case(g.build())], "host").layers]


def test_a_chain_on_parts_of_a_row_does_not_run_in_bands():
    g, shape = GraphBuilder(), (1, 200)
    gate, value = g.tensor(shape, "float32"), g.tensor(shape, "float32")
    operands = [g.constant(1, "int32"), g.input((1, 400), "float32")]
    g.op("SPLIT", operands, [gate, value], options("Split", numSplits=2))
    opened = g.op("LOGISTIC", [gate], g.tensor(shape, "float32"))
    apply(g, "MUL", [opened, value], g.output(shape, "float32"))
    (chain,) = compile_model(load_model(g.build()), CompileOptions()).layers
    assert chain.node.type == "FLOAT_CHAIN" and Link.of(chain) is None
