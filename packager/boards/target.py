"""Where a model goes: an SDK tree and its kits, or the virtual board and its own tree."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from packager.base.errors import InputError
from packager.base.interaction import SILENT, Interaction
from packager.boards import sdk_make
from packager.boards.board import VIRTUAL, Board, Firmware
from packager.boards.kit import choose_kits, confirm_flashing, find_kits
from packager.boards.virtual.board import FOLDER, VirtualBoard
from packager.recordings.recording import Recording
from packager.sdk import transaction
from packager.sdk.tree import Tree, find_tree


@dataclass(frozen=True)
class Target:
    tree: Path
    board: VirtualBoard | None = None  # None: the tree is the SDK's, and the boards are kits.

    @property
    def virtual(self) -> bool:
        return self.board is not None

    @contextmanager
    def locked(self, interaction: Interaction = SILENT) -> Iterator[None]:
        """One command at a time. The tree exists from here on."""
        with ExitStack() as locks:
            if self.board:
                locks.enter_context(self.board.claimed(interaction))
                self.board.prepare_tree()
            locks.enter_context(transaction.locked(Tree(self.tree), interaction))
            yield

    def boards(
        self,
        port: str | None = None,
        every: bool = False,
        yes: bool = False,
        interaction: Interaction = SILENT,
        recording: Recording | None = None,
    ) -> Sequence[Board]:
        """The boards to flash, with the user's consent. A virtual one senses `recording`."""
        if not self.board:
            if not Tree(self.tree).builds_micropython:
                raise InputError(
                    f"{self.tree} builds the mtb-only variant, and flashing that would take "
                    "MicroPython off the kit.",
                    "Give --sdk the tree bento-firmware-template-mtb-mpy, and leave BENTO_VARIANT "
                    "at mtb-mpy. `add-model --no-flash` only builds.",
                )
            kits = choose_kits(port, every, interaction)
            confirm_flashing(kits, yes, interaction)
            return kits
        if every:
            raise InputError("--all flashes kits, which needs the SDK.", "Name it with --sdk.")
        if recording and self.board.sim.port():
            interaction.note("`bento-pack sim` is running, and the board senses what that plays.")
        self.board.recording = recording
        return [self.board]

    def build(self, interaction: Interaction = SILENT) -> Firmware:
        return (self.board.build if self.board else sdk_make.build)(self.tree, interaction)


def find_sdk(named: Path | None) -> Path | None:
    """The root of the tree that --sdk names, or that the working folder is in."""
    tree = find_tree(named)
    return tree.root if tree else None


def find_target(
    sdk: Path | None, port: str | None = None, *, allow_user_code: bool = False
) -> Target:
    """`sdk` is the root of the SDK's tree, if there is one. Nothing is created yet."""
    board = VirtualBoard(allow_user_code=allow_user_code)
    if _is_virtual(board, sdk, port):
        return Target(board.tree, board)
    if sdk and sdk.parent.name == FOLDER:  # It may hold guesses, and has no real engine.
        raise InputError(
            f"{sdk} is a virtual board's tree, which cannot go on a kit.",
            f"Name the SDK's with --sdk, or run the command in {sdk.parents[1]} without it.",
        )
    if sdk:
        return Target(sdk)
    raise InputError(
        f"{f'--port names {port}' if port else 'A kit is plugged in'}, but no SDK was found.",
        "Name the firmware's tree with --sdk, or use the virtual board with `--port virtual`. "
        "`bento-pack stage` loads an IMU model on a kit with no SDK.",
    )


def find_boards(
    sdk: Path | None,
    port: str | None = None,
    every: bool = False,
    interaction: Interaction = SILENT,
) -> Sequence[Board]:
    """The boards to talk to, for a command that flashes nothing and so needs no SDK."""
    board = VirtualBoard()
    if not every and _is_virtual(board, sdk, port):
        return [board]
    return choose_kits(port, every, interaction)


def may_be_another_board(port: str) -> bool:
    """False if USB or this folder shows it to be a kit, or the virtual board."""
    if _is_virtual(VirtualBoard(), None, port):
        return False
    return not choose_kits(port, False, SILENT)[0].serial


def _is_virtual(board: VirtualBoard, sdk: Path | None, port: str | None) -> bool:
    if port:
        return port in (VIRTUAL, board.sim.port())
    if sdk:
        return sdk.resolve() == board.tree.resolve()
    return not find_kits()
