"""Routines that nodes share, and the calls that nodes make to them."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.descriptor import Descriptor, Field

_NESTED = (list, tuple, Mapping)


class Helium(StrEnum):
    """What a plug-in's assembly needs. The value ends the name of its feature macro."""

    INTEGER = "HELIUM"
    FLOAT = "HELIUM_FLOAT"


@dataclass(frozen=True)
class KernelHelper:
    """A routine, emitted once however many nodes call it. Equal keys must mean equal code.

    `kernels/<template>.c.j2` defines it in C. If the target has a `kernels/<template>.S.j2` that
    does not decline the case, that is the body which replaces the C. Both receive `prefix`, `name`
    (the symbol), `signature` (the C declarator), `op` (the descriptor), `structs` (each descriptor
    that it sees, by kind) and `values`, in which another KernelHelper stands for its symbol.
    """

    key: str
    struct_kind: str | None = None  # It takes `const <prefix>_<kind>_t *op`.
    template: str = ""  # By default, the key.
    helium: Helium | None = None  # A plug-in sets this if it brings assembly.
    values: Mapping[str, Any] = field(default_factory=dict, compare=False)
    headers: tuple[str | Descriptor, ...] = ()  # Each kernels/<header>.h.j2 or struct, in order.
    parameters: str = ""  # Replaces the descriptor, in a routine that other routines call.
    returns: str = "void"
    unit: str = "kernels"  # The C goes to <prefix>_<unit>.c.
    descriptor: Descriptor | None = None  # Without one, the struct is in kernels/<kind>.h.j2.

    def __post_init__(self) -> None:
        if self.descriptor:
            object.__setattr__(self, "struct_kind", self.descriptor.kind)

    @property
    def declarations(self) -> list[str | Descriptor]:
        """The headers and structs that it needs, in order."""
        wanted = filter(None, (*self.headers, self.descriptor or self.struct_kind))
        return [x for one in wanted for x in ([one] if isinstance(one, str) else one.with_nested())]

    def taking(self, **members: str | Field | Descriptor) -> "KernelHelper":
        """This routine, with a descriptor of these fields."""
        return replace(self, descriptor=Descriptor(self.struct_kind or self.key, **members))

    def specialised(self, label: str, **values: Any) -> "KernelHelper":
        """This template with `values` built in. They must have a stable repr."""
        digest = hashlib.sha256(repr(values).encode()).hexdigest()[:6]
        key, template = f"{self.key}_{label}_{digest}", self.template or self.key
        return replace(self, key=key, template=template, values=values)


@dataclass(frozen=True)
class Address:
    """A place inside a tensor."""

    tensor: Tensor
    offset: int = 0  # In bytes.


@dataclass(frozen=True)
class KernelCall:
    """A routine and its constant descriptor.

    A field is a number; a Tensor or Address (a pointer to it); a NumPy array (a pointer to a
    stored copy, shared with equal ones); a KernelHelper (a pointer to the routine); None (NULL);
    or a list or dict of these (a nested array or struct).
    """

    helper: KernelHelper
    fields: Mapping[str, Any]


def leaves(value: Any) -> Iterator[Any]:
    """Everything inside nested fields or template values."""
    if isinstance(value, KernelCall):
        yield value.helper
        yield from leaves(value.fields)
    elif isinstance(value, _NESTED):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    else:
        yield value


def collect_kernel_helpers(values: Iterable[Any]) -> list[KernelHelper]:
    """The distinct routines in `values` and all that those call, sorted by key."""
    found: dict[str, KernelHelper] = {}
    pending = [*values]
    while pending:
        for leaf in leaves(pending.pop()):
            if isinstance(leaf, KernelHelper) and leaf.key not in found:
                found[leaf.key] = leaf
                pending.append(leaf.values)
    return [found[key] for key in sorted(found)]
