"""Where things are in the SDK's firmware tree, and how the tree is found."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from packager.base.errors import InputError

# Relative to the tree's root.
CM55 = "proj_cm55"
MAKEFILE = f"{CM55}/Makefile"
MAIN = f"{CM55}/main.c"
MODELS = f"{CM55}/modules/ai_models"
ENGINE_HEADER = f"{MODELS}/ai_engine.h"
ENGINE_SOURCE = f"{MODELS}/ai_engine.c"
PACKS = f"{MODELS}/packs"
SIGNED_LIBRARIES = "lib"
ENGINE_API = f"{SIGNED_LIBRARIES}/edge_ai/api.txt"
STATE = ".bento-pack"

_VARIANT = re.compile(r"(?m)^ *(?:export +|override +)*BENTO_VARIANT[ \t]*([?:]*=)[ \t]*([\w-]+)")
_MICROPYTHON_TEMPLATE = "bento-firmware-template-mtb-mpy"  # A folder of the SDK's repository.


@dataclass(frozen=True)
class Tree:
    root: Path

    @property
    def models_dir(self) -> Path:
        return self.root / MODELS

    @property
    def builds_micropython(self) -> bool:
        """Reads BENTO_VARIANT as make does: the environment beats `?=`, and loses to `=`."""
        variant = os.environ.get("BENTO_VARIANT")
        for operator, value in _VARIANT.findall(self.text("common.mk")):
            variant = variant if variant and operator == "?=" else value
        return (variant or "").strip() != "mtb-only"

    def read(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except FileNotFoundError:
            return None

    def text(self, path: str) -> str:
        """As Latin-1, which gives back any encoding byte for byte. A missing file is empty."""
        return (self.read(path) or b"").decode("latin-1")


def find_tree(sdk: Path | None = None) -> Tree | None:
    """The tree that `sdk` names or, without it, the one that the working folder is in."""
    start = (sdk or Path.cwd()).expanduser().resolve()
    if not start.is_dir():
        raise InputError(f"--sdk {sdk} is not a folder", "Give the folder that holds proj_cm55.")
    for folder in (start, *start.parents):
        if _is_tree(folder):
            return Tree(folder)
        # A copy of the SDK that merely lies beside a parent, as in the home folder, is not meant.
        is_repository = folder == start or (folder / ".git").exists()
        if is_repository and _is_tree(folder / _MICROPYTHON_TEMPLATE):
            return Tree(folder / _MICROPYTHON_TEMPLATE)
    if sdk:
        inside = sorted(filter(_is_tree, start.iterdir()))  # Its workspace, whatever its own name.
        if len(inside) == 1:
            return Tree(inside[0])
        if inside:
            names = ", ".join(folder.name for folder in inside)
            raise InputError(f"{sdk} holds several firmware trees: {names}", "Give --sdk one.")
        raise InputError(
            f"{sdk} is not a BENTO firmware tree: it has no {MAKEFILE} with {ENGINE_HEADER}",
            f"Give --sdk the folder that holds {CM55}, such as {_MICROPYTHON_TEMPLATE}.",
        )
    return None


def _is_tree(folder: Path) -> bool:
    # Unlike Path.is_file, this takes a folder that we may not enter for no tree.
    return all(os.path.isfile(folder / path) for path in (MAKEFILE, ENGINE_HEADER))
