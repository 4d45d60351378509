"""An operator, or a family of them, to a file. Every class here that has TYPES is a built-in."""

import pkgutil
from importlib import import_module
from types import FunctionType
from typing import Any, Protocol

from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, Overlap, rule
from helia_aot.aot.operators.descriptor import CTX, Descriptor
from helia_aot.aot.operators.kernel_runtime import Address, Helium, KernelCall, KernelHelper

__all__ = [
    "CTX",
    "Address",
    "AotOperator",
    "CtxBufUsage",
    "Descriptor",
    "Helium",
    "KernelCall",
    "KernelHelper",
    "Overlap",
    "members_of",
    "operators_in",
    "register_default_aot_operators",
    "rule",
]


class _Registry(Protocol):
    def register_operator(self, operator: type[AotOperator]) -> None: ...


def members_of(package: str) -> list[Any]:
    """The classes and functions that a package's modules define."""
    return [
        member
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        for member in vars(import_module(module.name)).values()
        if isinstance(member, type | FunctionType) and member.__module__ == module.name
    ]


def operators_in(package: str) -> tuple[type[AotOperator], ...]:
    """The package's operator classes: those that have TYPES, of their own or inherited."""
    return tuple(member for member in members_of(package) if getattr(member, "TYPES", ()))


_AOT_OPERATOR_CLASSES = operators_in(__name__)


def register_default_aot_operators(registry: _Registry) -> None:
    for operator in _AOT_OPERATOR_CLASSES:
        registry.register_operator(operator)
