"""The parsers and operators that one compilation knows, and how plug-ins change them."""

import copy
from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from typing import Self

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Node
from helia_aot.aot.operators import AotOperator, register_default_aot_operators
from helia_aot.converters.litert.custom_parsers import register_custom_parsers
from helia_aot.converters.litert.op_parsers import Parser, register_default_litert_parsers
from helia_aot.errors import RECONVERT, Unsupported
from helia_aot.rules import Selection
from helia_aot.targets import portable
from helia_aot.targets.target import Target

ENTRY_POINT_GROUP = "helia_aot.customizers"
Customizer = Callable[["RegistryContext"], None]
# The methods in which an operator says what its kernel can do beyond writing a dense output.
_KERNEL_CLAIMS = (
    "overlap",
    "can_write",
    "takes_max_pool",
    "takes_table",
    "takes_padding",
    "ram_to_pad",
)


class RegistryContext:
    def __init__(self) -> None:
        self.parsers: dict[str, Parser] = {}
        self.target: Target = portable.TARGET
        self._selection: Selection | None = None
        self.operators: dict[str, list[type[AotOperator]]] = {}

    @classmethod
    def default(cls, customizers: Iterable[Customizer] = ()) -> Self:
        """The built-ins, changed by installed plug-ins and then by `customizers`."""
        registry = cls()
        register_default_litert_parsers(registry)
        register_custom_parsers(registry)
        register_default_aot_operators(registry)
        installed = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name)
        for customize in (*(point.load() for point in installed), *customizers):
            customize(registry)
        return registry

    def for_target(self, target: Target, selection: Selection | None = None) -> Self:
        bound = copy.copy(self)
        bound.target, bound._selection = target, selection
        return bound

    def may_merge(self, first: Node, second: Node) -> bool:
        """Not if a plug-in runs either, or if the user's rules tell the two apart."""
        are_ours = self.is_built_in(first) and self.is_built_in(second)
        return are_ours and (not self._selection or self._selection.treats_alike(first, second))

    def is_built_in(self, node: Node) -> bool:
        return is_ours(type(self.operator_for(node)))

    def _target_of(self, node: Node) -> Target:
        """Where assembly has no twin in C, a node that must run as C takes the portable classes."""
        lacks_twins = portable.TARGET in self.target.lineage[1:]
        wants_c = lacks_twins and self._selection and self._selection.code(node).portable
        return portable.TARGET if wants_c else self.target

    def register_parser(self, op_type: str, parser: Parser) -> None:
        self.parsers[op_type] = parser

    def register_operator(self, operator: type[AotOperator]) -> None:
        """It replaces earlier operators of its types, for the nodes that it matches."""
        if not is_ours(operator):
            operator = _without_inherited_claims(operator)
        for op_type in operator.TYPES:
            self.operators.setdefault(op_type, []).insert(0, operator)

    def knows(self, op_type: str, is_custom: bool) -> bool:
        """A custom operator does not become a built-in or a lowered form by taking its name."""
        candidates = self.operators.get(op_type, [])
        if not is_custom:
            return bool(candidates)
        has_parser = op_type in self.parsers
        is_taken = any(map(is_ours, candidates))
        return (
            bool(candidates) and op_type not in OpType.__members__ and (has_parser or not is_taken)
        )

    def operator_for(self, node: Node) -> AotOperator:
        """The class that gives the node its meaning, or the target's subclass of that."""
        target = self._target_of(node)
        kernels = target.operators.get(node.type, [])
        candidates = self.operators.get(node.type) or kernels  # A target has forms of its own.
        if not candidates:
            raise Unsupported(
                "there is no kernel for this operator",
                "Replace the layer, or add the operator with a plug-in.",
            )
        for candidate in candidates:
            if candidate.matches(node):
                fitting = (k for k in kernels if issubclass(k, candidate) and k.matches(node))
                operator = next(fitting, candidate)(node)
                operator.target = target
                return operator
        found = ", ".join(tensor.dtype for tensor in node.present_inputs)
        known = "; ".join(sorted({candidate.signature() for candidate in candidates}))
        raise Unsupported(
            f"its inputs are {found or 'missing'}, but it is implemented for: {known}",
            RECONVERT,
        )


def is_ours(operator: type) -> bool:
    return operator.__module__.startswith(f"{__package__}.")


def _without_inherited_claims(plug_in: type[AotOperator]) -> type[AotOperator]:
    """A built-in's claims are about its own kernel, which a subclass may have replaced."""
    defaults = {}
    for name in _KERNEL_CLAIMS:
        owners = [base for base in plug_in.__mro__ if name in vars(base)]
        if len(owners) > 1 and is_ours(owners[0]):
            defaults[name] = vars(owners[-1])[name]
    if not defaults:
        return plug_in
    return type(plug_in.__name__, (plug_in,), {"__module__": plug_in.__module__, **defaults})
