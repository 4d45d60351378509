from dataclasses import replace

import numpy as np
import pytest

from helia_aot.compiler import load_model
from helia_aot.errors import CompileError
from helia_aot.interpreter import Interpreter
from tests.support import signal_models as models
from tests.support.batch import TARGETS, check, seeds
from tests.support.oracles import tflm


def where_valid(model, runs):
    """TFLite-Micro leaves an output that it flags as not valid unwritten, so anything is right."""
    ours = Interpreter(load_model(model))
    return [
        [mine[0], theirs[1]] if theirs[-1].dtype == bool and not theirs[-1].all() else theirs
        for mine, theirs in zip(map(ours.run, runs), tflm(model, runs), strict=True)
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_the_signal_operators_equal_tflite_micro(target):
    count = 12 if target == "numpy" else 3
    cases = [make(rng) for make in models.STATELESS for rng in seeds(count)]
    streams = [make(rng) for make in models.STREAMS for rng in seeds(count)]
    check(cases + [replace(case, oracle=where_valid) for case in streams], target)


@pytest.mark.parametrize("target", TARGETS)
def test_the_signal_ffts_equal_tflite_micro(target):
    kinds = [(dtype, name) for dtype in models.TYPE_CODES for name in ("Rfft", "Irfft")]
    count = 20 if target == "numpy" else 4
    cases = [models.fft(rng, *kind) for kind in kinds for rng in seeds(count)]
    check(cases + [models.fft(rng, "int16", "Rfft") for rng in seeds(12, count)], target)


def test_bins_outside_the_range_of_energy_are_zero():
    runs = [[np.arange(10, dtype=np.int16)]]
    case = models.signal_case("Energy", runs, [([5], "uint32")], start_index=1, end_index=3)
    check([replace(case, oracle=lambda *_: [[np.uint32([0, 13, 41, 0, 0])]])], "host")


@pytest.mark.parametrize(
    ("name", "made", "attributes", "words"),
    [
        ("Rfft", "int16", {"fft_length": 24}, "no power of 2"),
        ("Rfft", "int16", {"fft_length": 8}, "does not fit 16"),
        ("Rfft", "int16", {}, "fft_length is missing"),
        ("Delay", "int16", {"delay_length": "long"}, "delay_length is missing"),
        ("Delay", "int16", {"delay_length": -1}, "-1, outside 0"),
        ("Delay", "int32", {"delay_length": 1}, "must be"),
        ("Energy", "uint32", {"start_index": 0, "end_index": 9}, "do not hold 9 bins"),
    ],
)
def test_a_signal_operator_that_does_not_fit_is_refused(name, made, attributes, words):
    case = models.signal_case(name, [[np.zeros(16, np.int16)]], [([16], made)], **attributes)
    with pytest.raises(CompileError, match=words):
        load_model(case.model)
