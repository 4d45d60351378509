"""Makes fall.tflite, fall.yaml and fall_sample.csv. Needs `pip install tensorflow`.

The data is synthetic: a board on a simulated waist, which stands, walks, sits down, jumps or
falls. The model shows how the tool works. It has never seen a person, and protects nobody.
"""

import keras
import numpy as np
from export import EXAMPLES, export_int8, int8_accuracy, write_log

RATE, WINDOW = 50, 100
GRAVITY = 9.80665
LABELS = ("normal", "fall")
FALL_FRAMES = 100  # From losing balance to lying still. The impact comes at frame 25.

CARD = """\
# Trained by training/train_fall.py on synthetic data. It has never seen a real fall.
version: 1
name: fall
title: Fall Detection
sensor: imu
labels: [normal, fall]
hop: 10  # A verdict every 10 frames, which is 200 ms.
units: sensors  # As sensors.bmi270.motion() logs: m/s2 and deg/s.
norm:
  mean: {mean}
  std: {std}
"""


def bump(frames, centre, width):
    return np.exp(-0.5 * ((np.arange(frames) - centre) / width) ** 2)


def ramp(frames, centre, width):
    return 0.5 + 0.5 * np.tanh((np.arange(frames) - centre) / width)


# An activity gives, for each frame, the load on the body in g and its tilt in degrees.
def stand(rng, frames):
    return np.ones(frames), rng.uniform(0, 3) * np.sin(np.arange(frames) / rng.uniform(10, 30))


def walk(rng, frames):
    phase = 2 * np.pi * rng.uniform(1.4, 3) * np.arange(frames) / RATE
    return 1 + rng.uniform(0.1, 0.7) * np.sin(phase), rng.uniform(1, 5) * np.sin(phase / 2)


def sit_down(rng, frames):
    at = rng.uniform(0, frames)
    load = 1 - 0.3 * bump(frames, at - 12, 6) + rng.uniform(0.2, 0.9) * bump(frames, at, 4)
    return load, rng.uniform(10, 90) * ramp(frames, at - 8, rng.uniform(14, 30))


def jump(rng, frames):
    at = rng.uniform(0, frames)
    landing = rng.uniform(1, 2.5) * bump(frames, at, 2.5)
    load = 1 + bump(frames, at - 22, 4) - 0.95 * bump(frames, at - 10, 5) + landing
    return load, rng.uniform(0, 10) * bump(frames, at, 8)


def fall(rng, frames):
    drop = rng.uniform(0.6, 0.9) * bump(frames, 16, rng.uniform(4, 7))
    impact = rng.uniform(2, 4.5) * bump(frames, 25, rng.uniform(1, 2))
    rebound = rng.uniform(0.1, 0.6) * bump(frames, 34, 2)
    return 1 - drop + impact + rebound, rng.uniform(65, 105) * ramp(frames, 17, rng.uniform(7, 11))


def motion(rng, activities, lean):
    """What sensors.bmi270.motion() would log for (activity, frames) pairs in a row."""
    loads, tilts = [], []
    for activity, frames in activities:
        load, tilt = activity(rng, frames)
        loads.append(load)
        tilts.append(tilt - tilt[0] + (tilts[-1][-1] if tilts else lean))
    load, tilt = np.concatenate(loads), np.concatenate(tilts)
    heading = rng.uniform(0, 2 * np.pi)
    sideways, upright = np.sin(np.radians(tilt)), np.cos(np.radians(tilt))
    up = np.stack([sideways * np.cos(heading), sideways * np.sin(heading), upright], axis=1)
    turn = np.outer(np.gradient(tilt) * RATE, [np.sin(heading), -np.cos(heading), 0])
    noise = rng.normal(size=(len(load), 6)) * rng.uniform(0.1, 1) * ([0.15] * 3 + [3] * 3)
    return np.hstack([GRAVITY * load[:, None] * up, turn]) + noise


def labelled_window(rng):
    """A window is a fall from just after the impact until the impact leaves it."""
    if rng.random() < 0.5:
        activity = rng.choice([stand, walk, sit_down, jump])
        lean = rng.uniform(-180, 180) if activity is stand else rng.uniform(-20, 20)
        return motion(rng, [(activity, WINDOW)], lean), 0
    story = [(rng.choice([stand, walk]), WINDOW), (fall, FALL_FRAMES), (stand, WINDOW)]
    since_impact = rng.choice([*range(-25, -3), *range(3, 97), *range(104, 125)])
    end = WINDOW + 25 + since_impact
    return motion(rng, story, rng.uniform(-20, 20))[end - WINDOW : end], 0 < since_impact < WINDOW


def dataset(rng, size):
    windows, classes = zip(*(labelled_window(rng) for _ in range(size)), strict=True)
    return np.array(windows, np.float32), np.array(classes, np.int32)


def write_sample(rng):
    """Ten seconds: standing, walking, an impact at 5.5 s, then lying still."""
    frames = motion(rng, [(stand, 100), (walk, 150), (fall, FALL_FRAMES), (stand, 150)], lean=5)
    labels = [LABELS[250 <= index < 300] for index in range(len(frames))]
    write_log(EXAMPLES / "fall_sample.csv", labels, frames)


def main():
    keras.utils.set_random_seed(1)
    rng = np.random.default_rng(1)
    (windows, classes), (held_out, held_out_classes) = dataset(rng, 4000), dataset(rng, 1000)
    mean = windows.mean(axis=(0, 1), dtype=float).round(4)
    std = windows.std(axis=(0, 1), dtype=float).round(4)
    std[:3], std[3:] = std[:3].max(), std[3:].max()  # No axis is special, so none is magnified.
    windows, held_out = (((x - mean) / std).astype(np.float32) for x in (windows, held_out))
    model = keras.Sequential(
        [
            keras.Input((WINDOW, 6)),
            keras.layers.Conv1D(16, 5, padding="same", activation="relu"),
            keras.layers.MaxPooling1D(2),
            keras.layers.Conv1D(16, 3, padding="same", activation="relu"),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(16, activation="relu"),
            keras.layers.Dense(len(LABELS), activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(4e-3), "sparse_categorical_crossentropy")
    model.fit(windows, classes, batch_size=64, epochs=25, verbose=0)
    without_optimiser = keras.Sequential([keras.Input((WINDOW, 6)), *model.layers])
    without_optimiser.save(EXAMPLES / "fall.keras")
    path = EXAMPLES / "fall.tflite"
    export_int8(model, windows, path)
    (EXAMPLES / "fall.yaml").write_text(CARD.format(mean=mean.tolist(), std=std.tolist()))
    write_sample(rng)
    accuracy = int8_accuracy(path, held_out, held_out_classes)
    print(f"{path.name}: {accuracy:.1%} right on {len(held_out)} held-out synthetic windows")


if __name__ == "__main__":
    main()
