"""Float arithmetic that the small cores do their own way, against NumPy's doubles."""

import numpy as np
import pytest
from scipy.special import expit

from helia_aot.compiler import CompileOptions, Cpu, compile_model, load_model
from tests.support.batch import Case, check, run_module, seeds
from tests.support.model_builder import GraphBuilder, options

pytestmark = pytest.mark.qemu
WITHOUT_FPU = ["cortex-m0plus", "cortex-m3"]


def outputs_of(model, runs, cpu):
    module = compile_model(load_model(model), CompileOptions("t", Cpu(cpu)))
    (results,) = run_module(module, [[[np.asarray(run, "float32")] for run in runs]], cpu)
    return np.array([outputs[0].ravel() for outputs in results])


def dense(weights, bias):
    g = GraphBuilder()
    inputs = [g.input([1, weights.shape[1]], "float32")]
    inputs += [g.constant(values, "float32") for values in (weights, bias)]
    g.op("FULLY_CONNECTED", inputs, g.output([1, len(bias)], "float32"), options("FullyConnected"))
    return g.build()


@pytest.mark.parametrize("cpu", WITHOUT_FPU)
def test_sums_are_as_precise_as_floats_at_any_scale(cpu):
    rng = np.random.default_rng(0)
    sizes = 10.0 ** rng.uniform(-12, 12, 300)  # Features that were never normalised.
    weights = (rng.normal(size=(9, 300)) / sizes).astype("float32")
    weights[0], weights[1], weights[2, ::2] = np.abs(weights[0]), 0, 0
    bias = np.array([0, -3, 0, 1e-20, 1e9, *rng.normal(size=4)], "float32")
    gains = np.array([1, 1e-20, 1e20, 0])[:, None]
    runs = np.vstack([rng.normal(size=(4, 300)) * sizes * gains, sizes, -sizes]).astype("float32")
    terms = runs[:, None].astype(float) * weights
    errors = outputs_of(dense(weights, bias), runs, cpu) - (terms.sum(-1) + bias)
    assert (np.abs(errors) <= 2e-7 * (np.abs(terms).sum(-1) + np.abs(bias))).all()


@pytest.mark.parametrize("cpu", WITHOUT_FPU)
def test_a_sum_that_is_not_finite_shows(cpu):
    weights = np.array([[1e-30, 1], [1e30, 1], [-1e30, 1]], "float32")
    runs = [[np.nan, 1], [np.inf, 1], [1e30, 1]]
    not_a_number, infinite, huge = outputs_of(dense(weights, np.zeros(3)), runs, cpu)
    assert np.isnan(not_a_number).all() and not np.isfinite(infinite).any()
    np.testing.assert_allclose(huge, [2, np.inf, -np.inf], rtol=1e-6)


@pytest.mark.parametrize("cpu", WITHOUT_FPU)
def test_the_integer_fft_is_as_precise_as_floats(cpu):
    g, length = GraphBuilder(), 1024
    inputs = [g.input([1, length], "float32"), g.constant([1, length], "int32")]
    bins = g.op("RFFT2D", inputs, g.tensor([1, length // 2 + 1], "complex64"))
    g.op("COMPLEX_ABS", [bins], g.output([1, length // 2 + 1], "float32"))
    time, noise = np.arange(length), np.random.default_rng(0).normal(size=length)
    runs = [noise, 1e-15 * noise, 1e15 * noise, time == 5, -np.ones(length), 0 * noise]
    runs = np.array([*runs, np.sin(time) + 1e-4 * noise], "float32").astype(float)
    exact = np.abs(np.fft.rfft(runs))
    allowed = 1e-7 * np.abs(runs).sum(-1, keepdims=True) + 2e-6 * exact
    assert (np.abs(outputs_of(g.build(), runs, cpu) - exact) <= allowed).all()


@pytest.mark.parametrize("cpu", WITHOUT_FPU)
@pytest.mark.parametrize(("name", "exact"), [("LOGISTIC", expit), ("TANH", np.tanh)])
def test_sigmoids_in_integers_are_as_precise_as_floats(name, exact, cpu):
    sizes = np.concatenate([np.geomspace(1e-12, 70, 1500), np.linspace(0, 12, 1500)])
    x = np.concatenate([sizes, -sizes]).astype("float32")
    g = GraphBuilder()
    g.op(name, [g.input(x.shape, "float32")], g.output(x.shape, "float32"))
    (got,), expected = outputs_of(g.build(), [x], cpu), exact(x.astype(float))
    np.testing.assert_allclose(got, expected, rtol=1e-5)
    np.testing.assert_allclose(got, expected, rtol=0, atol=2e-7)
    assert np.abs(got).max() == 1 and (got[x > 25] == 1).all()


def around_ties(rng, dtype):
    """Each tie of a QUANTIZE, and the three floats on each side of it."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    scale, zero_point = np.float32(10 ** rng.uniform(-6, 3)), int(rng.integers(low, high + 1))
    zero_point *= dtype != "int16"
    steps = np.unique(np.linspace(low - 2, high + 2, 400).round()) - zero_point
    ties = ((steps + 0.5) * scale).astype("float32").view("int32")
    values = (ties[:, None] + np.arange(-3, 4, dtype="int32")).view("float32").ravel()
    values = np.append(values, np.array([0, -0.0, 1e-42, 1e5 * scale, -1e5 * scale], "float32"))
    g = GraphBuilder()
    stored = g.output(values.shape, dtype, (scale, zero_point))
    g.op("QUANTIZE", [g.input(values.shape, "float32")], stored)
    g.op("DEQUANTIZE", [stored], g.output(values.shape, "float32"))
    return Case(g.build(), runs=[[values]], tolerance=0)


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m0plus"])
def test_quantising_is_exact_around_every_tie(cpu):
    check([around_ties(rng, dtype) for rng in seeds(8) for dtype in ("int8", "int16")], cpu)


@pytest.mark.parametrize(
    ("cpu", "floats"), [("cortex-m4", 40), ("cortex-m0plus", 56), ("cortex-m3", 56)]
)
def test_a_dense_layer_writes_its_last_block_over_its_input(cpu, floats):
    def layer(channels):
        rng = np.random.default_rng(channels)
        return dense(rng.normal(size=(channels, 40)), rng.normal(size=channels))

    check([Case(layer(channels)) for channels in (1, 4, 6, 7, 12, 20, 25, 26, 28)], cpu)
    module = compile_model(load_model(layer(20)), CompileOptions("t", Cpu(cpu)))
    assert module.ram_bytes == 4 * floats + module.plan.read_slack
