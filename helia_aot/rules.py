"""The user's rules: which kernels a node runs, and where its code and tensors go.

The most specific rule that picks something wins, and of equally specific ones, the later.
"""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from helia_aot.air.graph import Model, Node
from helia_aot.errors import CompileError, Obstacle


class Kernel(StrEnum):
    AUTO = "auto"  # The target's assembly, where it has any.
    PORTABLE = "portable"


class TensorKind(StrEnum):
    CONSTANT = "constant"  # Weights and tables.
    ACTIVATION = "activation"  # With the kernels' scratch.
    STATE = "state"


@dataclass(frozen=True)
class Bank:
    name: str  # A C identifier.
    section: str | None = None  # By default, that of the module's other data.
    budget: int | None = None  # In bytes.


@dataclass(frozen=True, kw_only=True)
class Selector:
    """An empty field picks everything."""

    types: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()

    @property
    def specificity(self) -> tuple[bool, ...]:
        return bool(self.ids), bool(self.types)


@dataclass(frozen=True, kw_only=True)
class OperatorRule(Selector):
    kernel: Kernel | None = None
    section: str | None = None


@dataclass(frozen=True, kw_only=True)
class TensorRule(Selector):
    """An activation or a state belongs to the nodes that write it, a constant to its reader."""

    bank: Bank
    kinds: tuple[TensorKind, ...] = ()

    @property
    def specificity(self) -> tuple[bool, ...]:
        return *super().specificity, bool(self.kinds)


@dataclass(frozen=True)
class Rules:
    operators: tuple[OperatorRule, ...] = ()
    tensors: tuple[TensorRule, ...] = ()

    @property
    def banks(self) -> list[Bank]:
        return [*dict.fromkeys(rule.bank for rule in self.tensors)]


@dataclass(frozen=True)
class CodeChoice:
    portable: bool = False
    section: str | None = None


_Rule = TypeVar("_Rule", bound=Selector)


class Selection:
    """Rules, applied to a model before fusion and lowering. What those make keeps its node's id."""

    def __init__(self, rules: Rules, model: Model, known_types: Collection[str]) -> None:
        self._rules = rules
        self._types: defaultdict[str, set[str]] = defaultdict(set)
        for node in model.nodes:
            self._types[node.id].add(node.type)
        selectors = (*rules.operators, *rules.tensors)
        if obstacles := [o for rule in selectors for o in self._mistakes(rule, known_types)]:
            raise CompileError(*obstacles)

    def code(self, node: Node) -> CodeChoice:
        picking = [rule for rule in self._rules.operators if self._picks(rule, node)]
        kernel = _winner(rule for rule in picking if rule.kernel)
        placed = _winner(rule for rule in picking if rule.section)
        portable = kernel is not None and kernel.kernel is Kernel.PORTABLE
        return CodeChoice(portable, placed.section if placed else None)

    def bank(self, kind: TensorKind, owners: Collection[Node]) -> Bank | None:
        winner = _winner(
            rule
            for rule in self._rules.tensors
            if kind in (rule.kinds or TensorKind)
            and (not (rule.types or rule.ids) or any(self._picks(rule, node) for node in owners))
        )
        return winner.bank if winner else None

    def treats_alike(self, first: Node, second: Node) -> bool:
        banks = ((self.bank(kind, [first]), self.bank(kind, [second])) for kind in TensorKind)
        return self.code(first) == self.code(second) and all(a == b for a, b in banks)

    def _picks(self, rule: Selector, node: Node) -> bool:
        types = {node.type, *self._types.get(node.id, ())}
        is_of_type = not rule.types or not types.isdisjoint(rule.types)
        return is_of_type and (not rule.ids or node.id in rule.ids)

    def _mistakes(self, rule: Selector, known_types: Collection[str]) -> Iterator[Obstacle]:
        """A type that this model lacks is no mistake, since one file may serve many models."""
        advice = "`inspect` lists the layers."
        for name in rule.types:
            if name not in known_types:
                near = difflib.get_close_matches(name.upper(), known_types, n=1)
                hint = f"Did you mean {near[0]}?" if near else advice
                yield Obstacle("the rules", f"{name!r} is no type of operator", hint)
        for node_id in rule.ids:
            if node_id not in self._types:
                yield Obstacle("the rules", f"no layer has the id {node_id!r}", advice)
            elif rule.types and self._types[node_id].isdisjoint(rule.types):
                found, wanted = min(self._types[node_id]), " or ".join(rule.types)
                yield Obstacle("the rules", f"node {node_id} is {found}, not {wanted}", advice)


def _winner(rules: Iterable[_Rule]) -> _Rule | None:
    return max(reversed([*rules]), key=lambda rule: rule.specificity, default=None)
