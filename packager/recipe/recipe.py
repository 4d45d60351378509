"""Everything that a pack is made from, settled from the model, its card and the user."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Graph, Model, Tensor
from helia_aot.compiler import load_model
from helia_aot.registry import RegistryContext
from helia_aot.transforms.dead_nodes import drop_dead_nodes
from helia_aot.window.state import carries_state
from packager.base.errors import InputError
from packager.base.interaction import SILENT, Interaction
from packager.card.draft import Draft, Question
from packager.card.files import card_path
from packager.card.names import settle_names
from packager.card.normalisation import (
    Normalisation,
    norm_file_beside,
    normalisation_of,
    settle_normalisation,
)
from packager.engine.contract import PackOptions, Sensor, Setting
from packager.frontends import choose
from packager.frontends.base import FrontEnd
from packager.frontends.imu import ImuFrontEnd, looks_like_imu
from packager.outputs.npu.module import NO_NPU, UNTRIED
from packager.outputs.npu.original import settle_original
from packager.recipe.cadence import settle_hop, settle_period
from packager.recipe.model_input import check_input, input_range, unflattened_shape
from packager.recipe.refusal import NotAClassifier
from packager.recipe.scores import Scores, settle_output, settle_scores


@dataclass(frozen=True)
class Recipe:
    source: Path  # Never Vela's output, but its original.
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


def resolve_recipe(
    source: Path,
    flags: Mapping[str, object] | None = None,
    options: PackOptions | None = None,
    interaction: Interaction = SILENT,
) -> Recipe:
    with proposed_recipe(source, flags or {}, options or PackOptions(), interaction) as recipe:
        return recipe


@contextmanager
def proposed_recipe(
    source: Path, flags: Mapping[str, object], options: PackOptions, interaction: Interaction
) -> Iterator[Recipe]:
    """The user's answers are saved in the card only if the block raises no objection."""
    npu_source = source if options.npu and not options.lacks_npu else None
    card = card_path(source)  # A Vela file's own card comes before its original's.
    source = settle_original(source, options, interaction)
    model = load_model(source)
    draft = Draft(source, flags, interaction, card if card.exists() else None)
    name, title, description = settle_names(draft)
    try:
        check_input(model.main)
        output_index = settle_output(draft, model.main)
        front_end = _settle_front_end(draft, model.main)
        keep_state = _settle_state(draft, model)
        scores = settle_scores(draft, model.main, output_index)
    except NotAClassifier as refusal:
        raise refusal.with_budget(source.name, model) from refusal
    if isinstance(front_end, ImuFrontEnd):
        _require_norm_if_expected(draft, model.main, front_end)
    norm = settle_normalisation(draft, front_end.geometry)
    if keep_state:
        draft.infer("hop", front_end.geometry.window, "the state, which sees each step once")
    bar = _bar_to_reuse(front_end, norm, keep_state, options)
    hop, reuses = settle_hop(draft, scoring_model(model, output_index).main, front_end, bar)
    period_ms = settle_period(draft, front_end, hop)
    assumptions = draft.finish(options.allow_guesses)
    if options.npu:
        interaction.note(UNTRIED if npu_source else NO_NPU)
    if options.npu and not npu_source:
        draft.show("npu", "not used: this is the CPU build", "the virtual board has none")
    yield Recipe(
        source=source,
        npu_source=npu_source,
        model=model,
        name=name,
        title=title,
        description=description,
        front_end=front_end,
        norm=norm,
        scores=scores,
        hop=hop,
        reuses=reuses,
        period_ms=period_ms,
        keep_state=keep_state,
        settings=draft.settings,
        assumptions=assumptions,
    )
    if options.save_card:
        draft.save()


def scoring_model(model: Model, output_index: int) -> Model:
    """A copy whose one output is the scores."""
    model = model.copy()
    model.main.outputs = [model.main.outputs[output_index]]
    drop_dead_nodes(model.main, RegistryContext.default())
    return model


def _bar_to_reuse(
    front_end: FrontEnd, norm: Normalisation, keep_state: bool, options: PackOptions
) -> str:
    bars = {
        "the NPU runs whole windows": options.npu,
        "the model carries its own state": keep_state,
        "the front end revises old steps for each window": front_end.revises_window,
        "each step of the window is normalised differently": norm.varies_in_time,
    }
    return next((reason for reason, holds in bars.items() if holds), "")


def _settle_front_end(draft: Draft, graph: Graph) -> FrontEnd:
    card, shape = draft.card, graph.inputs[0].shape
    unflattened = unflattened_shape(graph)
    if implied := choose.sensor_of_card(card):
        draft.infer("sensor", implied, draft.path.name)
    for key in "units", "axes", "imu":
        if getattr(card, key):
            draft.infer("sensor", Sensor.IMU, draft.origins[key])
    if looks_like_imu(unflattened):
        draft.infer("sensor", Sensor.IMU, "the input's shape")
    if draft.card.sensor is None:
        raise NotAClassifier(
            f"its input {list(shape)} does not look like a window of the IMU's six axes",
            "If it reads a sensor, say which with --sensor imu|mic|radar, and describe its front "
            f"end in {draft.path.name}. The kit feeds no images to models.",
        )
    draft.show("sensor", draft.card.sensor)
    is_imu_window = draft.card.sensor is Sensor.IMU and looks_like_imu(unflattened)
    front_end = choose.choose_front_end(draft, unflattened if is_imu_window else shape)
    geometry = front_end.geometry
    seconds = geometry.window / front_end.columns_per_second
    window = f"{geometry.window} steps of {geometry.features} values, {seconds:.3g} s"
    draft.show("window", window, "the input's shape")
    return front_end


def _settle_state(draft: Draft, model: Model) -> bool:
    question = "The model is built to carry state from one run to the next. Keep it?"
    if carries_state(model) and not (draft.card.state or draft.confirm("state", "keep", question)):
        raise InputError(
            f"{draft.model.name} carries state from one run to the next, so a verdict would "
            "depend on more than its own window",
            f"If it is meant to, put `state: keep` in {draft.path.name}, or add --state keep.",
        )
    keep_state = bool(draft.card.state) and model.has_state
    if keep_state:
        draft.show("state", "kept from one window to the next")
    return keep_state


def _require_norm_if_expected(draft: Draft, graph: Graph, front_end: ImuFrontEnd) -> None:
    limits = input_range(graph)
    if not limits or norm_file_beside(draft.model):
        return
    low, high = limits
    if max(-low, high) < front_end.least_raw_reach:
        draft.require(
            Question(
                "norm",
                f"The input's range is {low:.3g} to {high:.3g}, so the model expects normalised "
                "data. Which .npz holds the mean and std (none to go without)?",
                "--norm FILE|none",
                "none",
                check=lambda card: normalisation_of(card.norm, draft, front_end.geometry, ""),
            )
        )
