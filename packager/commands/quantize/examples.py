"""The inputs that a model is calibrated and judged on, and how its verdicts on them are found."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from helia_aot.air.graph import Graph
from packager.base.flatbuffer import Flatbuffer, type_of
from packager.base.quantisation import stored_values
from packager.card.draft import Draft
from packager.commands.quantize.widening import dequantised
from packager.commands.verify.accuracy import Confusion
from packager.commands.verify.drivers import start_front_end
from packager.commands.verify.scoring import Scorer
from packager.commands.verify.stream import at_least_one_window
from packager.commands.verify.tensors import Inputs, classes_of
from packager.commands.verify.truth import match_labels
from packager.native.litert import start_litert
from packager.native.toolchain import HOST, find_compiler
from packager.recipe.recipe import Recipe

MOST_EXAMPLES = 2000
_RUNS_PER_REQUEST = 50  # LiteRT must answer each request within its time limit.

Outputs = list[list[np.ndarray]]  # For each example, the real values of each output.


@dataclass(frozen=True)
class Examples:
    source: Path  # The model's file, for errors to name.
    inputs: list[np.ndarray]  # For each of the model's inputs, [examples, *its shape].
    truths: np.ndarray  # A label for each example, which is empty where it is not known.
    labels: tuple[str, ...]  # Empty for a model that is no classifier.
    classify: Callable[[np.ndarray, Outputs], Iterable[int]]  # From the first input and outputs.
    output_index: int  # Of the scores.
    notes: Sequence[str] = ()

    @property
    def runs(self) -> list[tuple[np.ndarray, ...]]:
        return [*zip(*self.inputs, strict=True)]

    def chosen(self, indices: np.ndarray, most: int = MOST_EXAMPLES) -> Self:
        indices = _spread(indices, most)
        return replace(self, inputs=[x[indices] for x in self.inputs], truths=self.truths[indices])

    def stored_for(self, flatbuffer: bytes) -> list[list[np.ndarray]]:
        graph = Flatbuffer.read(flatbuffer).graph
        ports = [graph.tensors[index] for index in graph.inputs]
        return [[*map(_stored, ports, run)] for run in self.runs]

    def outputs(self, flatbuffer: bytes, runs: Sequence[Sequence[np.ndarray]] = ()) -> Outputs:
        """Under LiteRT. `runs` stand in for the inputs, if the flatbuffer is part of the model."""
        graph = Flatbuffer.read(flatbuffer).graph
        ports = [graph.tensors[index] for index in graph.outputs]
        runs, results = runs or self.stored_for(flatbuffer), []
        with start_litert(self.source, flatbuffer, keep_state=False) as litert:
            for start in range(0, len(runs), _RUNS_PER_REQUEST):
                results += litert.run(runs[start : start + _RUNS_PER_REQUEST])
        return [[*map(dequantised, ports, result)] for result in results]

    def verdicts(self, outputs: Outputs) -> np.ndarray:
        return np.take(self.labels, [*self.classify(self.inputs[0], outputs)])

    def confusion(self, outputs: Outputs) -> Confusion:
        pairs = (
            zip(self.truths.tolist(), self.verdicts(outputs).tolist(), strict=True)
            if self.labels
            else ()
        )
        counts = Counter(pair for pair in pairs if pair[0])
        return Confusion(self.labels, bool(counts), counts)


def from_recording(recipe: Recipe) -> Examples:
    """The windows that the pack would give the model, through the card's own front end."""
    assert recipe.recording
    recording = at_least_one_window(recipe.recording, recipe.front_end)
    span = recipe.front_end.geometry.frames_to_first_verdict
    steps = (
        range(take.start + span, take.stop + 1, recipe.frames_per_verdict)
        for take in recording.extents
    )
    ends = _spread(np.array([end for take in steps for end in take]), MOST_EXAMPLES)
    windows = _windows(recipe, recording.frames(), ends)
    scorer = Scorer.of(recipe, recording)
    truths = [truth if truth and scorer.is_scored else "" for truth in scorer.truths(ends)]

    def classify(inputs: np.ndarray, outputs: Outputs) -> Iterable[int]:
        return recipe.desktop_scores(inputs, outputs).argmax(axis=1)

    inputs = [recipe.stored(recipe.normalised(windows))]
    notes = (*recording.notes, *scorer.notes)
    index = 0 if recipe.detector else recipe.scores.output_index
    return Examples(recipe.source, inputs, np.array(truths), scorer.labels, classify, index, notes)


def from_tensors(given: Inputs, draft: Draft, graph: Graph) -> Examples:
    classes = classes_of(draft, graph, has_truth=bool(given.labels))
    names = match_labels(set(given.labels), {label: label for label in classes.labels})
    count = len(given.arrays[0])
    truths = [names.get(label, label) for label in given.labels] if names else [""] * count

    def classify(_: np.ndarray, outputs: Outputs) -> Iterable[int]:
        return map(classes.top, outputs)

    whole = Examples(
        draft.model, given.arrays, np.array(truths), classes.labels, classify, classes.output_index
    )
    some = whole.chosen(np.arange(count))
    pairs = zip(some.inputs, graph.inputs, strict=True)
    return replace(some, inputs=[x.astype(tensor.dtype.numpy) for x, tensor in pairs])


def _windows(recipe: Recipe, frames: np.ndarray, ends: np.ndarray) -> np.ndarray:
    front_end, geometry = recipe.front_end, recipe.front_end.geometry
    starts = ends - geometry.frames_to_first_verdict
    if not front_end.has_user_code:
        return np.stack([front_end.columns(frames[a:b]) for a, b in zip(starts, ends, strict=True)])
    with start_front_end(front_end, find_compiler(HOST)) as compiled:
        columns = compiled.run(frames).records * front_end.gain
    return columns[starts[:, None] // geometry.frames_per_column + np.arange(geometry.window)]


def _spread(values: np.ndarray, most: int) -> np.ndarray:
    return values[np.linspace(0, len(values) - 1, min(most, len(values)), dtype=int)]


def _stored(port: Any, values: np.ndarray) -> np.ndarray:
    if type_of(port) != "int8":
        return values
    quant = port.quantization
    return stored_values(values, np.dtype(np.int8), quant.scale[0], quant.zeroPoint[0])
