"""Finding and reading `fall.yaml`, and the normalisation files beside a model."""

from collections.abc import Mapping
from pathlib import Path

from packager.base.errors import InputError
from packager.base.text import read_text
from packager.base.yaml_files import parse_yaml, validate
from packager.card.model_file import unzipped
from packager.card.schema import Card

NORM_SUFFIX = ".norm.npz"


def card_path(model: Path) -> Path:
    """Beside the model, whether or not it exists yet. A zip may bring its own."""
    beside, zipped = _card_beside(model), _card_beside(unzipped(model))
    if zipped != beside and zipped.exists() and beside.exists():
        raise InputError(
            f"{beside}, and {zipped.name} in {model.name}, are two cards for one model",
            "Delete one.",
        )
    return zipped if zipped.exists() else beside


def _card_beside(model: Path) -> Path:
    spellings = [model.with_suffix(suffix) for suffix in (".yaml", ".yml", ".YAML", ".YML")]
    return next((path for path in spellings if path.exists()), spellings[0])


def norm_files_of(model: Path) -> list[Path]:
    """Those that are named after the model, as the course's training script saves them."""
    candidates = (
        path
        for file in (unzipped(model), model)
        for path in (file.with_name(file.name + NORM_SUFFIX), file.with_suffix(NORM_SUFFIX))
    )
    return [path for path in dict.fromkeys(candidates) if path.is_file()]


def read_card(path: Path) -> Card:
    if not path.exists():
        return Card()
    card, twin = _read(path), path.with_suffix(".yml")
    if twin != path and twin.exists() and _read(twin) != card:
        raise InputError(f"{path} and {twin.name} are two cards for one model", "Delete one.")
    return card


def check_card(values: Mapping[str, object], where: str) -> Card:
    return validate(Card, values, where, "the card", "docs/model-card.md")


def card_text(path: Path) -> str:
    return read_text(path).replace("\N{NO-BREAK SPACE}", " ")  # From a card copied off a web page.


def _read(path: Path) -> Card:
    return check_card(parse_yaml(card_text(path), path, "a model card"), str(path))
