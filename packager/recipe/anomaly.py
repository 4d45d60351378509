"""Makes an autoencoder a row of `normal, anomaly`, scored by its reconstruction error."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from helia_aot.air.graph import Graph, Model, Tensor
from packager.base.errors import InputError
from packager.base.quantisation import real_values
from packager.card.draft import Draft, Question
from packager.card.names import check_text
from packager.card.shape import long_axes
from packager.frontends.tracing import Tracer
from packager.recipe.scores import ScoreForm, Scores, looks_like_autoencoder

LABELS = ("normal", "anomaly")
_KEYS = ("anomaly_threshold", "normal_data")


@dataclass(frozen=True)
class Detector:
    source: Tensor  # The model's input.
    output_index: int  # Of its reconstruction.
    reconstruction: Tensor
    error: str  # "mse" or "mae".
    threshold: float

    def error_of(self, source: np.ndarray, reconstruction: np.ndarray) -> np.ndarray:
        """From real values to [1, 1]. Traced, the same code becomes the board's C."""
        size = self.source.size
        difference = np.reshape(reconstruction, (1, size)) - np.reshape(source, (1, size))
        errors = np.square(difference) if self.error == "mse" else np.abs(difference)
        return np.mean(errors, axis=1, keepdims=True)

    def score_of(self, error: np.ndarray) -> np.ndarray:
        """0 for no error, a half at the threshold, and nearer 1 the further beyond it."""
        return 1 - self.threshold / (error + self.threshold)

    def stored_error(self, source: np.ndarray, outputs: list[np.ndarray]) -> np.ndarray:
        """From the raw input and outputs of the model as its file has it."""
        reconstruction = real_values(outputs[self.output_index], self.reconstruction)
        return self.error_of(real_values(source, self.source), reconstruction)

    def scored(self, model: Model, labels: tuple[str, ...]) -> tuple[Model, Scores]:
        """A copy of the model with the score as one more output, and the row that it makes."""
        model = model.copy()
        graph, index = model.main, len(model.main.outputs)
        tracer = Tracer(graph)
        ports = graph.inputs[0], graph.outputs[self.output_index]
        score = tracer.tensor_of(self.score_of(self.error_of(*map(tracer.real_values, ports))))
        graph.outputs.append(score)
        return model, Scores(index, score, ScoreForm.INDEPENDENT, labels[1:], labels, (1,), 0)


def is_detector(draft: Draft, graph: Graph) -> bool:
    """A person is asked. A script must say so, since a denoiser has the same shape."""
    if any(getattr(draft.card, key) for key in (*_KEYS, "anomaly_error")):
        return True
    is_likely = all(looks_like_autoencoder(tensor, graph) for tensor in graph.outputs)
    return is_likely and draft.interaction.can_ask and len(long_axes(graph.inputs[0].shape)) <= 2


def settle_detector(draft: Draft, graph: Graph) -> tuple[Detector, Path | None]:
    """With a recording of normal data, the detector's threshold is yet to be found from it."""
    index, normal_data = _reconstruction_of(graph, draft.model.name), _settle_normal_data(draft)
    if ignored := [key for key in ("keep", "output", "scores") if getattr(draft.card, key)]:
        raise InputError(f"`{ignored[0]}` does nothing for an anomaly detector", "Take it out.")
    error, threshold = draft.card.anomaly_error or "mse", draft.card.anomaly_threshold or 1.0
    if not normal_data:
        draft.show("anomaly", f"{error} above {threshold:g}", draft.origins["anomaly_threshold"])
    return Detector(graph.inputs[0], index, graph.outputs[index], error, threshold), normal_data


def _reconstruction_of(graph: Graph, model_name: str) -> int:
    """The index of the output that has the input's shape, or is the input made flat."""
    source = graph.inputs[0]
    shapes = [long_axes(source.shape), [source.size]]
    fitting = [i for i, tensor in enumerate(graph.outputs) if long_axes(tensor.shape) in shapes]
    if len(fitting) != 1:
        found = " and ".join(str(list(tensor.shape)) for tensor in graph.outputs)
        raise InputError(
            f"{model_name} is no autoencoder: it takes {list(source.shape)} and gives {found}",
            "An anomaly detector needs exactly one output with its input's shape.",
        )
    return fitting[0]


def _settle_normal_data(draft: Draft) -> Path | None:
    """The recording of normal data that sets the threshold, or None if that is given."""
    flagged = [key for key in _KEYS if getattr(draft.flags, key)]
    given = flagged or [key for key in _KEYS if getattr(draft.card, key)]
    if len(given) > 1:
        raise InputError("`anomaly_threshold` and `normal_data` are both given", "Keep one.")
    if given == ["anomaly_threshold"]:
        text = "Is the threshold a mean squared error (mse), or a mean absolute one (mae)?"
        draft.require(
            Question("anomaly_error", text, "--anomaly-error mse|mae", "mse", ["mse", "mae"])
        )
        return None
    draft.require(
        Question(
            "normal_data",
            "The model looks like an autoencoder. To make it an anomaly detector, name a recording "
            "that holds only normal data.",
            "--normal-data FILE",
            guess=None,
            check=lambda card: draft.locate("normal_data", card.normal_data or ""),
        )
    )
    return draft.locate("normal_data", draft.card.normal_data or "")


def settle_detector_labels(draft: Draft) -> tuple[str, ...]:
    draft.infer("labels", LABELS, "the autoencoder")
    labels = draft.card.labels or ()
    if len(labels) != 2 or labels[0] == labels[1] or draft.card.negative not in (None, labels[0]):
        raise InputError(
            f"{draft.origins['labels']} gives the labels {', '.join(labels):.200}",
            "An anomaly detector has two, and the first is the normal, negative class.",
        )
    draft.show("labels", ", ".join(labels))
    return tuple(check_text("the label", label) for label in labels)
