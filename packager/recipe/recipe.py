"""Everything that an output is made from, once the model, its card and the user have settled it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Model, Tensor
from helia_aot.registry import RegistryContext
from helia_aot.transforms.dead_nodes import drop_dead_nodes
from packager.engine.contract import Setting
from packager.frontends.base import FrontEnd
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
    recording: Recording | None = None  # The one that the declared units were checked against.

    @property
    def input(self) -> Tensor:
        return self.model.main.inputs[0]

    def model_input(self, columns: np.ndarray) -> np.ndarray:
        """The desktop reference: one window of the front end's columns, as the model takes it."""
        values = self.norm.apply(self.front_end.finish(columns))
        values = np.where(np.isnan(values), 0, values)
        if self.input.dtype is not DType.FLOAT32:
            values = np.round(values / self.input.scale) + self.input.zero_point
            values = values.clip(*self.input.dtype.limits)
        values = values if self.front_end.geometry.time_first else values.T
        return values.astype(self.input.dtype.numpy).reshape(self.input.shape)


def scoring_model(model: Model, output_index: int) -> Model:
    """A copy whose one output is the scores."""
    model = model.copy()
    model.main.outputs = [model.main.outputs[output_index]]
    drop_dead_nodes(model.main, RegistryContext.default())
    return model
