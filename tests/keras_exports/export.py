"""Writes the .tflite files beside it: untrained Keras 3 models, converted by the usual recipes.

Run it where TensorFlow is installed, with the names to write, or with none for all of them.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L
from keras import ops

MODELS = {}


def export(*recipes, shapes=((12, 3),), dtype="float32", batch=None):
    """A recurrent layer needs a fixed batch, or the recipe "flex", which leaves it open."""

    def register(build):
        for recipe in recipes:
            MODELS[f"{build.__name__}_{recipe}"] = build, recipe, shapes, dtype, batch

    return register


def chain(x, *layers):
    for layer in layers:
        x = layer(x)
    return x


@export("f32", "dynrange", "flex", batch=1)
def bidirectional_lstm(x):
    return chain(x, L.Bidirectional(L.LSTM(16, return_sequences=True)), L.Dense(3))


@export("f32", "f16", "flex", batch=1)
def stacked_gru(x):
    return chain(x, L.GRU(7, return_sequences=True), L.GRU(5, reset_after=False), L.Dense(2))


@export("f32", batch=2)
def simple_rnn_with_state(x):
    return L.SimpleRNN(6, return_sequences=True, return_state=True, go_backwards=True)(x)


@export("f32", "flex", batch=1)
def lstm_autoencoder(x):
    decoder = L.RepeatVector(12), L.LSTM(5, return_sequences=True), L.TimeDistributed(L.Dense(3))
    return chain(x, L.LSTM(5), *decoder)


@export("f32", "int8", shapes=[(24, 3)])
def time_distributed(x):
    return chain(x, L.TimeDistributed(L.Dense(8, "relu")), L.Conv1D(8, 3))


@export("f32", shapes=[(4, 10, 3)])
def time_distributed_convolution(x):
    layers = L.Conv1D(4, 3), L.MaxPool1D(), L.BatchNormalization(), L.Flatten(), L.Dense(3, "tanh")
    return chain(x, *map(L.TimeDistributed, layers))


@export("f32", "flex", shapes=[(9,)], dtype="int32", batch=1)
def masked_text_lstm(x):
    return chain(x, L.Embedding(20, 6, mask_zero=True), L.LSTM(4), L.Dense(1, "sigmoid"))


@export("f32", shapes=[(3, 6, 2)], batch=1)
def conv_lstm(x):
    return L.ConvLSTM1D(3, 3, padding="same", return_sequences=True)(x)


@export("int8", "int16", shapes=[(4, 3)], batch=1)
def unrolled_bidirectional_gru(x):
    return L.Bidirectional(L.GRU(5, return_sequences=True, unroll=True))(x)


@export("int16", shapes=[(6, 8)])
def encoder(x):
    return x + L.MultiHeadAttention(2, 4)(x, x)


@export("f32", "int8", shapes=[(6, 8)])
def transformer(x):
    x = L.LayerNormalization()(x + L.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True))
    return L.LayerNormalization()(x + chain(x, L.Dense(12, "gelu"), L.Dense(8)))


@export("f32", "int8", shapes=[(5, 4), (7, 4)])
def cross_attention(query, value):
    return L.Attention(use_scale=True)([query, value]), L.AdditiveAttention()([query, value])


@export("dynrange", "int8", shapes=[(9,)], dtype="int32")
def bag_of_embeddings(x):
    return chain(x, L.Embedding(130, 8), L.GlobalAveragePooling1D(), L.Dense(3, "softmax"))


@export("f32", "int8", "int16", shapes=[(7, 9, 6)])
def grouped_convolution(x):
    x = L.Conv2D(12, 3, padding="same", groups=3, activation="relu6")(x)
    x = chain(x, L.Reshape((7, 9, 3, 4)), L.Permute((1, 2, 4, 3)), L.Reshape((7, 9, 12)))
    return chain(x, L.Conv2D(4, 1, groups=2), L.GlobalMaxPooling2D())


@export("f16", "int8", "int16", shapes=[(6,)])
def generator(x):
    x = chain(x, L.Dense(36), L.Reshape((3, 3, 4)), L.Conv2DTranspose(5, 3, 2, "same"))
    return chain(x, L.LeakyReLU(0.2), L.Conv2DTranspose(1, 4, 2, activation="tanh"))


@export("dynrange", "int8", shapes=[(12, 24)])
def transposed_1d(x):
    x = chain(x, L.Conv1DTranspose(16, 3, 2, activation="elu"), L.Cropping1D((1, 2)))
    return chain(x, L.UpSampling1D(2), L.ZeroPadding1D((0, 3)), L.AveragePooling1D(3, 2, "same"))


@export("f32", "int8", "int16", shapes=[(5, 6, 3)])
def upsampling(x):
    nearest, smooth = (L.UpSampling2D(2, interpolation=k)(x) for k in ("nearest", "bilinear"))
    return chain([nearest, smooth], L.Concatenate(), L.Cropping2D(((1, 0), (2, 1))), L.PReLU())


@export("f32", "int8", "int16", shapes=[(11, 9, 3)])
def dilated(x):
    x = chain(x, L.Conv2D(4, 3, padding="same", dilation_rate=(2, 3)), L.BatchNormalization())
    x = chain(x, L.DepthwiseConv2D(3, dilation_rate=2, depth_multiplier=2), L.Reshape((35, 8)))
    x = L.SeparableConv1D(4, 3, padding="same", dilation_rate=4, activation="swish")(x)
    return L.Conv1D(3, 2, padding="causal", dilation_rate=3)(x)


@export("f16", "int8", shapes=[(12, 3), (5,)])
def two_inputs_three_outputs(series, features):
    a = chain(series, L.Conv1D(6, 3, activation="relu"), L.GlobalMaxPooling1D())
    b = L.Dense(6, "softplus")(features)
    merged = [merge()([a, b]) for merge in (L.Average, L.Maximum, L.Minimum, L.Subtract)]
    x = L.Concatenate()(merged)
    return L.Dense(3, "log_softmax")(x), L.Dense(1)(x), L.Dot(1, normalize=True)([a, b])


@export("f32", "int8", shapes=[(6, 8)])
def normalisations(x):
    x = chain(x, L.GroupNormalization(2), L.Dense(8, "mish"), L.RMSNormalization())
    return chain(x, L.Dense(5, "selu"), L.UnitNormalization())


@export("f32", "int8")
def statistics(x):
    reductions = (ops.mean, ops.std, ops.min, ops.max, ops.sum)
    features = [reduce(x, axis=1) for reduce in reductions] + [
        ops.mean(abs(x[:, 1:] - x[:, :-1]), 1)
    ]
    return chain(ops.stack(features, -1), L.Flatten(), L.Dense(4, "softsign"))


@export("f32", "int8", shapes=[(8, 6, 4)])
def patch_mixer(x):
    x = ops.pad(ops.flip(x, 2), ((0, 0), (1, 1), (2, 0), (0, 0)), "reflect")
    x = chain(x, L.Rescaling(0.5, -1), L.Conv2D(6, 2, 2), L.Reshape((20, 6)))
    gate, x = ops.split(chain(x, L.Permute((2, 1)), L.Dense(8)), 2, -1)
    return L.EinsumDense("abc,bcd->ad", 3, bias_axes="d")(x * ops.hard_sigmoid(gate))


@export("f32", shapes=[(4,)], dtype="int32")
def categories(x):
    scores = chain(ops.one_hot(x, 20), L.Flatten(), L.Dense(5))
    return ops.argmax(ops.cast(scores * 100, "int32"), -1), ops.where(
        scores > 0, ops.cumsum(scores, 1), 0.0
    )


@export("f32", shapes=[(2000,)])
def spectrogram(x):
    def log_mel(samples):
        bank = tf.signal.linear_to_mel_weight_matrix(8, 65, 16000, 125, 7000)
        return tf.math.log(tf.abs(tf.signal.stft(samples, 100, 40)) @ bank + 1e-2)

    x = L.Lambda(log_mel, output_shape=(48, 8))(x)
    return chain(x, L.Conv1D(6, 3, activation="relu"), L.GlobalAveragePooling1D(), L.Dense(3))


def convert(build, recipe, shapes, dtype, batch):
    keras.utils.set_random_seed(0)
    rng, batch = np.random.default_rng(0), None if recipe == "flex" else batch
    inputs = [keras.Input(s, batch, dtype, name=f"input{i}") for i, s in enumerate(shapes)]
    model = keras.Model(inputs if inputs[1:] else inputs[0], build(*inputs))
    for weight in model.trainable_weights:  # Zero biases would be left out of the file.
        weight.assign_add(rng.normal(0, 0.1, weight.shape))

    def samples():
        for _ in range(30):
            draw = rng.standard_normal if dtype == "float32" else lambda s: rng.integers(0, 20, s)
            yield {x.name: draw((batch or 1, *x.shape[1:])).astype(dtype) for x in inputs}

    return converter_for(model, recipe, samples).convert()


def converter_for(model, recipe, samples):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if recipe == "flex":
        converter.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
        converter._experimental_lower_tensor_list_ops = False
    elif recipe != "f32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if recipe == "f16":
        converter.target_spec.supported_types = [tf.float16]
    if recipe in ("int8", "int16"):
        converter.representative_dataset = samples
    if recipe == "int16":
        wide = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide, tf.lite.OpsSet.TFLITE_BUILTINS]
    return converter


if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        Path(__file__).with_name(f"{name}.tflite").write_bytes(convert(*MODELS[name]))
