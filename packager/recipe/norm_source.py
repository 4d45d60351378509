"""Settles where a model's normalisation comes from. That it has none must be proved or declared."""

import shlex
from contextlib import suppress
from pathlib import Path

import numpy as np

from helia_aot.air.graph import Graph
from packager.base.errors import InputError
from packager.card.draft import Draft, Question
from packager.card.files import NORM_SUFFIX, norm_files_of
from packager.card.schema import Card
from packager.engine.feed import IMU_LIMITS
from packager.frontends.base import FrontEnd, Geometry
from packager.frontends.imu import ImuFrontEnd
from packager.recipe.model_input import input_range, normalises_itself
from packager.recipe.normalisation import Normalisation, from_file, from_numbers, identity
from packager.recipe.units import cannot_hold_gravity

# A fall's impact is about 10 standard deviations, so standardised data stays well inside this.
_BEYOND_STANDARDISED = 30.0
_WIDEST_SENSOR = 2.1  # Times the kit's own range: another sensor may reach 16 g.
_MOST_OFFERS = 3
_FLOOR_TOLERANCE = 0.01  # Of the input's range: between two and three steps of an int8.


def settle_normalisation(draft: Draft, graph: Graph, front_end: FrontEnd) -> Normalisation:
    geometry, own_files = front_end.geometry, norm_files_of(draft.model)
    if own_files:
        draft.infer("norm", str(own_files[0].absolute()), own_files[0].name)
    elif proof := _proof_of_no_norm(graph, front_end):
        draft.infer("norm", "none", proof)
    draft.require(_question(draft, graph, geometry))
    norm = _declared(draft, draft.card, geometry)
    for file in own_files:
        _check_agreement(draft, norm, file, geometry)
    form = "mean and std" if norm.is_statistics else "scale and offset"
    if named := draft.card.named_files.get("norm"):
        form += f" in {draft.spelt_in_card(draft.locate('norm', named))}"
    draft.show("norm", "none" if norm.is_identity else form)
    return norm


def _declared(draft: Draft, card: Card, geometry: Geometry) -> Normalisation:
    if file := card.named_files.get("norm"):
        return from_file(draft.locate("norm", file), geometry)
    if card.norm is None or isinstance(card.norm, str):
        return identity(geometry)
    return from_numbers(card.norm, geometry, draft.origins["norm"])


def _check_agreement(draft: Draft, norm: Normalisation, file: Path, geometry: Geometry) -> None:
    if draft.flags.norm:
        named = draft.card.named_files.get("norm")
        if not (named and file.samefile(draft.locate("norm", named))):
            draft.interaction.note(f"--norm overrides {file.name}, which lies beside the model.")
    elif not norm.is_close_to(from_file(file, geometry)):
        raise InputError(
            f"{draft.origins['norm']} and {file.name} give different normalisations",
            f"If the model was trained again, put `norm: {file.name}` in {draft.path.name}, and "
            f"delete the older numbers. If {file.name} is the stale one, delete it.",
        )


def _proof_of_no_norm(graph: Graph, front_end: FrontEnd) -> str | None:
    """What shows that training gave the model its data as it is, if anything does."""
    if front_end.is_normalised:
        return "the front end, which scales its own features"
    limits = input_range(graph)
    imu = front_end if isinstance(front_end, ImuFrontEnd) else None
    if imu and limits and cannot_hold_gravity(limits, imu):
        return None
    if normalises_itself(graph):
        return "the graph, which normalises its own input"
    if limits and (
        _spans_raw_motion(limits, imu) if imu else _starts_at_silence(limits, front_end)
    ):
        return "the input's quantised range"
    return None


def _spans_raw_motion(limits: tuple[float, float], imu: ImuFrontEnd) -> bool:
    """Too wide for standardised data, signed unlike 0 to 255, and too narrow for ADC counts."""
    widest = _WIDEST_SENSOR * np.abs(np.take(IMU_LIMITS, imu.channels) * imu.gain).max()
    return limits[0] < -1 and _BEYOND_STANDARDISED <= max(-limits[0], limits[1]) <= widest


def _starts_at_silence(limits: tuple[float, float], front_end: FrontEnd) -> bool:
    """A logarithm's floor is a number that normalising would have moved. Zero is not."""
    if front_end.has_user_code:
        return False
    silence = np.zeros((front_end.geometry.frames_to_first_column, front_end.frame_width))
    floor, (low, high) = float(front_end.columns(silence).min()), limits
    return floor < -1 and abs(low - floor) < _FLOOR_TOLERANCE * (high - low)


def _question(draft: Draft, graph: Graph, geometry: Geometry) -> Question:
    text = "Was the training data normalised outside the model?"
    if limits := input_range(graph):
        text += f" The input's range is {limits[0]:.3g} to {limits[1]:.3g}."
    text += " Name the .npz that holds the mean and std, or say none."
    offers = [] if draft.card.norm else _siblings_files(draft.model, geometry)
    if offers:
        text += f" Beside it, for another export, lies {' and '.join(offers[:_MOST_OFFERS])}."
    offer = offers[0] if len(offers) == 1 else None
    return Question(
        "norm",
        text,
        f"--norm {shlex.quote(offer)} or --norm none" if offer else "--norm FILE|none",
        "none",
        check=lambda card: _declared(draft, card, geometry),
        offer=offer,
    )


def _siblings_files(model: Path, geometry: Geometry) -> list[str]:
    """The normalisation files in the model's folder that have the right number of channels."""
    fitting = []
    for file in sorted(model.parent.glob(f"*{NORM_SUFFIX}")):
        with suppress(InputError, OSError):
            from_file(file, geometry)
            fitting.append(str(file))
    return fitting
