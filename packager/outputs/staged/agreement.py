"""Runs the rewritten model on the feed's units, beside the original on its training units."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from helia_aot.arithmetic import ceil_div
from packager.base.errors import PackError
from packager.base.flatbuffer import Flatbuffer
from packager.card.model_file import read_tflite
from packager.engine.feed import IMU
from packager.native.litert import start_litert
from packager.recipe.recipe import Recipe

_MADE_UP_WINDOWS, _MOST_WINDOWS = 100, 1000
_GRAVITY = np.array([0, 0, 1, 0, 0, 0])
_BRISK_MOVEMENT = np.array([1, 1, 1, 150, 150, 150])  # In the feed's units.
# Rounding in float32 moves an input by one step now and then. A wrong rewrite moves most.
_LARGEST_USUAL_DIFFERENCE = 0.02


@dataclass(frozen=True)
class Agreement:
    data: str
    windows: int
    same_verdict: int
    largest_difference: float

    def describe(self) -> str:
        return (
            f"the original's verdict on {self.same_verdict} of {self.windows} windows of "
            f"{self.data}; scores differ by {self.largest_difference:.2g} at most"
        )


def settle_shapes(model: Flatbuffer, source: Path) -> None:
    """TFLite-Micro believes the stored shapes, which some exports get wrong."""
    with start_litert(source, model.encode(), keep_state=True) as runtime:
        runtime.restart(keep_tensors=True)
        runtime.run([[np.zeros(model.shape(model.graph.inputs[0]), np.float32)]])
        for index, values in runtime.tensors(range(len(model.graph.tensors))).items():
            model.graph.tensors[index].shape = values.shape


def measure_agreement(flatbuffer: bytes, recipe: Recipe) -> Agreement:
    """On the recipe's recording, if it has one. Raises if the two differ by more than rounding."""
    front_end, scores, recording = recipe.front_end, recipe.scores, recipe.recording
    depth, stride = front_end.geometry.frames_to_first_verdict, recipe.frames_per_verdict
    if recording and recording.frame_count >= depth:
        windows = sliding_window_view(recording.frames(), (depth, IMU.width))[::stride, 0]
        data, windows = recording.path.name, windows[:: ceil_div(len(windows), _MOST_WINDOWS)]
    else:
        data, windows = "made-up movement", _made_up_windows(depth)
    inputs = ([recipe.model_input(front_end.columns(window))] for window in windows)
    with start_litert(recipe.source, read_tflite(recipe.source), recipe.keep_state) as original:
        expected = np.array([scores.apply(y[scores.output_index]) for y in original.run(inputs)])
    # As on the board, nothing resets the model's state between runs.
    with start_litert(recipe.source, flatbuffer, keep_state=True) as rewritten:
        found = np.array([y[0].ravel() for y in rewritten.run([np.array(x)] for x in windows)])
    differences = np.abs(found.clip(0, 1) - expected).max(axis=1)
    if not np.median(differences) <= _LARGEST_USUAL_DIFFERENCE:
        raise PackError(
            f"{recipe.source.name} gives other scores once it is rewritten for the loader: they "
            f"differ by {np.median(differences):.2g} on a typical window of {data}.",
            "Use `bento-pack add-model`, and report this with the model.",
        )
    same = int(np.sum(found.clip(0, 1).argmax(axis=1) == expected.argmax(axis=1)))
    return Agreement(data, len(windows), same, float(differences.max()))


def _made_up_windows(depth: int) -> np.ndarray:
    """Swings about gravity, from stillness to a brisk shake."""
    random, shape = np.random.default_rng(0), (_MADE_UP_WINDOWS, 1, IMU.width)
    seconds = np.arange(depth)[:, None] / IMU.rate_hz
    turns = random.uniform(0.3, 6, shape) * seconds + random.uniform(0, 1, shape)
    strength = np.geomspace(0.01, 1, _MADE_UP_WINDOWS)[:, None, None]
    return (_GRAVITY + _BRISK_MOVEMENT * strength * np.sin(2 * np.pi * turns)).astype(np.float32)
