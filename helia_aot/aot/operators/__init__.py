"""An operator, or a family of them, to a file. Every class here that has TYPES is a built-in."""

import pkgutil
from importlib import import_module
from typing import Protocol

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
    "operators_in",
    "register_default_aot_operators",
    "rule",
]


class _Registry(Protocol):
    def register_operator(self, operator: type[AotOperator]) -> None: ...


def operators_in(package: str) -> tuple[type[AotOperator], ...]:
    """The classes in a package's modules that have TYPES, of their own or inherited."""
    return tuple(
        member
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        for member in vars(import_module(module.name)).values()
        if isinstance(member, type)
        and issubclass(member, AotOperator)
        and member.__module__ == module.name
        and member.TYPES
    )


_AOT_OPERATOR_CLASSES = operators_in(__name__)


def register_default_aot_operators(registry: _Registry) -> None:
    for operator in _AOT_OPERATOR_CLASSES:
        registry.register_operator(operator)
