"""Writes the tables of docs/operators.md from the operators themselves.

python -m scripts.update_operators
"""

from collections import defaultdict
from collections.abc import Iterable

import tflite

from helia_aot.air.enums import CustomOp, ListOp
from helia_aot.aot.operators import AotOperator, register_default_aot_operators
from helia_aot.registry import RegistryContext
from scripts.pages import ROOT, filled, table

PAGE = ROOT / "docs/operators.md"

_Operators = dict[str, list[type[AotOperator]]]


def current_page() -> str:
    registry = RegistryContext()
    register_default_aot_operators(registry)
    in_files = sorted({*registry.operators} & {*vars(tflite.BuiltinOperator), *CustomOp, *ListOp})
    operators = {str(name): registry.operators[name] for name in in_files}
    return filled(PAGE, operators=_operator_table(operators), rules=_rule_table(operators))


def _operator_table(operators: _Operators) -> str:
    rows = [
        (
            f"`{name}`",
            _input_types(classes),
            ", ".join(map(str, sorted({i for c in classes for i in c.CONSTANT_INPUTS}))),
        )
        for name, classes in operators.items()
    ]
    return table(("Operator", "Input types", "Constant inputs"), rows)


def _input_types(classes: Iterable[type[AotOperator]]) -> str:
    signatures = sorted({operator.signature() for operator in classes})
    simple = {dtype for text in signatures if " " not in text for dtype in text.split("/")}
    parts = [", ".join(sorted(simple)), *(text for text in signatures if " " in text)]
    return "; ".join(filter(None, parts))


def _rule_table(operators: _Operators) -> str:
    """Each rule once, with its operators, and their types where it does not hold for all."""
    subjects: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, classes in operators.items():
        holders = defaultdict(set)
        for operator in classes:
            for rule in operator.rules():
                holders[rule.statement].add(operator)
        for statement, some in holders.items():
            only = f"For {_input_types(some)}: " if len(some) < len(classes) else ""
            subjects[statement][only].append(f"`{name}`")
    rows = [
        (statement, "<br>".join(only + ", ".join(groups[only]) for only in sorted(groups)))
        for statement, groups in subjects.items()
    ]
    return table(("Rule", "Operators"), sorted(rows, key=lambda row: row[::-1]))


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
