"""One line of the doctor's report."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    OK = "ok"
    ABSENT = "absent"  # The main job runs without it.
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    state: State
    subject: str
    found: str
    advice: str = ""


def problems(findings: Iterable[Finding]) -> list[str]:
    return [*dict.fromkeys(f.subject for f in findings if f.state is State.PROBLEM)]
