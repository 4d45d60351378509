"""Makes models like those beside it: Keras 3 networks, trained briefly on synthetic signals.

    python -m tests.models.make FOLDER [NAME...]

Run it where TensorFlow is installed. It does not give back the committed files byte for byte, and
the peer's figures and the baseline belong to those very files. So write to another folder.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L

from tests.keras_exports.export import chain, converter_for

MODELS = {}
# By the end of a file's name: how it is quantised, and its inputs' and outputs' type if not float.
RECIPES = {
    "f32": ("f32", None),
    "f16": ("f16", None),
    "dynrange": ("dynrange", None),
    "int8_fio": ("int8", None),
    "int8": ("int8", tf.int8),
    "uint8": ("int8", tf.uint8),
    "int16x8": ("int16", tf.int16),
}
EXAMPLES, EPOCHS = 128, 3


def model(shape, *recipes, batch=None):
    """The converter takes a recurrent layer only with a fixed batch."""

    def register(build):
        MODELS.update({f"{build.__name__}_{r}": (build, shape, r, batch) for r in recipes})

    return register


def conv1(filters, size, padding="same", **more):
    return L.Conv1D(filters, size, padding=padding, activation="relu", **more)


def conv2(filters, size, padding="same", activation="relu", **more):
    return L.Conv2D(filters, size, padding=padding, activation=activation, **more)


def head(*units, last="softmax"):
    return *(L.Dense(n, "relu") for n in units[:-1]), L.Dense(units[-1], last)


@model((50, 6), "int8")
def imu_course(x):
    return chain(x, conv1(16, 5), L.MaxPool1D(), conv1(32, 3), L.GlobalAvgPool1D(), *head(32, 3))


@model((100, 6), "f32", "f16", "dynrange", "int8", "int16x8")
def imu_cnn(x):
    x = chain(x, conv1(16, 5), conv1(32, 5), L.MaxPool1D(), conv1(32, 3))
    return chain(x, L.GlobalAvgPool1D(), *head(32, 3))


@model((128, 9), "int8")
def imu_9ch_logits(x):
    x = chain(x, conv1(16, 7, strides=2), conv1(16, 5, "valid", strides=3), L.Flatten())
    return L.Dense(6)(x)


@model((100, 6), "int8")
def imu_attention(x):
    x = conv1(16, 5, strides=4)(x)
    x = L.LayerNormalization()(x + L.MultiHeadAttention(2, 8)(x, x))
    return chain(x, L.GlobalAvgPool1D(), *head(4))


@model((50, 6), "int8_fio")
def imu_autoencoder(x):
    x = chain(x, L.Flatten(), L.Dense(48, "relu"), L.Dense(8, "tanh"))
    return chain(x, *head(48, 300, last=None), L.Reshape((50, 6)))


@model((100, 6), "int8_fio")
def imu_causal_binary(x):
    x = chain(x, conv1(12, 5, "causal"), L.MaxPool1D(), conv1(24, 3, "causal"))
    return chain(x, L.GlobalMaxPool1D(), *head(16, 1, last="sigmoid"))


@model((128, 3, 1), "uint8")
def imu_conv2d(x):
    x = chain(x, conv2(8, (4, 3)), L.MaxPool2D(3), conv2(16, (4, 1)), L.MaxPool2D((3, 1)))
    return chain(x, L.Flatten(), *head(16, 4))


@model((600,), "int8")
def imu_flat_reshape(x):
    x = chain(x, L.Reshape((100, 6)), conv1(8, 3), L.MaxPool1D(), conv1(16, 3), L.MaxPool1D())
    return chain(x, L.Flatten(), *head(3))


@model((50, 6), "f32", batch=1)
def imu_gru(x):
    return chain(x, L.GRU(20), *head(3))


@model((50, 6), "f32", batch=1)
def imu_lstm(x):
    return chain(x, L.LSTM(24), *head(16, 3))


@model((60, 6), "int8", batch=1)
def imu_lstm_unrolled(x):
    return chain(x, conv1(12, 5, strides=3), L.MaxPool1D(), L.LSTM(16, unroll=True), *head(3))


@model((50, 6), "int8_fio")
def imu_mlp_norm(x):
    normalise = L.Normalization(mean=np.linspace(-0.2, 0.2, 6), variance=np.linspace(0.5, 2, 6))
    return chain(x, normalise, L.Flatten(), *head(48, 16, 3))


@model((128, 6), "int8")
def imu_separable_12class(x):
    def separable(filters, size, **more):
        return L.SeparableConv1D(filters, size, padding="same", activation="relu", **more)

    x = chain(x, separable(24, 7, strides=2, depth_multiplier=2), separable(32, 5), L.AvgPool1D(2))
    return chain(x, separable(48, 3), L.GlobalAvgPool1D(), *head(12))


@model((100, 6), "int8")
def imu_tcn(x):
    x = L.Conv1D(16, 1)(x)
    for rate in 1, 2, 4:
        x = x + chain(x, *(conv1(16, 3, "causal", dilation_rate=rate) for _ in range(2)))
    return chain(x, L.GlobalAvgPool1D(), *head(4))


@model((100, 6), "int8")
def imu_valid_bn_flatten(x):
    x = chain(x, conv1(16, 3, "valid"), L.MaxPool1D(), conv1(24, 3, "valid"))
    return chain(x, L.BatchNormalization(), L.MaxPool1D(), L.Flatten(), *head(32, 4))


@model((49, 10, 1), "int8")
def audio_dscnn(x):
    x = conv2(32, (10, 4), strides=2)(x)
    for _ in range(3):
        x = chain(x, L.DepthwiseConv2D(3, padding="same", activation="relu"), conv2(32, 1))
    return chain(x, L.GlobalAvgPool2D(), *head(12))


@model((49, 40, 1), "int8_fio")
def audio_logmel_cnn(x):
    for filters, padding in (8, "valid"), (16, "valid"), (16, "same"):
        x = chain(x, conv2(filters, 3, padding), L.MaxPool2D())
    return chain(x, L.Flatten(), *head(32, 4))


@model((61, 40, 1), "f32")
def audio_resize_norm_cnn(x):
    x = chain(x, L.Normalization(mean=0.1, variance=2.0), L.Resizing(32, 32))
    x = chain(x, conv2(8, 3, "valid"), conv2(12, 3, "valid", strides=2), L.MaxPool2D())
    return chain(x, L.Flatten(), *head(24, 5))


@model((39,), "int8")
def misc_features_mlp(x):
    return chain(x, *head(20, 10, 4))


@model((32, 32, 3), "int8")
def misc_se_hardswish(x):
    x = conv2(8, 3, activation="hard_swish", strides=2)(x)
    wide = chain(x, conv2(24, 1, activation="hard_swish"), L.DepthwiseConv2D(3, padding="same"))
    squeezed = chain(wide, L.GlobalAvgPool2D(keepdims=True), conv2(6, 1))
    x = x + L.Conv2D(8, 1)(wide * conv2(24, 1, activation="hard_sigmoid")(squeezed))
    return chain(x, conv2(16, 3, "valid", "hard_swish", strides=2), L.GlobalAvgPool2D(), *head(5))


@model((32, 32, 1), "int8")
def misc_unet(x):
    large = conv2(6, 3)(x)
    small = chain(large, L.MaxPool2D(), conv2(12, 3))
    x = chain(small, L.MaxPool2D(), conv2(18, 3))
    for skipped, filters in (small, 12), (large, 6):
        x = L.Concatenate()([L.Conv2DTranspose(filters, 3, 2, "same")(x), skipped])
        x = conv2(filters, 3)(x)
    return L.Conv2D(1, 1)(x)


def signals(shape, classes, rng):
    """Noisy waves along the first axis, with a frequency for each class."""
    labels = rng.integers(0, classes, EXAMPLES)
    column = (-1, *[1] * len(shape))
    time = np.linspace(0, 2 * np.pi, shape[0]).reshape(column[:-1])
    phases = rng.uniform(0, 2 * np.pi, (EXAMPLES, 1, *shape[1:]))
    waves = np.sin((labels + 1).reshape(column) * time + phases)
    return np.float32(waves + rng.normal(0, 0.3, waves.shape)), labels


def make(build, shape, recipe, batch):
    keras.utils.set_random_seed(0)
    source = keras.Input(shape, batch)
    network = keras.Model(source, build(source))
    outputs = network.output_shape[1:]
    x, labels = signals(shape, max(outputs[-1], 2), np.random.default_rng(0))
    wanted = x if outputs == shape else np.eye(max(outputs[-1], 2))[labels, -outputs[-1] :]
    network.compile("adam", "mse")
    network.fit(x, wanted, batch_size=batch, epochs=EPOCHS, verbose=0)
    quantisation, ports = RECIPES[recipe]
    converter = converter_for(network, quantisation, lambda: ([one[None]] for one in x))
    converter.inference_input_type = converter.inference_output_type = ports or tf.float32
    return converter.convert()


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in names or MODELS:
        Path(folder, f"{name}.tflite").write_bytes(make(*MODELS[name]))
