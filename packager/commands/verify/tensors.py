"""Runs a file of input tensors through the compiled model and through LiteRT. Any model will do."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from helia_aot.air.graph import Graph, Model, Tensor
from helia_aot.analysis.state import carries_state
from helia_aot.arithmetic import ceil_div
from packager.base.errors import InputError
from packager.base.interaction import Interaction
from packager.base.quantisation import real_values, stored_values
from packager.card.draft import Draft
from packager.card.labels import ADDED_NEGATIVE, settle_labels
from packager.commands.verify.accuracy import LOW_ACCURACY, Confusion, better_labels
from packager.commands.verify.diagnosis import Diagnosis, Run, gap
from packager.commands.verify.drivers import record_of, start_model
from packager.commands.verify.findings import Findings
from packager.commands.verify.reference import start_reference
from packager.commands.verify.timeline import Timeline
from packager.commands.verify.truth import match_labels, stranger_note
from packager.frontends.refusal import NotAClassifier
from packager.native.toolchain import Compiler
from packager.recipe.model_input import input_range, share_outside
from packager.recipe.scores import settle_output
from packager.recordings.arrays import checked_numbers, read_arrays, read_labelled_array

RUNS_PER_REQUEST = 8
MOST_SERIES_SHOWN = 12
MOST_VALUES_SHOWN = 256


@dataclass(frozen=True)
class Inputs:
    arrays: list[np.ndarray]  # For each input of the model: [runs, *its shape].
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class Classes:
    """How a class is read from the model's outputs."""

    labels: tuple[str, ...]  # Empty for a model that is no classifier.
    output_index: int = 0
    are_logits: bool = False

    def top(self, outputs: Sequence[np.ndarray]) -> int:
        scores, even = outputs[self.output_index].ravel(), 0 if self.are_logits else 0.5
        return int(scores.argmax() if len(scores) > 1 else scores[0] > even)


def read_inputs(path: Path, graph: Graph) -> Inputs | None:
    """None if the file's shape is not that of the model's one input, so it may be a recording."""
    if len(graph.inputs) > 1:
        return _read_several(path, graph)
    values, labels = read_labelled_array(path)
    runs = _as_runs(values, graph.inputs[0])
    if runs is None:
        return None
    if labels is not None and labels.ndim == 2 and labels.shape[1] > 1:  # One-hot.
        labels = labels.argmax(axis=1)
    if labels is not None and labels.size != len(runs):
        raise InputError(
            f"{path.name} has {labels.size} labels for {len(runs)} inputs.", "Give one for each."
        )
    return Inputs([runs], () if labels is None else [str(label) for label in labels.ravel()])


def shape_refusal(path: Path, graph: Graph) -> InputError:
    found = ", ".join(f"{key} {list(array.shape)}" for key, array in read_arrays(path).items())
    wanted = " and ".join(tensor.describe() for tensor in graph.inputs)
    return InputError(
        f"{path.name} holds {found}, and the model takes {wanted}.",
        "Stack the inputs along a new first axis. For a model with several, give "
        "numpy.savez(path, first, second, ...) an array for each, in its order.",
    )


