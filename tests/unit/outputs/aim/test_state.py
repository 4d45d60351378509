"""Reuse keeps columns, and never a recurrent layer's state, unless the card says so."""

import numpy as np
import pytest

from packager.base.errors import InputError
from packager.outputs.pack import make_pack
from tests.support.model_builder import SAME, GraphBuilder, options
from tests.support.oracles import tflm
from tests.support.packs import draft_of, replay

FLAGS = {"labels": "idle,a,b", "units": "feed", "norm": "none", "axes": "ax,ay,az,gx,gy,gz"}
FRAMES = np.random.default_rng(1).normal(0, 1, (100, 6)).astype(np.float32)


class FloatModel(GraphBuilder):
    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng(0)

    def weights(self, *shape):
        return self.constant(self.rng.normal(0, np.prod(shape[1:]) ** -0.5, shape), "float32")

    def layer(self, name, inputs, shape, table=None):
        return self.op(name, inputs, self.tensor(shape, "float32"), table)

    def reshape(self, source, *shape):
        return self.layer("RESHAPE", [source, self.constant(shape, "int32")], shape)

    def memory(self, size):
        return self.tensor((1, size), "float32", variable=True)

    def save(self, path, features, size):
        inputs = [features, self.weights(3, size), None]
        logits = self.layer("FULLY_CONNECTED", inputs, (1, 3), options("FullyConnected"))
        self.op("SOFTMAX", [logits], self.output((1, 3), "float32"), options("Softmax", beta=1.0))
        path.write_bytes(self.build())
        return path


def conv_lstm(path):
    """It takes its channels first, so that the pack also has to turn the new columns round."""
    g = FloatModel()
    order = g.constant([0, 2, 1], "int32")
    turned = g.layer("TRANSPOSE", [g.input((1, 6, 40), "float32"), order], (1, 40, 6))
    inputs = [g.reshape(turned, 1, 1, 40, 6), g.weights(16, 1, 5, 6), g.weights(16)]
    table = options("Conv2D", padding=SAME, strideW=1, strideH=1)
    inputs = [g.reshape(g.layer("CONV_2D", inputs, (1, 1, 40, 16), table), 1, 40, 16)] + [None] * 23
    for gate in range(4):
        inputs[1 + gate], inputs[5 + gate] = g.weights(4, 16), g.weights(4, 4)
        inputs[12 + gate] = g.weights(4)
    inputs[18:20] = g.memory(4), g.memory(4)
    table = options("UnidirectionalSequenceLSTM", fusedActivationFunction=4)
    steps = g.layer("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (1, 40, 4), table)
    return g.save(path, g.reshape(steps, 1, 160), 160)


@pytest.mark.parametrize("target", ["host", pytest.param("cortex-m55", marks=pytest.mark.qemu)])
def test_an_lstm_starts_each_window_afresh_behind_reused_layers(tmp_path, target):
    model = conv_lstm(tmp_path / "m.tflite")
    pack = make_pack(draft_of(model, FLAGS | {"hop": 7}))
    assert {s.key: s.value for s in pack.settings}["reuse"].startswith("2 layers")
    ends, scores = replay(pack, FRAMES, target)
    assert ends == [*range(40, 101, 7)]
    windows = (FRAMES[end - 40 : end].T[None].copy() for end in ends)
    afresh = [tflm(model.read_bytes(), [[window]])[0][0][0] for window in windows]
    np.testing.assert_allclose(scores, afresh, atol=1e-4)


def test_a_streaming_model_is_packed_only_with_state_keep(tmp_path):
    g = FloatModel()
    inputs = [g.input((1, 24), "float32"), g.weights(8, 24), g.weights(8, 5), g.weights(8)]
    filtered = g.layer("SVDF", [*inputs, g.memory(40)], (1, 8), options("SVDF", rank=1))
    model = g.save(tmp_path / "m.tflite", filtered, 8)
    with pytest.raises(InputError, match="state: keep"):
        make_pack(draft_of(model, FLAGS))
    ends, scores = replay(make_pack(draft_of(model, FLAGS | {"state": "keep"})), FRAMES)
    assert ends == [*range(4, 101, 4)]
    carried = tflm(model.read_bytes(), [[block] for block in FRAMES.reshape(-1, 1, 24)])
    np.testing.assert_allclose(scores, [outputs[0][0] for outputs in carried], atol=1e-4)
