"""Trains the virtual board's six stand-in models, and writes each with its card.

Run `python -m scripts.train_stand_ins` in the project's folder, with TensorFlow installed. Every
signal is a random variation of one that the bench plays. No model here has met the real thing.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from examples.training.export import export_int8, int8_accuracy
from packager.boards.virtual.bench import echoes, motions, sounds
from packager.engine.feed import IMU_FEED_SIGNS, MIC
from packager.engine.slots import SLOTS

FOLDER = Path(__file__).parents[1] / "packager/boards/virtual/stand_ins"
TRAINING, HELD_OUT = 5000, 1000  # Windows, each of about a second.

IMU_WINDOW, GYRO_SCALE, MOST_SCALED = 50, 100, 4
FRAME, COLUMNS, MEL_BANDS, LOW_HZ, HIGH_HZ, SOUND_OFFSET = 512, 32, 24, 125, 7500, 0.01
CLIP = FRAME * COLUMNS
CHIRPS, RANGE_BINS, ECHO_OFFSET = 200, 8, 100

CARD = """\
# A stand-in, trained by scripts/train_stand_ins.py on synthetic signals. It is not the kit's model.
# {accuracy:.1%} right on {held_out} held-out windows of the same synthetic kind.
version: 1
name: {slot.name}_stand_in
description: A stand-in, trained on synthetic signals
sensor: {slot.sensor}
labels: [{labels}]
negative: {slot.labels[0]}
{front_end}"""
IMU_CARD = f"""\
hop: 5
units: feed
norm: {{mean: 0, std: [1, 1, 1, {GYRO_SCALE}, {GYRO_SCALE}, {GYRO_SCALE}]}}
"""
MIC_CARD = f"""\
hop: 5
norm: none
mic:
  preset: tf.signal
  frame_length: {FRAME}
  frame_step: {FRAME}
  mel_bands: {MEL_BANDS}
  low_hz: {LOW_HZ}
  high_hz: {HIGH_HZ}
  log_offset: {SOUND_OFFSET}
"""
RADAR_CARD = f"""\
hop: 32
norm: none
radar:
  range_fft: magnitude
  remove_mean: true
  window: hann
  bins: {RANGE_BINS}
  log: ln
  log_offset: {ECHO_OFFSET}
