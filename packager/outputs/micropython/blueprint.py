"""Settles what a module is made from. Every model has `predict`; some have a stream too."""

import keyword
from contextlib import suppress
from dataclasses import dataclass, replace

from helia_aot.air.graph import Graph, Model
from helia_aot.rules import Rules
from helia_aot.transforms.first_values import start_each_run_afresh
from packager.base.errors import InputError
from packager.card.draft import Draft
from packager.card.files import norm_files_of
from packager.card.label_search import agreed_labels
from packager.card.labels import settle_labels
from packager.card.names import settle_names
from packager.card.shape import settle_model
from packager.engine.contract import PackOptions, Setting
from packager.frontends.refusal import NotAClassifier
from packager.outputs.module import load_rules
from packager.recipe.recipe import Recipe
from packager.recipe.resolve import resolve_recipe

# The keys of a card that only a model fed with frames has a use for.
_STREAM_KEYS = {"sensor", "units", "axes", "norm", "hop", "state", "imu", "mic", "radar", "custom"}
_STREAM_KEYS |= {"features", "normal_data", "anomaly_threshold"}
_MOST_CHANNELS_BY_SHAPE = 16  # An input with more might as well be a grey image.
_TAKEN_NAMES = ("edge_ai", "boot", "main", "array", "machine", "sys", "json", "os", "time")


@dataclass(frozen=True)
class Blueprint:
    name: str
    title: str
    labels: tuple[str, ...]
    model: Model  # What `predict` and `run` run.
    recipe: Recipe | None  # Of the stream: `enqueue` and `dequeue`.
    rules: Rules
    settings: tuple[Setting, ...]


def settle_blueprint(draft: Draft, options: PackOptions) -> Blueprint:
    name, title, _ = settle_names(draft)
    if keyword.iskeyword(name) or name in _TAKEN_NAMES:
        raise InputError(
            f"a module cannot be called {name}: MicroPython has another use for that name",
            "Give it another with --name.",
        )
    model, rules = settle_model(draft), load_rules(options.config)
    no_stream = "no card describes its frames"
    is_declared = bool(_STREAM_KEYS & draft.card.given.keys())
    if is_declared or _looks_fed_frames(draft, model.main):
        try:
            recipe = resolve_recipe(draft, replace(options, own_frames=True))
        except InputError as error:
            no_stream = _reason_to_go_without(draft, error, is_declared)
        else:
            if not recipe.keep_state:
                start_each_run_afresh(model)
            labels = recipe.scores.labels
            return Blueprint(name, title, labels, model, recipe, rules, recipe.settings)
    labels = settle_labels(draft, _classes(model.main)) if _has_labels(draft, model.main) else ()
    settings = [s for s in draft.settings if s.key in ("name", "title", "labels")]
    settings.append(Setting("stream", "none, so no enqueue() or dequeue()", no_stream))
    if draft.card.norm not in (None, "none") or norm_files_of(draft.model):
        settings.append(Setting("norm", "not applied", "predict() takes what the .tflite takes"))
    return Blueprint(name, title, labels, model, None, rules, tuple(settings))


def _reason_to_go_without(draft: Draft, error: InputError, is_declared: bool) -> str:
    """Why there is no stream. It raises where the user has asked for one that could be had."""
    refusal = error.__cause__
    if not isinstance(refusal, NotAClassifier):
        if is_declared or draft.interaction.can_ask:
            raise error
        return " ".join(error.problem.split())
    if flags := _STREAM_KEYS & draft.flags.given.keys():
        flag = min(flags).replace("_", "-")
        raise InputError(
            f"--{flag} is for a classifier of frames, but {refusal.problem}",
            f"{refusal.advice}\nWithout it, the module has predict() alone.".lstrip(),
        ) from None
    return refusal.problem


def _looks_fed_frames(draft: Draft, graph: Graph) -> bool:
    """It has a norm file, or the input is [1, steps, channels] and the labels can be had."""
    if norm_files_of(draft.model):
        return True
    match [tensor.shape for tensor in graph.inputs]:
        case [(1, first, second)] if 1 <= min(first, second) <= _MOST_CHANNELS_BY_SHAPE:
            return draft.interaction.can_ask or _has_labels(draft, graph)
    return False


def _has_labels(draft: Draft, graph: Graph) -> bool:
    if draft.is_guess("labels"):
        return False
    with suppress(InputError):  # A file beside the model may well be for something else.
        return bool(draft.card.labels or agreed_labels(draft.model, max(_classes(graph), 2)))
    return False


def _classes(graph: Graph) -> int:
    return (1, *graph.outputs[0].shape)[-1]
