"""Prints what a MicroPython module holds, and what became of it on a board."""

from pathlib import Path
from typing import Any

from helia_aot.air.graph import Tensor
from packager.boards.any_board.check import Checked
from packager.cli.board_report import show_reports
from packager.cli.pack_summary import print_settings, settings_json
from packager.cli.terminal import out, print_json
from packager.commands.any_board import ModuleOutcome
from packager.outputs.micropython.blueprint import Blueprint
from packager.outputs.micropython.native_module import NativeModule
from packager.outputs.micropython.sources import Sources


def show_file(module: NativeModule, path: Path, as_json: bool) -> None:
    if as_json:
        print_json(_module_json(module) | {"file": str(path)})
        return
    _show_blueprint(module.blueprint)
    out.print(
        f"Wrote {path} for {module.arch}, with {module.cpu.core.target_name} kernels: "
        f"{len(module.data):,} bytes.\nIt takes about {sum(module.heap_blocks()):,} bytes of heap, "
        f"of which {module.weights_bytes:,} are weights."
    )


def show_c_module(sources: Sources, folder: Path, as_json: bool) -> None:
    blueprint = sources.blueprint
    weights_bytes = sum(module.weights_bytes for module in sources.modules)
    arena_bytes = sum(module.ram_bytes for module in sources.modules)
    if as_json:
        sizes = {"weights_bytes": weights_bytes, "arena_bytes": arena_bytes}
        print_json(_blueprint_json(blueprint) | sizes | {"folder": str(folder)})
        return
    _show_blueprint(blueprint)
    out.print(
        f"Wrote {folder / blueprint.name}, with {sources.cpu.core.target_name} kernels: "
        f"{weights_bytes:,} bytes of weights, {arena_bytes:,} of working memory.\n"
        f"Build a Make port with USER_C_MODULES={folder.resolve()}, or a CMake port (rp2, esp32) "
        f"with USER_C_MODULES={folder.resolve() / 'micropython.cmake'}."
    )


def show_added(outcome: ModuleOutcome, as_json: bool) -> None:
    placement, module = outcome.placement, outcome.placement.module
    report = _module_json(module) | {
        "route": "mpy",
        "path": placement.path,
        "heap_bytes": placement.heap_needed,
        "heap_free_bytes": placement.heap_free,
        "dry_run": not outcome.checked,
    }
    if not as_json:
        _show_blueprint(module.blueprint)
        verb = "would go to" if not outcome.checked else "is in"
        out.print(
            f"{module.blueprint.name} {verb} {placement.path} on {outcome.board}: {module.arch}, "
            f"with {module.cpu.core.target_name} kernels.\n  {len(module.data):,} bytes of flash, "
            f"and about {placement.heap_needed:,} of the {placement.heap_free:,} free on the heap"
        )
    if outcome.checked:
        show_checked(outcome.checked, as_json, report)
    elif as_json:
        print_json(report | {"models": None, "result": None})
    else:
        out.print("Dry run: no file was changed.")


def show_checked(checked: Checked, as_json: bool, extra: dict[str, Any] | None = None) -> None:
    show_reports([checked.report], as_json, (extra or {}) | {"inference_ms": checked.inference_ms})
    if not as_json:
        verdict_ms = checked.report.results[0]["latency_ms"]
        stream = f", and a verdict of the stream {verdict_ms:,.2f} ms" if checked.streams else ""
        out.print(f"On the board, an inference takes {checked.inference_ms:,.2f} ms{stream}.")


def show_removed(board: str, paths: list[str], dry_run: bool, as_json: bool) -> None:
    if as_json:
        print_json({"board": board, "removed": paths, "dry_run": dry_run})
    else:
        verb = "Dry run: would remove" if dry_run else "Removed"
        out.print(f"{verb} {' and '.join(paths)} from {board}.")


def _show_blueprint(blueprint: Blueprint) -> None:
    print_settings([*blueprint.settings])
    for side, tensors in _ports(blueprint).items():
        for index, tensor in enumerate(tensors):
            steps = f", scale {tensor.scale:.9g}, zero point {tensor.zero_point}"
            out.print(f"  {side}[{index}] is {tensor.describe()}{steps if tensor.quant else ''}")


def _ports(blueprint: Blueprint) -> dict[str, list[Tensor]]:
    return {"inputs": blueprint.model.main.inputs, "outputs": blueprint.model.main.outputs}


def _blueprint_json(blueprint: Blueprint) -> dict[str, Any]:
    ports = {
        side: [
            {"dtype": t.dtype, "shape": t.shape, "scale": t.scale, "zero_point": t.zero_point}
            for t in tensors
        ]
        for side, tensors in _ports(blueprint).items()
    }
    return ports | {
        "name": blueprint.name,
        "title": blueprint.title,
        "labels": blueprint.labels,
        "streams": bool(blueprint.recipe),
        "settings": settings_json(blueprint.settings),
    }


def _module_json(module: NativeModule) -> dict[str, Any]:
    return _blueprint_json(module.blueprint) | {
        "arch": module.arch,
        "cpu": module.cpu,
        "file_bytes": len(module.data),
        "code_bytes": module.code_bytes,
        "weights_bytes": module.weights_bytes,
        "arena_bytes": module.arena_bytes,
        "heap_bytes": sum(module.heap_blocks()),
    }
