from pathlib import Path

import numpy as np
import pytest

from helia_aot.analysis.columns import Columns
from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError
from helia_aot.interpreter import Interpreter
from helia_aot.transforms.reuse.plan import ReusePlan
from helia_aot.transforms.reuse.step import reuse_across_windows
from tests.support.batch import TARGETS, Case, check, seeds
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert
from tests.support.time_stacks import REGISTRY

SPECTROGRAM = Path(__file__).parents[3] / "keras_exports" / "spectrogram_f32.tflite"


def stft(rng, length, parts):
    """Frames, a taper and an FFT, as tf.signal.stft writes them."""
    batch, count, piece = (int(rng.choice(sizes)) for sizes in ([1, 1, 2], [1, 3, 90], [1, 3]))
    pieces, hop = int(rng.integers(1, length + 3)), int(rng.integers(1, 4))
    width, total = pieces * piece, (count - 1) * hop + pieces
    g = GraphBuilder()

    def add(name, inputs, shape, dtype="float32", table=None):
        return g.op(name, inputs, g.tensor(shape, dtype), table)

    starts = g.constant(hop * np.arange(count)[:, None], "int32")
    places = add("ADD", [starts, g.constant([range(pieces)], "int32")], [count, pieces], "int32")
    signal, table = g.input([batch, total, piece], "float32"), options("Gather", axis=1)
    frames = add("GATHER", [signal, places], [batch, count, pieces, piece], table=table)
    shape = [batch, count, 1, width]
    frames = add("RESHAPE", [frames, g.constant(shape, "int32")], shape)
    frames = add("MUL", [g.constant(rng.random(shape[-1]), "float32"), frames], shape)
    if width < length and rng.random() < 0.7:
        pads = g.constant([[0, 0]] * 3 + [[0, length - width]], "int32")
        frames = add("PAD", [frames, pads], [*shape[:3], length])
    shape[-1] = length // 2 + 1
    bins = add("RFFT2D", [frames, g.constant([1, length], "int32")], shape, "complex64")
    for part in parts:
        g.op(part, [bins], g.output(shape, "float32"))
    return g.build()


def filter_bank(rng):
    channels, depth, rows = (
        int(rng.integers(5, 23)),
        int(rng.integers(60, 130)),
        int(rng.integers(1, 4)),
    )
    centres = np.linspace(0, depth, channels)[:, None]
    weights = np.maximum(1 - np.abs(np.arange(depth) - centres) / 4, 0)
    g = GraphBuilder()
    source, output = g.input([rows, depth], "float32"), g.output([rows, channels], "float32")
    if rng.random() < 0.5:
        constants = [g.constant(v, "float32") for v in (weights, rng.normal(0, 1, channels))]
        g.op("FULLY_CONNECTED", [source, *constants], output, options("FullyConnected"))
    else:
        g.op(
            "BATCH_MATMUL",
            [source, g.constant(weights.T, "float32")],
            output,
            options("BatchMatMul"),
        )
    return g.build()


@pytest.mark.parametrize("target", TARGETS)
def test_spectra_match_litert(target):
    parts = [["COMPLEX_ABS"], ["REAL"], ["COMPLEX_ABS"], ["IMAG"], ["COMPLEX_ABS", "REAL", "IMAG"]]
    lengths = [2, 8, 16, 32, 64, 128, 512]
    count = 35 if target == "numpy" else 10
    cases = [stft(rng, lengths[n % 7], parts[n % 5]) for n, rng in enumerate(seeds(count))]
    cases += map(filter_bank, seeds(6))
    module = check([Case(model, oracle=litert) for model in cases], target)
    assert not module or {"BANDED", "SPECTRUM"} <= {layer.node.type for layer in module.layers}


def test_an_stft_keeps_neither_its_frames_nor_its_complex_bins():
    module = compile_model(load_model(SPECTROGRAM), CompileOptions())
    assert [layer.node.type for layer in module.layers][:2] == ["SPECTRUM", "BANDED"]
    assert module.ram_bytes < 4 * (2000 + 48 * 65) + 2048


def test_a_spectrogram_s_columns_are_reused_across_windows():
    whole, step, hop = load_model(SPECTROGRAM), load_model(SPECTROGRAM), 200
    plan = ReusePlan(step.main, Columns(1, 2000, 1), hop, REGISTRY)
    assert plan.work_left < 0.4
    reuse_across_windows(plan)
    sound = np.random.default_rng(0).normal(0, 1, (1, 3000)).astype(np.float32)
    stepper = Interpreter(compile_model(step, CompileOptions()).model, REGISTRY)
    for end in range(hop, sound.size + 1, hop):
        (got,) = stepper.run([sound[:, end - hop : end]])
        if end >= 2000:
            (wanted,) = Interpreter(whole).run([sound[:, end - 2000 : end]])
            np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_an_fft_over_two_axes_is_refused():
    g = GraphBuilder()
    inputs = [g.input([4, 8], "float32"), g.constant([4, 8], "int32")]
    bins = g.op("RFFT2D", inputs, g.tensor([4, 5], "complex64"))
    g.op("COMPLEX_ABS", [bins], g.output([4, 5], "float32"))
    with pytest.raises(CompileError, match="one row at a time"):
        load_model(g.build())
