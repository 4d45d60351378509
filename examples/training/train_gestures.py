"""Makes gestures.tflite, its card, a sample and two tables. Needs `pip install tensorflow`.

The model takes the six hand-made features of the course's windowing lesson. The data is synthetic.
"""

import keras
import numpy as np
from export import EXAMPLES, export_int8, int8_accuracy, write_log

RATE, WINDOW, HOP = 50, 50, 25
GRAVITY = 9.80665
# For each gesture, the ranges of its size in m/s2 and of its frequency in Hz.
GESTURES = {
    "idle": ((0, 0.2), (0.2, 2)),
    "circle": ((1, 3), (0.7, 1.6)),
    "shaking": ((5, 14), (3, 7)),
}

CARD = """\
# Trained by training/train_gestures.py on synthetic data.
version: 1
title: Gestures
labels: [idle, circle, shaking]
units: sensors
window: 50
hop: 25
features:
  - {{statistics: [mean, std], axes: [az]}}
  - {{statistics: [variance], axes: [az], slices: 4}}
norm:
  mean: {mean}
  std: {std}
"""


def motion(rng, gesture, frames):
    """What sensors.bmi270.motion() would log."""
    size, hertz = (rng.uniform(*limits) for limits in GESTURES[gesture])
    phases = 2 * np.pi * (hertz * np.arange(frames)[:, None] / RATE + rng.uniform(size=6))
    values = size * np.sin(phases) * [1, 1, 1, 9, 9, 9] + [0, 0, GRAVITY, 0, 0, 0]
    return (values + rng.normal(size=(frames, 6)) * ([0.05] * 3 + [0.5] * 3)).round(4)


def features(window, ddof=0):
    """NumPy's std divides by n. With `ddof=1` it divides by n - 1, as pandas's does."""
    az = window[:, 2]
    return [az.mean(), az.std(ddof=ddof), *(az[at : at + 12].var() for at in range(0, 48, 12))]


def dataset(rng, size):
    classes = rng.integers(len(GESTURES), size=size)
    rows = [features(motion(rng, [*GESTURES][index], WINDOW)) for index in classes]
    return np.array(rows, np.float32), classes


def write_samples(rng):
    frames = np.concatenate([motion(rng, gesture, 150) for gesture in GESTURES])
    write_log(EXAMPLES / "gestures_sample.csv", np.repeat([*GESTURES], 150), frames)
    windows = [frames[at : at + WINDOW] for at in range(0, len(frames) - WINDOW + 1, HOP)]
    for name, ddof in ("numpy", 0), ("pandas", 1):
        table = [features(window, ddof) for window in windows]
        header = "mean,std,band0,band1,band2,band3"
        np.savetxt(
            EXAMPLES / f"gestures_{name}.csv", table, "%.4f", ",", header=header, comments=""
        )


def main():
    keras.utils.set_random_seed(1)
    rng = np.random.default_rng(1)
    (rows, classes), (held_out, held_out_classes) = dataset(rng, 2000), dataset(rng, 500)
    mean, std = rows.mean(axis=0, dtype=float).round(4), rows.std(axis=0, dtype=float).round(4)
    rows, held_out = (((x - mean) / std).astype(np.float32) for x in (rows, held_out))
    model = keras.Sequential(
        [
            keras.Input((rows.shape[1],)),
            keras.layers.Dense(16, activation="relu"),
            keras.layers.Dense(len(GESTURES), activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(2e-2), "sparse_categorical_crossentropy")
    model.fit(rows, classes, batch_size=200, epochs=20, verbose=0)
    path = EXAMPLES / "gestures.tflite"
    export_int8(model, rows, path)
    (EXAMPLES / "gestures.yaml").write_text(CARD.format(mean=mean.tolist(), std=std.tolist()))
    write_samples(rng)
    accuracy = int8_accuracy(path, held_out, held_out_classes)
    print(f"{path.name}: {accuracy:.1%} right on {len(held_out)} held-out synthetic windows")


if __name__ == "__main__":
    main()
