"""The file that `--config` names, as docs/compiler-rules.md describes it."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from helia_aot.air.enums import OpType
from helia_aot.c_text import is_c_identifier
from helia_aot.rules import Bank, Kernel, OperatorRule, Rules, TensorKind, TensorRule
from packager.base.errors import InputError
from packager.base.text import read_text
from packager.base.yaml_files import parse_yaml, validate
from packager.card.section import AnyCase, Section, if_text

_UNITS = {"": 1, "b": 1, "k": 1024, "kb": 1024, "kib": 1024, "m": 2**20, "mb": 2**20, "mib": 2**20}


def _operator_type(name: str) -> str:
    """A custom operator's name keeps its letter case."""
    return name.upper() if name.upper() in [*OpType] else name


def _section_name(name: str) -> str:
    if not re.fullmatch(r"[.A-Za-z_][.A-Za-z0-9_]*", name):
        raise ValueError("a section's name has ASCII letters, digits, dots and underscores")
    return name


def _bytes(value: object) -> int:
    found = re.fullmatch(r"(0x[0-9a-f]+|\d{1,3}(?:[,_]\d{3})+|\d+) *([a-z]*)", str(value).lower())
    if not found or found[2] not in _UNITS:
        raise ValueError("a budget is a whole number of bytes, such as 4096, 0x1000 or 4 KiB")
    return int(found[1].replace(",", ""), 16 if "x" in found[1] else 10) * _UNITS[found[2]]


_Listed = if_text(re.compile(r"\s*,\s*").split)
_OneOrMore = Annotated[tuple[str, ...], _Listed, Field(min_length=1)]
_SectionName = Annotated[str, AfterValidator(_section_name)]


class _Selector(Section):
    type: _OneOrMore = ()
    id: _OneOrMore = ()

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(map(_operator_type, self.type))


class _Operators(_Selector):
    kernel: Annotated[Kernel, AnyCase] | None = None
    section: _SectionName | None = None

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        if not (self.kernel or self.section):
            raise ValueError("it sets neither `kernel` nor `section`")
        return self


class _Tensors(_Selector):
    kind: Annotated[tuple[Annotated[TensorKind, AnyCase], ...], _Listed] = ()
    bank: str


class _Bank(Section):
    section: _SectionName | None = None
    budget: Annotated[int, BeforeValidator(_bytes)] | None = None


class _Memory(Section):
    allows_blanks = True

    banks: dict[str, _Bank] = Field(default_factory=dict)
    tensors: tuple[_Tensors, ...] = ()


class _File(Section):
    allows_blanks = True

    operators: tuple[_Operators, ...] = ()
    memory: _Memory = _Memory()


def read_rules(path: Path) -> Rules:
    values = parse_yaml(read_text(path), path, "a file of compiler rules")
    file = validate(_File, values, str(path), "the rules", "docs/compiler-rules.md")
    banks = _banks(file.memory, path)
    return Rules(
        tuple(
            OperatorRule(types=rule.types, ids=rule.id, kernel=rule.kernel, section=rule.section)
            for rule in file.operators
        ),
        tuple(
            TensorRule(
                types=rule.types, ids=rule.id, kinds=rule.kind, bank=banks[rule.bank.lower()]
            )
            for rule in file.memory.tensors
        ),
    )


def _banks(memory: _Memory, path: Path) -> dict[str, Bank]:
    """By their names in lower case."""
    used = {rule.bank.lower() for rule in memory.tensors}
    banks: dict[str, Bank] = {}
    for name, bank in memory.banks.items():
        if not is_c_identifier(name) or name.lower() in banks:
            raise InputError(
                f"{path}: {name!r} cannot name a bank",
                "Give each bank its own name, of ASCII letters, digits and underscores.",
            )
        banks[name.lower()] = Bank(name.lower(), bank.section, bank.budget)
    if missing := used - banks.keys():
        raise InputError(
            f"{path}: there is no bank {min(missing)!r}", "Declare it under memory.banks."
        )
    if unused := banks.keys() - used:  # Its budget would hold nothing back.
        raise InputError(
            f"{path}: no rule sends anything to the bank {min(unused)!r}",
            "Add a rule under memory.tensors, or take the bank out.",
        )
    return banks
