"""Settles a model, its card and the user's answers into a recipe."""

from dataclasses import replace

from helia_aot.air.graph import Model
from helia_aot.analysis.state import carries_state
from packager.base.errors import InputError
from packager.card.draft import Draft
from packager.card.names import settle_names
from packager.card.shape import settle_model
from packager.engine.contract import FOR_THE_KIT, PackOptions
from packager.frontends.base import FrontEnd
from packager.frontends.choose import settle_front_end
from packager.frontends.refusal import NotAClassifier
from packager.recipe.anomaly import is_detector, settle_detector, settle_detector_labels
from packager.recipe.cadence import settle_hop, settle_period
from packager.recipe.model_input import check_input, unflattened_shape
from packager.recipe.norm_source import settle_normalisation
from packager.recipe.normal_errors import with_threshold_from
from packager.recipe.normalisation import Normalisation
from packager.recipe.recipe import Recipe, scoring_model
from packager.recipe.recorded_units import checked_recording
from packager.recipe.scores import settle_output, settle_scores
from packager.recipe.units import check_units
from packager.recordings import Data


def resolve_recipe(
    draft: Draft, options: PackOptions = FOR_THE_KIT, data: Data | None = None
) -> Recipe:
    """Checks the declared units against the model and the recording `data`, then saves answers."""
    recipe = propose_recipe(draft, options)
    if data:
        recipe = replace(recipe, recording=checked_recording(data, recipe))
    else:
        check_units(recipe, draft)
    if options.save_card:
        draft.save()
    return recipe


def propose_recipe(draft: Draft, options: PackOptions = FOR_THE_KIT) -> Recipe:
    """The recipe as it is declared. Its units are not checked, and nothing is saved."""
    source, model = draft.model, settle_model(draft)
    name, title, description = settle_names(draft)
    graph, detector, normal_data = model.main, None, None
    try:
        check_input(graph)
        output_index = None if is_detector(draft, graph) else settle_output(draft, graph)
        shapes = graph.inputs[0].shape, unflattened_shape(graph)
        front_end = settle_front_end(draft, *shapes, options.own_frames)
        front_end.suit(graph.inputs[0])
        keep_state = _settle_state(draft, model)
        if output_index is None:
            _refuse_detector_with(options, keep_state)
            detector, normal_data = settle_detector(draft, graph)
            scored, scores = detector.scored(model, settle_detector_labels(draft))
        else:
            fits_row = not options.own_frames
            scored, scores = model, settle_scores(draft, graph, output_index, fits_row)
    except NotAClassifier as refusal:
        raise refusal.with_budget(source.name, model) from refusal
    # A recording is read as the kit would feed it, whatever board the recipe is for.
    needs_feed = normal_data and options.own_frames
    fed = settle_front_end(draft, *shapes, own_frames=False) if needs_feed else front_end
    norm = settle_normalisation(draft, graph, front_end)
    if keep_state:
        draft.infer("hop", front_end.geometry.window, "the state, which sees each step once")
    obstacle = _obstacle_to_reuse(front_end, norm, keep_state, options)
    hop, reuses = settle_hop(
        draft, scoring_model(scored, scores.output_index).main, front_end, obstacle
    )
    period_ms = settle_period(draft, front_end, hop)
    if options.npu and options.lacks_npu:
        draft.show("npu", "not used: this is the CPU build", "the virtual board has none")
    recipe = Recipe(
        source=source,
        npu_source=draft.named_file if options.npu and not options.lacks_npu else None,
        model=scored,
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
        assumptions=draft.finish(options.allow_guesses),
        detector=detector,
    )
    return with_threshold_from(normal_data, recipe, model, fed, draft) if normal_data else recipe


def _refuse_detector_with(options: PackOptions, keep_state: bool) -> None:
    if options.npu or keep_state:
        option = "--npu" if options.npu else "--state keep"
        raise InputError(f"an anomaly detector cannot be packed with {option}", "Leave that out.")


def _obstacle_to_reuse(
    front_end: FrontEnd, norm: Normalisation, keep_state: bool, options: PackOptions
) -> str:
    obstacles = {
        "the NPU runs whole windows": options.npu,
        "the model carries its own state": keep_state,
        "the front end revises old steps for each window": front_end.revises_window,
        "each step of the window is normalised differently": norm.varies_in_time,
    }
    return next((reason for reason, holds in obstacles.items() if holds), "")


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
