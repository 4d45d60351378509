"""A core without vectors gets none of the padding that vectors need."""

from pathlib import Path

import numpy as np
import pytest

from helia_aot.compiler import CompileOptions, Cpu, compile_model, load_model
from tests.support.batch import SMALL_CORES, Case, check, templates_of
from tests.support.model_builder import GraphBuilder, options
from tests.support.oracles import litert

TESTS = Path(__file__).parents[2]
SPECTROGRAM = TESTS / "keras_exports" / "spectrogram_f32.tflite"


def compiled(model, cpu):
    return compile_model(load_model(model), CompileOptions("t", Cpu(cpu)))


def test_only_vectors_keep_a_softmaxs_exponentials_in_scratch():
    g = GraphBuilder()
    source, output = g.input([1, 40], "int8", (0.1, 0)), g.output([1, 40], "int8", (1 / 256, -128))
    g.op("SOFTMAX", [source], output, options("Softmax", beta=1.0))
    model = g.build()
    assert compiled(model, "cortex-m55").ram_bytes >= 40 + 4 * 40
    assert compiled(model, "cortex-m4").ram_bytes == 40 + 4


def test_twiddles_and_mel_bands_are_not_padded_without_vectors():
    sizes = [
        compiled(SPECTROGRAM, cpu).weights_bytes for cpu in ("host", "cortex-m4", "cortex-m55")
    ]
    assert sizes[0] < sizes[1] < sizes[2]


@pytest.mark.parametrize("target", SMALL_CORES)
def test_short_rows_are_copied_and_filled_at_every_alignment(target):
    def padding(length, before):
        g, pads = GraphBuilder(), np.array([[0, 0], [before, length]], np.int32)
        output = g.output([9, before + 2 * length], "int8", (1.0, 7))
        g.op("PAD", [g.input([9, length], "int8", (1.0, 7)), g.constant(pads)], output)
        return Case(g.build())

    module = check([padding(n, before) for n in range(1, 18) for before in (1, 2, 4)], target)
    assert ("copy_short_rows" in templates_of(module)) == (target != "portable")


@pytest.mark.qemu
@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m0plus"])
def test_each_routine_in_assembly_says_what_it_does(cpu):
    module = check([Case(SPECTROGRAM.read_bytes(), oracle=litert, tolerance=1e-4)], cpu)
    headings = [kernel.assembly.split("\n")[0] for kernel in module.kernels if kernel.assembly]
    assert headings and all(len(heading) > len("/* A word. */") for heading in headings)
