"""Reading and saving `fall.yaml`."""

from collections.abc import Mapping
from pathlib import Path

import yaml

from packager.base.errors import InputError
from packager.base.output_folder import replace_file
from packager.base.yaml_files import parse_yaml, read_text, validate
from packager.card.schema import CARD_VERSION, Card


def card_path(model: Path) -> Path:
    spellings = [model.with_suffix(suffix) for suffix in (".yaml", ".yml", ".YAML", ".YML")]
    return next((path for path in spellings if path.exists()), spellings[0])


def norm_file_beside(model: Path) -> Path | None:
    candidates = model.with_name(f"{model.name}.norm.npz"), model.with_suffix(".norm.npz")
    return next((path for path in candidates if path.is_file()), None)


def read_card(path: Path) -> Card:
    return check_card(_parse(read_text(path), path), str(path)) if path.exists() else Card()


def check_card(values: Mapping[str, object], where: str) -> Card:
    return validate(Card, values, where, "the card", "docs/model-card.md")


def _parse(text: str, path: Path) -> dict[str, object]:
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # From a card that was copied off a web page.
    return parse_yaml(text, path, "a model card")


def save_answers(path: Path, answers: Mapping[str, object]) -> None:
    """Adds to the card. What the user wrote stays as it is, comments included, where it can."""
    text = read_text(path) if path.exists() else f"version: {CARD_VERSION}\n"
    present = _parse(text, path)
    added = {key: [*value] if isinstance(value, tuple) else value for key, value in answers.items()}
    wanted = check_card(present | added, str(path))
    updated = text.rstrip("\n") + "\n" + _dump(added)
    try:
        appended = check_card(_parse(updated, path), str(path))
    except InputError:  # The key was there with no value, or the card is written in braces.
        appended = None
    if appended != wanted:
        updated = _dump(present | added)
    if path.exists() and b"\r\n" in path.read_bytes():
        updated = updated.replace("\n", "\r\n")
    replace_file(path, updated.encode())


def _dump(values: Mapping[str, object]) -> str:
    return "".join(
        yaml.safe_dump(
            {key: value},
            allow_unicode=True,
            sort_keys=False,
            default_flow_style=None if isinstance(value, list | dict) else False,
        )
        for key, value in values.items()
    )
