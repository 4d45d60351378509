"""Libraries that only some commands need: the extras, and those that some computers lack."""

from importlib.util import find_spec

from packager.base.errors import PackError


def check_installed(module: str, job: str, requirement: str, instead: str = "") -> None:
    """`job` starts a sentence, and `requirement` is what pip is given. Nothing is imported."""
    if not find_spec(module.partition(".")[0]):
        raise PackError(
            f"{job} needs the library {module.partition('.')[0]}, which is not installed.",
            f"Install it with: pip install {requirement}" + (f"\n{instead}" if instead else ""),
        )


def check_litert(job: str) -> None:
    instead = "It has no build for an Intel Mac or Windows on Arm: use another computer for this."
    check_installed("ai_edge_litert", job, "ai-edge-litert", instead)
