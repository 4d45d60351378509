"""Why a model cannot be compiled."""

from dataclasses import dataclass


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
        self.obstacles = obstacles
        super().__init__(*obstacles)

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
