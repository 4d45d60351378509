"""From a model's output to the scores that the engine publishes: 0..1, the negative class first."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Tensor
from helia_aot.air.op_kinds import RESHAPES
from packager.base.errors import InputError
from packager.base.quantisation import real_values
from packager.card.draft import Draft, Question
from packager.card.labels import settle_labels, settle_negative, settle_reported
from packager.card.signature import signature_names
from packager.frontends.refusal import NotAClassifier

_KEEPS_VALUES = RESHAPES | {OpType.QUANTIZE, OpType.DEQUANTIZE, OpType.CAST}
_SMALLEST_RECONSTRUCTION = 12  # Values. A smaller input may match the class count by chance.
_DETECTOR_ADVICE = (
    "To make it an anomaly detector, give --normal-data FILE, a recording that holds only normal "
    "data, or --anomaly-threshold ERROR."
)


class ScoreForm(StrEnum):
    EXCLUSIVE = "probabilities"
    INDEPENDENT = "sigmoids"
    LOGITS = "logits"


@dataclass(frozen=True)
class Scores:
    output_index: int
    tensor: Tensor
    form: ScoreForm
    model_labels: tuple[str, ...]  # One for each value of the output.
    labels: tuple[str, ...]  # The row's.
    classes: tuple[int, ...]  # The row's class that each value of the output counts towards.
    complement: int | None  # The row's class that gets 1 minus the highest output, if any.

    @property
    def is_reordering(self) -> bool:
        """Whether each score is just one of the output's values."""
        is_one_to_one = sorted(self.classes) == [*range(len(self.labels))]
        return is_one_to_one and self.form is not ScoreForm.LOGITS

    @property
    def given_labels(self) -> tuple[str, ...]:
        """As --labels takes them. One output has two: that of a low score, then of a high one."""
        low = (self.labels[self.complement or 0],) if self.tensor.size == 1 else ()
        return *low, *self.model_labels

    @property
    def is_always_in_range(self) -> bool:
        if not self.is_reordering or self.tensor.dtype is DType.FLOAT32:
            return False
        low, high = (limit - self.tensor.zero_point for limit in self.tensor.dtype.limits)
        return low >= 0 and high * self.tensor.scale <= 1

    def apply(self, output: np.ndarray) -> np.ndarray:
        """The desktop reference for one raw output."""
        return self.apply_to_each(output[None])[0]

    def apply_to_each(self, outputs: np.ndarray) -> np.ndarray:
        values = real_values(outputs.reshape(len(outputs), -1), self.tensor)
        scores = np.zeros((len(outputs), len(self.labels)))
        if self.form is ScoreForm.LOGITS:
            logits = values if self.complement is None else np.pad(values, ((0, 0), (0, 1)))
            weights = np.exp(logits - logits.max(axis=1, keepdims=True))
            values = (weights / weights.sum(axis=1, keepdims=True))[:, : values.shape[1]]
        combine = np.maximum if self.form is ScoreForm.INDEPENDENT else np.add
        combine.at(scores.T, [*self.classes], values.T)
        if self.complement is not None:
            scores[:, self.complement] = 1 - values.max(axis=1)
        return scores.clip(0, 1)


def settle_output(draft: Draft, graph: Graph) -> int:
    """Which output holds the scores. Raises NotAClassifier if none can."""
    signed = signature_names(draft.model)
    names = [signed.get(index, tensor.name) for index, tensor in enumerate(graph.outputs)]
    objections = [_objection(tensor, graph) for tensor in graph.outputs]
    if all(objections):
        is_autoencoder = looks_like_autoencoder(graph.outputs[0], graph)
        raise NotAClassifier(objections[0] or "", _DETECTOR_ADVICE if is_autoencoder else "")
    if len(names) > 1:
        fit = [i for i, objection in enumerate(objections) if not objection]
        guess = next((i for i in fit if _final_form(graph.outputs[i], graph)), fit[0])
        listed = ", ".join(
            f"{n!r} {list(t.shape)}" for n, t in zip(names, graph.outputs, strict=True)
        )
        text = f"Which output holds the scores: {listed}?"
        draft.require(Question("output", text, "--model-output NAME", names[guess], names))
    name = draft.card.output or names[0]
    if name not in names:  # The tensor's own name will do, as Netron and LiteRT show it.
        name = next((names[i] for i, t in enumerate(graph.outputs) if t.name == name), name)
    if name not in names:
        raise InputError(f"the model has no output {name!r}", f"Choose from: {', '.join(names)}")
    if objection := objections[names.index(name)]:
        raise NotAClassifier(objection)
    if len(names) > 1:
        draft.show("output", name)
    return names.index(name)