"""

rng = np.random.default_rng(1)
between = rng.uniform


def log_between(low, high):
    return np.exp(between(np.log(low), np.log(high)))


def crop(signal, length):
    start = rng.integers(len(signal) - length + 1)
    return signal[start : start + length]


def random_axes(g, deg_s):
    """Six amplitudes: an acceleration and a rotation, each in any direction."""
    push, turn = rng.normal(size=(2, 3))
    return np.hstack([g * push / np.linalg.norm(push), deg_s * turn / np.linalg.norm(turn)])


def idle():
    """At rest, held in a hand, or slowly turned."""
    sway = random_axes(log_between(0.001, 0.15), log_between(0.1, 25))
    return motions.swaying(between(0.1, 0.5), sway, np.zeros(6), seconds=10)


def circling():
    hz, deg_s = between(0.6, 2), between(0, 70)
    frames = motions.circle(hz, between(0.15, 0.6), deg_s, seconds=3)
    wrist = motions.swaying(hz, random_axes(0.03, deg_s / 2), random_axes(0.03, deg_s / 2), 3)
    drift = [0, 0, 0, 0, 0, between(-40, 40)]
    either_way = np.hstack([rng.choice([-1, 1], 2), 1, rng.choice([-1, 1], 3)])
    return (frames + wrist - motions.FLAT + drift) * either_way


def shaking():
    g, deg_s = log_between(0.4, 2.5), between(0, 300) * (rng.random() < 0.8)
    if rng.random() < 0.2:  # With no rhythm at all.
        return motions.still(3) + rng.normal(size=(150, 6)) * np.repeat([g / 1.5, deg_s / 1.5], 3)
    sine, cosine = random_axes(g, deg_s), random_axes(g * between(0, 0.3), deg_s * between(0, 1))
    return motions.swaying(between(2.5, 9), sine, cosine, seconds=3)


def imu_window():
    label = rng.integers(3)
    frames = crop((idle, circling, shaking)[label](), IMU_WINDOW)
    if rng.random() < 0.3:  # The gesture starts or stops within the window.
        at_rest = rng.integers(1, (IMU_WINDOW, 25, 48)[label])
        frames[:at_rest] = motions.FLAT
        frames = frames[:: rng.choice([-1, 1])]
    leaning = between(-1, 1, 2) * ((180, 90) if rng.random() < 0.4 else (25, 25))
    noise = rng.normal(size=frames.shape) * np.repeat([0.04, 6], 3) * log_between(0.02, 1)
    fed = (motions.tilted(frames, *leaning) + noise) * IMU_FEED_SIGNS
    return np.clip(fed / np.repeat([1, GYRO_SCALE], 3), -MOST_SCALED, MOST_SCALED), label


def coughing():
    gap, formants = between(0.3, 0.7), (between(250, 700), between(1000, 3000))
    seconds = gap * rng.integers(1, 4)
    return sounds.cough(gap, between(0.04, 0.14), formants, seconds, seed=rng.integers(1 << 30))


def crying():
    formants = between(900, 1600), between(2500, 3800)
    return sounds.baby_cry(between(350, 600), between(0.5, 1.4), formants, seconds=2)


def beeping():
    return sounds.alarm(between(1900, 3900), between(0.2, 1), between(0.4, 0.8), seconds=2)


def wailing():
    low, high = between(500, 850), between(1200, 1800)
    return sounds.siren(low, high, log_between(0.4, 3), between(1.5, 3), seconds=2)


def voice():
    """A syllable in an adult's voice, which may end in a hiss."""
    progress = np.linspace(0, 1, round(log_between(0.12, 1.2) * MIC.rate_hz))
    pitch = between(80, 300) * (1 + between(-0.25, 0.25) * progress)
    formants = between(300, 850), between(900, 2400), between(2400, 3200)
    vowel = sounds.resonate(sounds.tone(pitch, between(0.3, 1.3)), formants, between(80, 250))
    breath = sounds.resonate(rng.normal(size=len(vowel)), formants, between(80, 250))
    vowel = vowel / np.abs(vowel).max() + between(0, 0.5) * breath / np.abs(breath).max()
    vowel *= np.sin(np.pi * progress ** between(0.4, 1)) ** between(0.2, 2)
    return np.hstack([vowel, hissing() * between(0, 0.8) * (rng.random() < 0.5)])


def hissing():
    """As an s or an sh, it swells and fades."""
    progress = np.linspace(0, 1, round(between(0.08, 0.4) * MIC.rate_hz))
    peaks = between(2200, 7500, rng.integers(1, 4))
    hiss = sounds.resonate(rng.normal(size=len(progress)), peaks, log_between(150, 1500))
    return hiss / np.abs(hiss).max() * np.sin(np.pi * progress) ** between(0.3, 1)


