"""What the compiler knows about one family of cores."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from helia_aot.aot.operators import AotOperator, operators_in
from helia_aot.aot.operators.target_facts import TargetFacts
from helia_aot.targets.costs import Costs


class Declined(Exception):
    """The assembly leaves this case to the routine's C. A template raises it with `decline()`."""


@dataclass(frozen=True)
class Feature:
    """Instructions that a core may lack. `<prefix>_<name>` is 1 in a build that has them."""

    name: str
    condition: str  # For the preprocessor.
    instructions: str = ""  # A pattern that finds them in a routine.


@dataclass(frozen=True)
class Assembly:
    """How a target's `.S.j2` templates are written. Its `preamble.S.j2` starts the file."""

    features: tuple[Feature, ...]  # Each implies those before it.
    filters: Mapping[str, Callable] = field(default_factory=dict)  # For its templates.
    generate: Callable[[str, Any], str] | None = None  # A body, from a template's name and values.

    def feature_of(self, routine: str, declared: str | None) -> str:
        features = reversed(self.features)
        return next(
            f.name for f in features if f.name == declared or re.search(f.instructions, routine)
        )


@dataclass(frozen=True, eq=False)
class Target(TargetFacts):
    """A package beside this file, which supplies kernels in two ways.

    A subclass of an operator, in any of its modules, takes over that operator's packing, memory
    and calls. A template in its `kernels/` takes the place of the portable one of the same name.
    """

    name: str
    costs: Costs
    fallback: "Target | None" = None  # Its subclasses serve the nodes that this one's do not.
    assembly: Assembly | None = None

    @property
    def templates(self) -> Path:
        return Path(__file__).with_name(self.name) / "kernels"

    @property
    def lineage(self) -> list["Target"]:
        return [self, *(self.fallback.lineage if self.fallback else ())]

    @cached_property
    def operators(self) -> dict[str, list[type[AotOperator]]]:
        """The operators for each type of node, in the order in which they are asked."""
        found: dict[str, list[type[AotOperator]]] = {}
        for target in self.lineage:
            for operator in reversed(operators_in(f"{__package__}.{target.name}")):
                for op_type in operator.TYPES:
                    found.setdefault(op_type, []).append(operator)
        return found

    @cached_property
    def assembly_templates(self) -> set[str]:
        return {file.name.removesuffix(".S.j2") for file in self.templates.glob("*/*.S.j2")}