def settle_scores(draft: Draft, graph: Graph, output_index: int, fits_row: bool) -> Scores:
    tensor = graph.outputs[output_index]
    form = _settle_form(draft, tensor, graph)
    given = settle_labels(draft, tensor.size)
    negative = settle_negative(draft, given)
    labels = settle_reported(draft, given, negative, fits_row)
    classes = [labels.index(label) if label in labels else 0 for label in given]
    complement = None
    if tensor.size == 1:  # It is the chance of the last label, and 1 minus it goes to the other.
        complement = classes[0] if len(given) == 2 else 0
        if complement == classes[-1]:
            raise InputError(
                f"the one output is the chance of {given[-1]!r}, and no other class is left",
                "Give two labels: the class of a low score, then that of a high one.",
            )
    elif negative not in given and form is ScoreForm.INDEPENDENT and 0 not in classes:
        complement = 0
    own = slice(-tensor.size, None)
    return Scores(output_index, tensor, form, given[own], labels, (*classes[own],), complement)


def looks_like_autoencoder(output: Tensor, graph: Graph) -> bool:
    is_same_size = output.size == graph.inputs[0].size >= _SMALLEST_RECONSTRUCTION
    return is_same_size and _final_form(output, graph) is not ScoreForm.EXCLUSIVE


def _objection(tensor: Tensor, graph: Graph) -> str | None:
    if looks_like_autoencoder(tensor, graph):
        return f"its output is as large as its input ({tensor.size} values), as an autoencoder's is"
    if tensor.size != max(tensor.shape, default=1):
        return f"its output {list(tensor.shape)} is not one score for each class"
    if tensor.dtype is not DType.FLOAT32 and not tensor.quant:
        return f"its output is {tensor.describe()}: an index or a count, and not scores"
    return None


def _final_form(tensor: Tensor, graph: Graph) -> ScoreForm | None:
    """What the graph's last real layer shows its output to be."""
    producers = graph.producers()
    node = producers.get(tensor)
    while node and node.type in _KEEPS_VALUES:
        node = producers.get(node.input())
    match node and node.type:
        case OpType.SOFTMAX if tensor.size == 1:
            raise NotAClassifier(
                "it ends in a softmax over one value, which is always 1",
                "Train it again with a sigmoid as its last layer.",
            )
        case OpType.SOFTMAX:
            return ScoreForm.EXCLUSIVE
        case OpType.LOGISTIC:
            return ScoreForm.INDEPENDENT
        case OpType.LOG_SOFTMAX:
            return ScoreForm.LOGITS
    return None


def _settle_form(draft: Draft, tensor: Tensor, graph: Graph) -> ScoreForm:
    form, declared = _final_form(tensor, graph), draft.card.scores
    if form:
        if declared and (declared == "logits") != (form is ScoreForm.LOGITS):
            raise InputError(
                f"the scores are declared to be {declared}, but the last layer gives {form}",
                "Leave out --scores, or `scores` in the card.",
            )
        draft.show("scores", form, "the last layer")
        return form
    question = "The model ends in no softmax or sigmoid. Is it a classifier that gives logits?"
    if not declared and not draft.confirm("scores", "logits", question):
        # Never a guess, even for the virtual board: a regression looks just the same.
        raise NotAClassifier(
            "it ends in no softmax or sigmoid, as a regression does",
            "If its outputs are class scores, add --scores logits to give them a softmax, or "
            "--scores probabilities if they are 0..1 already. If it is an autoencoder, add "
            "--normal-data FILE.",
        )
    form = ScoreForm(draft.card.scores or "")
    draft.show("scores", form)
    return form
