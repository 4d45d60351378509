"""What went into a pack, and where each value came from."""

from collections.abc import Sequence
from dataclasses import asdict

from packager.cli.terminal import out
from packager.engine.contract import Pack, Setting


def print_settings(settings: Sequence[Setting]) -> None:
    width = max((len(setting.key) for setting in settings), default=0)
    for setting in settings:
        out.print(f"  {setting.key:<{width}}  {setting.value}", end="")
        out.print(f"  ({setting.origin})", style="dim")


def settings_json(settings: Sequence[Setting]) -> dict[str, object]:
    return {s.key: {"value": s.value, "origin": s.origin} for s in settings}


def print_summary(pack: Pack) -> None:
    print_settings(pack.settings)
    for assumption in pack.assumptions:
        out.print(f"  ASSUMED: {assumption}", style="yellow")


def summary_json(pack: Pack) -> dict[str, object]:
    return {
        "name": pack.name,
        "entry_prefix": pack.entry_prefix,
        "row": asdict(pack.row),
        "settings": settings_json(pack.settings),
        "assumptions": pack.assumptions,
        "weights_section_bytes": pack.weights_bytes,
        "files": sorted(pack.files),
    }
