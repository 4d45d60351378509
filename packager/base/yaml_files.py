"""Reads the YAML that users write: model cards and compiler rules."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from packager.base.errors import InputError

MAX_NESTING = 8

_Schema = TypeVar("_Schema", bound=BaseModel)


def validate(
    schema: type[_Schema], values: Mapping[str, object], where: str, subject: str, page: str
) -> _Schema:
    try:
        return schema.model_validate(dict(values))
    except ValidationError as error:
        problems = "".join(f"\n  - {_explain(p, schema, subject)}" for p in error.errors()[:20])
        raise InputError(
            f"{where} cannot be used:{problems}", f"The keys are listed in {page}."
        ) from error


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text: YAML's own rules would turn the label `no` into False."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, path: Path, kind: str) -> dict[str, object]:
    try:
        _check_nesting(text)
        values = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line} is not valid YAML: {error.problem}",
            "Write one `key: value` on a line, indent with spaces, start a title with #, "
            "and put quotes around text that holds : or #.",
        ) from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is not valid YAML: {error}", "Save it as UTF-8 text.") from error
    if not isinstance(values or {}, dict):
        raise InputError(f"{path} is not {kind}", "Write one `key: value` on a line.")
    return values or {}


def _check_nesting(text: str) -> None:
    """Aliases and deep nesting are how a few lines of YAML exhaust memory or the stack."""
    depth = 0
    for event in yaml.parse(text, _TextLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING or isinstance(event, yaml.AliasEvent):
            raise yaml.MarkedYAMLError(
                problem=f"it may have no *aliases, and at most {MAX_NESTING} levels"
            )


def _explain(problem: Mapping[str, Any], schema: type[BaseModel], subject: str) -> str:
    key = ".".join(str(part) for part in problem["loc"] if not str(part).startswith("<"))
    if problem["type"] == "extra_forbidden":
        near = difflib.get_close_matches(key, schema.model_fields, n=1)
        return f"{key!r} is not a key of {subject}" + (f"; did you mean {near[0]}?" if near else "")
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        return f"{key} is missing"
    return f"{key or subject} is {problem['input']!r:.60}: {message[0].lower()}{message[1:]}"