def replay_inputs(
    model: Model,
    inputs: Inputs,
    draft: Draft,
    compiler: Compiler,
    findings: Findings,
    interaction: Interaction,
) -> None:
    """Fills in `findings`. A model that is built to carry state runs the inputs in order."""
    graph, keep_state = model.main, carries_state(model)
    classes = classes_of(draft, graph, has_truth=bool(inputs.labels))
    count, labels, scored = len(inputs.arrays[0]), classes.labels, classes.output_index
    names = _match(inputs.labels, labels, findings) if labels else {}
    findings.unit, findings.same_class = "inputs", 0 if labels else None
    series = labels[-graph.outputs[scored].size :] or tuple(map(str, range(MOST_SERIES_SHOWN)))
    timeline = findings.timeline = Timeline(count, None, (), series)

    def real(outputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [*map(real_values, map(np.ravel, outputs), graph.outputs)]

    with (
        start_reference(findings.model, model, keep_state, findings) as litert,
        start_model(model, compiler, keep_state) as program,
    ):
        diagnosis = Diagnosis(model, litert, compiler, list, real, "the outputs")
        for start in range(0, count, RUNS_PER_REQUEST):
            given = [array[start : start + RUNS_PER_REQUEST] for array in inputs.arrays]
            stored = [_stored(*pair) for pair in zip(given, graph.inputs, strict=True)]
            runs = [*zip(*stored, strict=True)]
            program.send(np.array(runs, record_of(graph.inputs)))
            expected = [*map(real, litert.run(runs))]
            for run, theirs, record in zip(runs, expected, program.receive().records, strict=True):
                ours, at = real([*record]), np.array([findings.runs])
                apart = max(map(gap, ours, theirs))
                diagnosis.consider(Run(apart, findings.runs, [*run], ours))
                findings.largest_difference = max(findings.largest_difference, apart)
                if findings.same_class is not None:
                    findings.same_class += classes.top(ours) == classes.top(theirs)
                if findings.confusion:
                    truth = inputs.labels[findings.runs]
                    findings.confusion.counts[
                        names.get(truth, truth), labels[classes.top(ours)]
                    ] += 1
                shown = run[0].reshape(1, -1)[:, :: ceil_div(run[0].size, MOST_VALUES_SHOWN)]
                timeline.features.add(at, shown.astype(float))
                timeline.scores.add(at, ours[scored][None, :MOST_SERIES_SHOWN])
                timeline.desktop_scores.add(at, theirs[scored][None, :MOST_SERIES_SHOWN])
                findings.runs += 1
            if given[0].dtype.kind == "f" and (limits := input_range(graph)):
                share = share_outside(given[0], limits) * len(runs) / count
                findings.clipped = (findings.clipped or 0) + share
            interaction.progress(f"{findings.runs / count:.0%}")
        findings.first_difference = diagnosis.first_difference()
    if findings.confusion and (findings.confusion.balanced_accuracy or 0) < LOW_ACCURACY:
        findings.mendings = [*filter(None, [better_labels(findings.confusion, labels)])]


def classes_of(draft: Draft, graph: Graph, has_truth: bool) -> Classes:
    """It has no labels unless the output looks like a score for each class."""
    index, is_labelled = 0, has_truth or draft.card.labels
    if len(graph.outputs) > 1 and (is_labelled or draft.card.output):
        with suppress(NotAClassifier):
            index = settle_output(draft, graph)
    scores = graph.outputs[index]
    if scores.size != max(scores.shape, default=1):
        labels: tuple[str, ...] = ()
    elif is_labelled:
        labels = settle_labels(draft, scores.size)
    else:
        is_likely = 1 < scores.size < graph.inputs[0].size
        labels = tuple(map(str, range(scores.size))) if is_likely else ()
    labels = (ADDED_NEGATIVE, *labels) if len(labels) == 1 else labels
    return Classes(labels, index, draft.card.scores == "logits")


def _read_several(path: Path, graph: Graph) -> Inputs:
    arrays = read_arrays(path)
    names = [tensor.name.lower() for tensor in graph.inputs]
    chosen = [arrays[name] for name in names] if arrays.keys() >= {*names} else [*arrays.values()]
    pairs = zip(chosen, graph.inputs, strict=False)
    fitted = [_as_runs(checked_numbers(path, values), tensor) for values, tensor in pairs]
    runs = [array for array in fitted if array is not None]
    if not len(chosen) == len(runs) == len(names) or len({len(array) for array in runs}) > 1:
        raise shape_refusal(path, graph)
    return Inputs(runs)


def _as_runs(values: np.ndarray, tensor: Tensor) -> np.ndarray | None:
    """Axes of length 1 may be left out, and so may the first, for a single run."""
    found, wanted = (
        [size for size in shape if size != 1] for shape in (values.shape, tensor.shape)
    )
    return values.reshape(-1, *tensor.shape) if wanted in (found, found[1:]) else None


def _stored(values: np.ndarray, tensor: Tensor) -> np.ndarray:
    """Floats are real values, and are quantised. Integers are stored as they are."""
    if values.dtype.kind == "f":
        return stored_values(values, tensor.dtype.numpy, tensor.scale, tensor.zero_point)
    stored = values.astype(tensor.dtype.numpy)
    if stored.dtype.kind in "iu" and not np.array_equal(stored, values):
        raise InputError(
            f"The data holds integers from {values.min()} to {values.max()}, and the model "
            f"takes {tensor.dtype}.",
            "Save the real values as floats, which are then quantised.",
        )
    return stored


def _match(found: Sequence[str], classes: Sequence[str], findings: Findings) -> Mapping[str, str]:
    names = match_labels(set(found), {label: label for label in classes})
    if strangers := sorted(set(found) - names.keys()):
        findings.notes.append(stranger_note(strangers, classes, none_match=not names))
    if found:
        findings.confusion = Confusion(tuple(classes), is_scored=bool(names))
    return names
