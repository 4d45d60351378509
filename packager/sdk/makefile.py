"""Reads and edits the few lines of proj_cm55/Makefile that decide which models are built."""

import re

from packager.base.errors import InputError
from packager.sdk.tree import MAKEFILE

_VALUE = r"((?:\\\r?\n|[^#\r\n])*)"  # Up to a comment or the line's end, with continuations.
_WORD = re.compile(r"[^\s\\]+")


def ai_models(text: str) -> list[str]:
    """The models of the `combo` image, which a plain `make build` makes."""
    lists = [_combo_list(text), *_assignments(text, "AI_MODELS", r"\+=")]
    return [word for found in lists for word in _WORD.findall(found[1])]


def ignored_paths(text: str) -> list[str]:
    """What `CY_IGNORE` drops from every build, relative to proj_cm55."""
    return [
        word.removeprefix("./")
        for found in _assignments(text, "CY_IGNORE", r"\+=")
        if not _is_conditional(text, found.start())
        for word in _WORD.findall(found[1])
        if "$" not in found[1]
    ]


def with_model(text: str, model: str) -> str:
    presets = [found[1].strip() for found in _assignments(text, "EDGE_AI_MODEL", r"[?:]?=")]
    if presets and presets[-1] != "combo":
        raise InputError(
            f"{MAKEFILE} sets EDGE_AI_MODEL to {presets[-1]!r}, which builds that model alone",
            "Set it back to combo.",
        )
    found = _combo_list(text)
    end = found.start(1) + len(found[1].rstrip(" \t\\\r\n"))
    return f"{text[:end]} {model}{text[end:]}"


def without_model(text: str, model: str) -> str:
    found = _combo_list(text)
    words = re.sub(rf"[ \t]?(?<![^\s\\]){re.escape(model)}(?![^\s\\])", "", found[1], count=1)
    return text[: found.start(1)] + words + text[found.end(1) :]


def end_of_settings(text: str) -> int:
    """ModusToolbox reads its variables while it includes start.mk, so later ones do nothing."""
    found = re.search(r"^[ \t]*-?include\b.*\bstart\.mk\b", text, re.MULTILINE)
    if not found:
        raise InputError(f"{MAKEFILE} does not include start.mk", "Restore the SDK's Makefile.")
    return found.start()


def _assignments(text: str, variable: str, operator: str) -> list[re.Match[str]]:
    start = r"(?:^|\A\xef\xbb\xbf)[ \t]*"  # A byte order mark, read as Latin-1.
    return [*re.finditer(rf"{start}{variable}[ \t]*{operator}{_VALUE}", text, re.MULTILINE)]


def _combo_list(text: str) -> re.Match[str]:
    for found in _assignments(text, "AI_MODELS", r"[?:]?="):
        if "$" not in found[1]:
            return found
    raise InputError(
        f"{MAKEFILE} has no line like `AI_MODELS := motion audio radar`",
        "Restore that line from the SDK's Makefile.",
    )


def _is_conditional(text: str, position: int) -> bool:
    words = re.findall(r"^[ \t]*(ifn?eq|ifn?def|endif)\b", text[:position], re.MULTILINE)
    return len(words) > 2 * words.count("endif")
