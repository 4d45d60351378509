"""add-model, list, check and remove, for a MicroPython board that is no BENTO kit."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from packager.base.errors import InputError, PackError
from packager.base.interaction import SILENT, Interaction
from packager.boards.any_board.check import Checked, check_module, list_modules
from packager.boards.any_board.identity import best_build, require_native_code
from packager.boards.any_board.install import (
    Placement,
    install,
    place,
    require_free_names,
    uninstall,
)
from packager.boards.any_board.session import Session, open_session
from packager.boards.deploy import Report
from packager.boards.target import find_sdk, may_be_another_board
from packager.card.draft import Draft
from packager.commands.add_model import Choices
from packager.engine.contract import PackOptions
from packager.outputs.micropython.blueprint import settle_blueprint
from packager.outputs.micropython.native_module import make_native_module


@dataclass(frozen=True)
class ModuleOutcome:
    board: str
    placement: Placement
    checked: Checked | None  # None after a dry run.


@contextmanager
def board_that_is_no_kit(
    choices: Choices, interaction: Interaction = SILENT, *, works_offline: bool = False
) -> Iterator[Session | None]:
    """None for a kit and for the virtual board, with the port closed again.

    A command that `works_offline` can do its job in an SDK's tree with no board to ask.
    """
    is_for_tree = works_offline and (choices.sdk or not (choices.build and choices.flash))
    port = choices.port
    if is_for_tree or choices.all_kits or not port or not may_be_another_board(port):
        yield None
        return
    may_flash = works_offline and find_sdk(None)
    with ExitStack() as connection:
        try:
            session = connection.enter_context(open_session(port, interaction))
            if session and may_flash and session.identity.arch_name == "none":
                session = None  # It may be a kit whose firmware has no edge_ai yet.
        except PackError:
            if not may_flash:
                raise
            session = None  # A kit whose firmware is broken can still be flashed.
        if not session:
            connection.close()
        yield session


def add_module(
    session: Session, draft: Draft, options: PackOptions, choices: Choices, data: Path | None
) -> ModuleOutcome:
    """The board is asked for its core, so `options.cpu` plays no part."""
    kit_only = {"--route": choices.route, "--slot": choices.slot, "--npu": options.npu}
    if flag := next((flag for flag, given in (kit_only | {"--data": data}).items() if given), None):
        raise InputError(
            f"{flag} is for a BENTO kit, and {session.name} is not one.",
            "Leave it out. `bento-pack verify` replays a recording through the model.",
        )
    require_native_code(session.identity)
    options = replace(options, yes=choices.yes, save_card=not choices.dry_run)
    blueprint = settle_blueprint(draft, options)
    session.restart()
    require_free_names(session, blueprint.name, blueprint.title)
    arch, cpu = best_build(session.identity, session.repl)
    with session.interaction.step(f"Compiling {draft.model.name} for {arch}"):
        module = make_native_module(blueprint, arch, cpu)
    placement = place(session, module, choices.romfs, choices.yes)
    if choices.dry_run:
        return ModuleOutcome(session.name, placement, None)
    install(session, placement)
    checked = check_module(session, blueprint.name)
    checked.report.version_confirmed = True
    return ModuleOutcome(session.name, placement, checked)


def survey(session: Session) -> Report:
    session.prepare()
    if not (models := list_modules(session)):
        require_native_code(session.identity)  # That says more than an empty list would.
    return Report(session.name, models=[*models.values()])


def check(session: Session, name: str) -> Checked:
    require_native_code(session.identity)
    session.restart()
    return check_module(session, name)


def remove_module(session: Session, name: str, dry_run: bool) -> list[str]:
    session.restart()
    return uninstall(session, name, dry_run)
