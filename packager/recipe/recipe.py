"""Everything that an output is made from, once the model, its card and the user have settled it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from helia_aot.air.graph import Model, Tensor
from helia_aot.analysis.liveness import live_nodes
from packager.base.quantisation import stored_values
from packager.engine.contract import Setting
from packager.frontends.base import FrontEnd
from packager.recipe.anomaly import Detector
from packager.recipe.normalisation import Normalisation
from packager.recipe.scores import Scores
from packager.recordings.recording import Recording


@dataclass(frozen=True)
class Recipe:
    source: Path  # If the user named Vela's output, this is the model that it was made from.
    npu_source: Path | None  # What the NPU is to run: `source`, or Vela's output.
    model: Model
    name: str
    title: str
    description: str
    front_end: FrontEnd
    norm: Normalisation
    scores: Scores
    hop: int  # In columns.
    reuses: bool  # Each run takes only the new columns.
    period_ms: int
    keep_state: bool
    settings: tuple[Setting, ...]
    assumptions: tuple[str, ...]
    detector: Detector | None = None  # With one, `model` has an output that its file lacks.
    recording: Recording | None = None  # The one that the declared units were checked against.

    @property
    def input(self) -> Tensor:
        return self.model.main.inputs[0]

    @property
    def frames_per_verdict(self) -> int:
        return self.hop * self.front_end.geometry.frames_per_column

    def model_input(self, columns: np.ndarray) -> np.ndarray:
        """The desktop reference: one window of the front end's columns, as the model takes it."""
        return self.stored(self.normalised(columns[None]))[0]

    def normalised(self, windows: np.ndarray) -> np.ndarray:
        """[windows, columns, values] from the front end, as real values for the model."""
        if self.front_end.revises_window:
            windows = np.stack([*map(self.front_end.finish, windows)])
        return self.norm.apply(windows)

    def stored(self, values: np.ndarray) -> np.ndarray:
        """Normalised windows, each in the input's own type and shape."""
        values = np.where(np.isnan(values), 0, values)
        values = stored_values(
            values, self.input.dtype.numpy, self.input.scale, self.input.zero_point
        )
        values = values if self.front_end.geometry.time_first else values.swapaxes(1, 2)
        return values.reshape(-1, *self.input.shape)

    def desktop_scores(self, inputs: np.ndarray, outputs: list[list[np.ndarray]]) -> np.ndarray:
        """The desktop reference: the row's scores for each of some runs of the model's own file."""
        if detector := self.detector:
            raw = [*map(detector.score_of, map(detector.stored_error, inputs, outputs))]
        else:
            raw = [run[self.scores.output_index] for run in outputs]
        return self.scores.apply_to_each(np.stack(raw))


def scoring_model(model: Model, output_index: int) -> Model:
    """A copy whose one output is the scores."""
    model = model.copy()
    model.main.outputs = [model.main.outputs[output_index]]
    model.main.nodes = live_nodes(model.main.nodes, model.main.outputs)
    return model
