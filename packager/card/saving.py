"""Adds answers to a card, and keeps what the user wrote there, comments included."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver

from packager.base.errors import InputError
from packager.base.output_folder import replace_file
from packager.card.files import card_text
from packager.card.schema import CARD_VERSION, Card

_NEVER_WRAP = 1 << 20


class _TextResolver(VersionedResolver):
    """Takes every value that is not blank for text, so that `TRUE` and `007` stay as typed."""

    @property
    def versioned_resolver(self) -> dict[str, Any]:
        return {"": super().versioned_resolver[""]}


def save_answers(path: Path, answers: Mapping[str, object]) -> None:
    yaml = YAML()
    yaml.Resolver, yaml.preserve_quotes, yaml.width = _TextResolver, True, _NEVER_WRAP
    text = card_text(path) if path.exists() else ""
    if not any(line.partition("#")[0].strip("- \t") for line in text.splitlines()):
        text = f"{text}\nversion: {CARD_VERSION}\n".lstrip()  # Comments need a key to hang on.
    if "\n  - " in text:
        yaml.indent(sequence=4, offset=2)
    written = io.StringIO()
    try:
        card = yaml.load(text)
        spellings = {Card.key_named(key): key for key in card}
        for key, value in answers.items():
            card[spellings.get(key, key)] = _on_one_line(value)
        yaml.dump(card, written)
    except YAMLError as error:
        raise InputError(f"{path} cannot be edited: {error}") from error
    newline = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
    replace_file(path, written.getvalue().replace("\n", newline).encode())


def _on_one_line(value: object) -> object:
    collection: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        collection = CommentedMap({key: _on_one_line(inner) for key, inner in value.items()})
    elif isinstance(value, list | tuple):
        collection = CommentedSeq(map(_on_one_line, value))
    else:
        return str(value)
    collection.fa.set_flow_style()
    return collection
