"""Why a model cannot be compiled."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

# For a layer whose types or scales no kernel takes. `load_model` fits it to the file.
RECONVERT = "Convert the model again, with a current converter."
_NODE = re.compile(r"node (\S+) \((.*)\)")
_NAMES_AND_SHAPES = re.compile(r"'[^']*'|\[[^]]*\]")
_MOST_IDS = 3  # That one line lists.


@dataclass(frozen=True)
class Obstacle:
    where: str  # "node 3 (CONV_2D)", "the file", ...
    problem: str  # With the value found.
    advice: str

    def __str__(self) -> str:
        return f"{self.where}: {self.problem}. {self.advice}"


class CompileError(Exception):
    """Carries every obstacle that was found, so that the user can fix them in one go."""

    def __init__(self, *obstacles: Obstacle) -> None:
        self.obstacles = tuple(_merged(obstacles))
        super().__init__(*self.obstacles)

    def __str__(self) -> str:
        return "the model cannot be compiled\n" + "\n".join(f"  - {o}" for o in self.obstacles)


class InputShapeError(CompileError):
    """The sizes that the caller gave for the model's inputs are missing or do not fit."""


class OpenAxisError(InputShapeError):
    """An input has open axes other than the batch, and the caller gave them no size."""

    def __init__(self, name: str, shape: str, axes: tuple[int, ...]) -> None:
        self.name, self.shape, self.axes = name, shape, axes
        flags = "--window STEPS or --input-shape" if len(axes) == 1 else "--input-shape"
        problem = f"its shape is {shape}, and the file does not say how long an open axis (?) is"
        advice = f"Give the size that the model was trained on, with {flags}."
        super().__init__(Obstacle(f"the input {name!r}", problem, advice))


class Unsupported(Exception):
    """Raised about one node by code that does not know which. The caller adds the place."""

    def __init__(self, problem: str, advice: str = "Export the model again.") -> None:
        super().__init__(problem)
        self.problem = problem
        self.advice = advice

    def at(self, where: str) -> Obstacle:
        return Obstacle(where, self.problem, self.advice)


def _merged(obstacles: Iterable[Obstacle]) -> Iterable[Obstacle]:
    """Nodes share a line if their problems differ only in names and shapes. It shows the first."""
    groups: defaultdict[object, list[Obstacle]] = defaultdict(list)
    for one in obstacles:
        kind = _NAMES_AND_SHAPES.sub("", one.problem), one.advice
        groups[kind if _NODE.fullmatch(one.where) else one].append(one)
    for first, *others in groups.values():
        nodes = [*filter(None, (_NODE.fullmatch(one.where) for one in (first, *others)))]
        ids, types = ([*dict.fromkeys(node[part] for node in nodes)] for part in (1, 2))
        more = f" and {len(ids) - _MOST_IDS} more" if len(ids) > _MOST_IDS else ""
        where = f"nodes {', '.join(ids[:_MOST_IDS])}{more} ({', '.join(types)})"
        yield replace(first, where=where) if len(ids) > 1 else first
