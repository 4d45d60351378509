"""`verify` on models that LiteRT cannot run, or rounds otherwise than TFLite-Micro."""

from pathlib import Path

import numpy as np

from tests.integration.test_verify import on_host
from tests.support.model_builder import GraphBuilder, options

FLEX = Path(__file__).parents[1] / "keras_exports" / "stacked_gru_flex.tflite"


def test_a_select_tf_model_is_compared_with_numpy_and_says_so(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(0, 1, (3, 12, 3)))
    findings = on_host(FLEX, tmp_path / "x.npy")
    assert (findings.failures, findings.runs, findings.reference) == ([], 3, "NumPy")
    assert any("LiteRT has no FlexTensorList" in note for note in findings.notes)


def test_a_uint8_dense_layer_rounds_as_litert_does(tmp_path):
    """The softmax after it would turn one step of rounding into many."""
    g, rng = GraphBuilder(), np.random.default_rng(0)
    weights = g.constant(rng.integers(124, 133, (2, 4)), "uint8", (0.3, 128))
    inputs = [g.input([1, 4], "uint8", (0.5, 128)), weights, None]
    logits = g.op(
        "FULLY_CONNECTED", inputs, g.tensor([1, 2], "uint8", (0.5, 128)), options("FullyConnected")
    )
    scores = g.output([1, 2], "uint8", (1 / 256, 0))
    g.op("SOFTMAX", [logits], scores, options("Softmax", beta=1))
    (tmp_path / "old.tflite").write_bytes(g.build())
    np.save(tmp_path / "x.npy", rng.integers(124, 133, (50, 4)).astype(np.uint8))
    findings = on_host(tmp_path / "old.tflite", tmp_path / "x.npy")
    assert (findings.failures, findings.runs, findings.largest_difference) == ([], 50, 0)


def test_results_of_a_loop_that_nothing_reads_are_not_compared(tmp_path):
    """LiteRT leaves them unwritten. Its int8 activations make `verify` look at each layer."""
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(0, 1, (3, 12, 3)))
    findings = on_host(FLEX.with_name("bidirectional_lstm_dynrange.tflite"), tmp_path / "x.npy")
    assert findings.failures == [] and findings.largest_difference > 1e-5
