"""What a route decides, and the layout of a pack's files that all routes start from."""

from dataclasses import dataclass

from packager.engine.contract import Pack, Row
from packager.sdk.tree import MODELS, PACKS


@dataclass(frozen=True)
class Placement:
    files: dict[str, bytes]  # By path in the tree.
    row: Row  # As the board will show it.
    notes: tuple[str, ...] = ()


def pack_folder(pack: Pack) -> str:
    """ModusToolbox builds every source that it finds, so a folder needs no Makefile edit."""
    return f"{PACKS}/{pack.name}"


def model_paths(pack: Pack) -> dict[str, bytes]:
    return {
        # The Makefile looks for archives in the models' folder itself.
        f"{MODELS if name.endswith('.a') else pack_folder(pack)}/{name}": data
        for name, data in pack.model_files.items()
    }
