"""Makes unusual.tflite, its card and unusual_normal.csv. Needs `pip install tensorflow`.

The model is an autoencoder of train_fall.py's synthetic standing and walking. It never sees a fall.
"""

import keras
import numpy as np
from export import EXAMPLES, export_int8, write_log
from train_fall import GRAVITY, motion, stand, walk

WINDOW = 25
MEAN, STD = [0, 0, GRAVITY, 0, 0, 0], [4, 4, 4, 40, 40, 40]

CARD = f"""\
# Trained by training/train_unusual.py on synthetic standing and walking.
version: 1
title: Unusual Motion
units: sensors
hop: 10
normal_data: unusual_normal.csv  # It sets the threshold.
norm:
  mean: {MEAN}
  std: {STD}
"""


def usual(rng, frames):
    return motion(rng, [(rng.choice([stand, walk]), frames)], lean=rng.uniform(-10, 10))


def main():
    keras.utils.set_random_seed(1)
    rng = np.random.default_rng(1)
    windows = [usual(rng, 100)[rng.integers(100 - WINDOW) :][:WINDOW] for _ in range(2000)]
    windows = ((np.array(windows) - MEAN) / STD).astype(np.float32)
    model = keras.Sequential(
        [
            keras.Input((WINDOW, 6)),
            keras.layers.Flatten(),
            keras.layers.Dense(16, activation="tanh"),
            keras.layers.Dense(WINDOW * 6),
            keras.layers.Reshape((WINDOW, 6)),
        ]
    )
    model.compile(keras.optimizers.Adam(5e-3), "mse")
    model.fit(windows, windows, batch_size=200, epochs=30, verbose=0)
    export_int8(model, windows, EXAMPLES / "unusual.tflite")
    (EXAMPLES / "unusual.yaml").write_text(CARD)
    frames = np.concatenate([usual(rng, 50) for _ in range(16)])
    write_log(EXAMPLES / "unusual_normal.csv", ["normal"] * len(frames), frames)


if __name__ == "__main__":
    main()
