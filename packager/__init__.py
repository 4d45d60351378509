"""bento-pack: from a trained model to a row in the BENTO firmware's model registry.

`compile`, `pack` and `add_model` are those of `packager.api`, which is loaded on first use so
that the command line starts quickly.
"""

from importlib import import_module
from typing import Any

from packager.base.errors import InputError, PackError

__all__ = ["InputError", "PackError", "add_model", "compile", "pack"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("packager.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
