"""Writes micro_speech.npz: TFLite-Micro's own features for the sounds in tf_signal.npz.

Give it the path of audio_preprocessor_int8.tflite, from TFLite-Micro's micro_speech example.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.support.oracles import tflm

if __name__ == "__main__":
    sound = np.load(Path(__file__).with_name("tf_signal.npz"))["sounds"].astype(np.int16).ravel()
    runs = [[frame[None].copy()] for frame in sliding_window_view(sound, 480)[::320]]
    features = np.array(tflm(Path(sys.argv[1]).read_bytes(), runs))[:, 0]
    np.savez_compressed(Path(__file__).with_name("micro_speech.npz"), features=features)
