"""What was installed in a tree, and all that is needed to take it out again."""

import json
from pathlib import PurePosixPath
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict

from packager.base.errors import InputError
from packager.engine.contract import Sensor, Setting
from packager.sdk.tree import CM55, STATE, Tree

RECORDS = f"{STATE}/installed.json"
FORMAT_VERSION = 1

RouteName = Literal["register", "slot", "row"]


def _inside_project(path: str) -> str:
    parts = PurePosixPath(path).parts
    if len(parts) < 2 or parts[0] not in (CM55, STATE) or ".." in parts or "\\" in path:
        raise ValueError(f"{path} is outside {CM55}")
    return path


TreePath = Annotated[str, AfterValidator(_inside_project)]


class Stored(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_bytes="base64", val_json_bytes="base64"
    )


class Block(Stored):
    """Whole lines in one of the user's files, between a begin and an end comment."""

    path: TreePath
    lines: tuple[str, ...]
    replaced: str = ""  # The user's lines that it stands in for, as Latin-1.


class Edits(Stored):
    """What one install did to the user's own files."""

    blocks: tuple[Block, ...] = ()
    listed_model: str | None = None  # The word that it added to AI_MODELS.
    registry_entry: str | None = None  # The macro that it added to s_models[].


class Record(Stored):
    name: str
    given_name: str
    route: RouteName
    slot: str | None
    entry_prefix: str
    title: str  # This and the next two are as `edge_ai.models()` gives them.
    sensor: Sensor
    labels: tuple[str, ...]
    self_tested: bool
    weights_bytes: int
    source: str
    source_sha256: str
    stamps: tuple[str, ...]
    files: dict[TreePath, str]  # With the digest of each.
    edits: Edits
    settings: tuple[Setting, ...] = ()  # Release 0.1.0 recorded none.


class _RecordFile(Stored):
    version: int
    packs: tuple[Record, ...]


def read_records(tree: Tree) -> list[Record]:
    """In the order of their first install."""
    stored = read_stored(tree, RECORDS, _RecordFile)
    return [*stored.packs] if stored else []


def encode_records(records: list[Record]) -> bytes | None:
    stored = _RecordFile(version=FORMAT_VERSION, packs=tuple(records))
    return json.dumps(stored.model_dump(), indent=1).encode() + b"\n" if records else None


Kind = TypeVar("Kind", bound=Stored)


def read_stored(tree: Tree, path: str, kind: type[Kind]) -> Kind | None:
    data = tree.read(path)
    if data is None:
        return None
    try:
        values = json.loads(data)
        if values["version"] == FORMAT_VERSION:
            return kind.model_validate(values)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{tree.root / path} is damaged",
            "Restore it from version control or a backup, or start from a fresh copy of the SDK.",
        ) from error
    raise InputError(
        f"{tree.root / path} has format version {values['version']!r}, "
        f"and this bento-pack reads version {FORMAT_VERSION}",
        "Upgrade bento-pack.",
    )
