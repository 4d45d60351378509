"""Failures that the user can act on. Anything else that escapes is a bug."""


class PackError(Exception):
    """The job failed. `problem` says what and the value found; `advice` says what to do."""

    exit_status = 1

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem}\n{advice}" if advice else problem)
        self.problem = problem
        self.advice = advice


class InputError(PackError):
    """The input is wrong or missing, and nothing was changed."""

    exit_status = 2
