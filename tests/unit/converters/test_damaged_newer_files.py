"""Fuzzes the readers of custom attributes, sparse weights, tensor lists and uint8 layers."""

from pathlib import Path

from helia_aot.compiler import CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError
from tests.support import signal_models as signal
from tests.support.batch import seeds
from tests.support.mutations import mutant
from tests.unit.aot.operators import test_ranking, test_recurrent, test_stft
from tests.unit.converters import test_old_and_pruned_files as old

FLEX = (Path(__file__).parents[2] / "keras_exports" / "stacked_gru_flex.tflite").read_bytes()
MAKERS = [
    *(
        lambda rng, make=make: make(rng).model
        for make in (
            *signal.STATELESS,
            *signal.STREAMS,
            *test_ranking.MAKERS,
            *(old.unsigned_stack, old.unsigned_dense, old.sparse_dense, old.sparse_dense),
        )
    ),
    lambda rng: (
        signal.fft(rng, rng.choice([*signal.TYPE_CODES]), rng.choice(["Rfft", "Irfft"])).model
    ),
    lambda rng: test_stft.stft(rng, 16, ["COMPLEX_ABS"]),
    lambda rng: test_recurrent.rnn(rng).build(),
    lambda rng: test_recurrent.bidirectional_lstm(rng).build(),
    lambda _: FLEX,
]


def test_a_damaged_model_is_refused_or_compiled():
    refused = 0
    for index, rng in enumerate(seeds(300)):
        damaged = mutant(MAKERS[index % len(MAKERS)](rng), rng)
        try:
            compile_model(load_model(damaged), CompileOptions())
        except CompileError:
            refused += 1
    assert 60 < refused < 290