def rushing():
    length = rng.integers(CLIP // 2, 2 * CLIP)
    return sounds.resonate(rng.normal(size=length), [between(0, 3000)], log_between(100, 8000))


def humming():
    return sounds.tone(np.full(2 * CLIP, log_between(80, 1500)), between(1, 5))


def knocking():
    return rng.normal(size=2000) * np.exp(-np.arange(2000) / between(20, 150))


def silence():
    return np.zeros(CLIP)


SOUND_OF_SLOT = {"audio": crying, "cough": coughing, "alarm": beeping, "siren": wailing}
SOUNDS = (*SOUND_OF_SLOT.values(), *[voice] * 3, hissing, rushing, humming, knocking, silence)


def mic_window():
    """A clip that holds a loud part of its sound, and for a long sound at least 0.4 s of it."""
    label = rng.integers(len(SOUNDS))
    sound = SOUNDS[label]()
    sound /= np.abs(sound).max() or 1
    track = np.pad(sound, CLIP - min(round(0.4 * MIC.rate_hz), len(sound)))
    while np.abs(clip := crop(track, CLIP)).max() < 0.5 * sound.max():
        pass
    loudness = log_between(0.03, 0.9)
    noise = rng.normal(size=CLIP) * max(loudness * log_between(0.0005, 0.03), between(0, 0.0015))
    magnitudes = np.abs(np.fft.rfft((loudness * clip + noise).reshape(-1, FRAME) * HANN))
    return np.log(magnitudes @ MEL + SOUND_OFFSET), label


HANN = tf.signal.hann_window(FRAME).numpy()
MEL = tf.signal.linear_to_mel_weight_matrix(
    MEL_BANDS, FRAME // 2 + 1, MIC.rate_hz, LOW_HZ, HIGH_HZ
).numpy()


def radar_window():
    label, metres, period = rng.integers(3), between(0.5, 0.8), between(0.5, 1.1)
    standing = echoes.standing(between(0.1, 5) ** 2 / 5 * (rng.random() < 0.9), seconds=2)
    if label == 0:
        chirps = standing
    elif label == 1:
        chirps = echoes.hand_circle(metres, between(0.03, 0.09), period, seconds=2)
    else:
        chirps = echoes.push(metres, between(0.28, 0.4), period, seconds=2)
    chirps = crop(chirps, CHIRPS)
    if label and rng.random() < 0.4:  # The hand comes or goes within the window.
        at_rest = rng.integers(1, CHIRPS * (0.5 if label == 1 else 0.35))
        chirps = np.vstack([standing[:at_rest], chirps[at_rest:]])[:: rng.choice([-1, 1])]
    elif not label and rng.random() < 0.4:  # Only a glimpse of a hand, or a thing that is moved.
        moved = rng.integers(1, CHIRPS // 3)
        chirps = np.vstack([echoes.standing(metres)[:moved], chirps[moved:]])[
            :: rng.choice([-1, 1])
        ]
    chirps = rng.normal(chirps, between(1, 5))
    tapered = (chirps - chirps.mean(axis=1, keepdims=True)) * np.hanning(chirps.shape[1])
    return np.log(np.abs(np.fft.rfft(tapered))[:, :RANGE_BINS] + ECHO_OFFSET), label


def dataset(make_window):
    windows, labels = zip(*(make_window() for _ in range(TRAINING + HELD_OUT)), strict=True)
    return np.array(windows, np.float32), np.array(labels, np.int32)


def train(slot, windows, labels, front_end, first_layers=()):
    model = keras.Sequential(
        [
            keras.Input(windows.shape[1:]),
            *first_layers,
            keras.layers.Conv1D(32, 5, padding="same"),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
            keras.layers.MaxPooling1D(2),
            keras.layers.Conv1D(32, 7, padding="same", activation="relu"),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(16, activation="relu"),
            keras.layers.Dense(len(slot.labels), activation="softmax"),
        ]
    )
    epochs, batch = 20, 64
    rate = keras.optimizers.schedules.CosineDecay(8e-3, epochs * TRAINING // batch)
    model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    model.fit(windows[:TRAINING], labels[:TRAINING], batch, epochs, verbose=0)
    path = FOLDER / f"{slot.name}.tflite"
    export_int8(model, windows, path)
    accuracy = int8_accuracy(path, windows[TRAINING:], labels[TRAINING:])
    about = {"accuracy": accuracy, "held_out": HELD_OUT, "labels": ", ".join(slot.labels)}
    path.with_suffix(".yaml").write_text(CARD.format(slot=slot, front_end=front_end, **about))
    print(f"{path.name}: {accuracy:.1%} right on {HELD_OUT} held-out synthetic windows")


def main():
    keras.utils.set_random_seed(1)
    train(SLOTS["motion"], *dataset(imu_window), IMU_CARD)
    train(SLOTS["radar"], *dataset(radar_window), RADAR_CARD, [keras.layers.AveragePooling1D(5)])
    windows, kinds = dataset(mic_window)
    for name, sound in SOUND_OF_SLOT.items():
        train(SLOTS[name], windows, (kinds == SOUNDS.index(sound)).astype(np.int32), MIC_CARD)


if __name__ == "__main__":
    main()
