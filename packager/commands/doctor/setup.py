"""Examines the tools and libraries on this computer, the SDK's tree and the ports."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from packager.base.errors import PackError
from packager.base.libraries import check_litert
from packager.boards.board import VIRTUAL
from packager.boards.kit import Kit, find_kits
from packager.boards.sdk_make import MODUSTOOLBOX_HINT, SDK_RELEASE, find_make, find_modustoolbox
from packager.boards.serial_repl import why_port_will_not_open
from packager.boards.virtual.micropython import find_micropython
from packager.commands.doctor.findings import Finding, State
from packager.native.qemu import require_qemu
from packager.native.toolchain import CORTEX_M55, HOST, find_binutil, find_compiler
from packager.outputs.npu.vela import check_vela
from packager.sdk.records import read_records
from packager.sdk.routes.choose import builds_engine, can_register
from packager.sdk.tree import Tree

_WITHOUT_QEMU = "the virtual board will run portable C on this computer, and no Helium code"
_MICROPYTHON_PORT = "micropython-psoc-edge-psoc-edge-main"


def examine_setup(sdk: Path | None, port: str | None = None) -> list[Finding]:
    """Changes nothing, and interrupts no board. What only a kit needs is a problem with an SDK."""
    return [
        _tool("Cortex-M compiler", lambda: find_compiler(CORTEX_M55).command[0]),
        _tool("Host compiler", lambda: find_compiler(HOST).command[0]),
        _tool("Arm binutils", lambda: find_binutil("objcopy"), "only Ready Models need them"),
        _tool("QEMU", lambda: require_qemu(CORTEX_M55), _WITHOUT_QEMU),
        _micropython(),
        _tool("LiteRT", lambda: check_litert("It"), "verify, stage, quantize and mark need it"),
        _tool("Vela", check_vela, "only --npu needs it"),
        *_build_tools(State.PROBLEM if sdk else State.ABSENT),
        *_tree(sdk),
        *_ports(port),
    ]


def _tool(subject: str, find: Callable[[], str | None], without: str = "") -> Finding:
    """`without` says what is lost if it is missing. With none, the main job needs it."""
    try:
        return Finding(State.OK, subject, find() or "installed")
    except PackError as error:
        state = State.ABSENT if without else State.PROBLEM
        return Finding(state, subject, without or error.problem, error.advice)


def _micropython() -> Finding:
    if micropython := find_micropython():
        return Finding(State.OK, "MicroPython", str(micropython))
    if sys.platform == "win32":
        return Finding(State.ABSENT, "MicroPython", "the virtual board uses CPython on Windows")
    later = "the virtual board fetches it when it first runs, and uses CPython until it can"
    return Finding(State.ABSENT, "MicroPython", later)


def _build_tools(if_missing: State) -> Iterator[Finding]:
    tools = find_modustoolbox()
    if not tools:
        yield Finding(if_missing, "ModusToolbox", "a kit's firmware needs it", MODUSTOOLBOX_HINT)
    elif tools.name.startswith("tools_") and tools.name != SDK_RELEASE:
        found = f"{tools} is not {SDK_RELEASE}, which the SDK needs"
        yield Finding(if_missing, "ModusToolbox", found, MODUSTOOLBOX_HINT)
    else:
        yield Finding(State.OK, "ModusToolbox", str(tools))
    if make := find_make():
        yield Finding(State.OK, "make", make)
    else:
        yield Finding(if_missing, "make", "a kit's firmware needs it", "Install GNU make.")


def _tree(sdk: Path | None) -> Iterator[Finding]:
    if not sdk:
        yield Finding(State.ABSENT, "SDK", "none in this folder", "Name its tree with --sdk.")
        return
    tree = Tree(sdk)
    try:
        names = ", ".join(record.name for record in read_records(tree))
        yield Finding(State.OK, "SDK", f"{sdk}, with {names or 'no model of ours'} installed")
    except PackError as error:
        yield Finding(State.PROBLEM, "SDK", error.problem, error.advice)
    if " " in str(sdk) or (sys.platform == "win32" and not str(sdk).isascii()):
        advice = "Move the workspace to a short path of ASCII letters, with no spaces."
        yield Finding(State.PROBLEM, "SDK path", "ModusToolbox cannot build there", advice)
    if not (builds_engine(tree) or can_register(tree)):
        advice = "Update the SDK. Until then only `--route slot` works."
        yield Finding(State.ABSENT, "SDK engine", "it has no ai_engine_register", advice)
    if not tree.builds_micropython:
        advice = "Use the mtb-mpy template: the check needs MicroPython."
        yield Finding(State.PROBLEM, "SDK variant", "mtb-only has no REPL", advice)
    in_release_repository = (sdk.parent / "bento-release.sh").exists()
    workspace = Path(os.environ.get("BENTO_WORKSPACE") or sdk.parents[in_release_repository])
    for folder, advice in (
        ("mtb_shared", "Run `make getlibs` in each project."),
        (_MICROPYTHON_PORT, "Unpack the SDK release's MicroPython port beside the tree."),
    ):
        if not (workspace / folder).is_dir():
            yield Finding(State.PROBLEM, "SDK workspace", f"{workspace} has no {folder}", advice)


def _ports(port: str | None) -> Iterator[Finding]:
    kits = find_kits()
    if port and port != VIRTUAL and not any(port in (kit.port, kit.serial) for kit in kits):
        kits.append(Kit(port))
    if not kits:
        yield Finding(State.ABSENT, "Kit", "no serial port has KitProg3's USB id, 04b4:f155")
    for kit in kits:
        if error := why_port_will_not_open(kit.port):
            yield Finding(State.PROBLEM, "Kit", error.problem, error.advice)
        else:
            yield Finding(State.OK, "Kit", f"{kit.port}, probe {kit.serial or 'unknown'}")
