"""The main job, from a model's file to a verdict from the board, and its reverse."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from packager.base.errors import InputError, PackError
from packager.base.interaction import SILENT, Interaction
from packager.boards.board import Firmware
from packager.boards.deploy import Report, flash_and_check
from packager.boards.installed import expected_row
from packager.boards.target import Target, find_sdk, find_target
from packager.boards.virtual.tree import scratch_tree
from packager.card.draft import Draft
from packager.card.names import c_name
from packager.engine.contract import Pack, PackOptions
from packager.native.toolchain import CORTEX_M55
from packager.outputs.pack import pack_and_recording
from packager.recordings.recording import Recording
from packager.sdk.audit import Audit, audit
from packager.sdk.install import carry_out, plan_install, plan_removal
from packager.sdk.plan import Plan
from packager.sdk.records import read_records
from packager.sdk.transaction import commit, reverse
from packager.sdk.tree import Tree


@dataclass(frozen=True)
class Choices:
    """Where a model goes, and how far. The defaults do everything, on the board that is found."""

    sdk: Path | None = None
    route: str | None = None
    slot: str | None = None
    port: str | None = None
    all_kits: bool = False
    build: bool = True
    flash: bool = True
    dry_run: bool = False
    yes: bool = False
    allow_user_code: bool = False
    romfs: bool | None = None  # For a board that is no kit. With None, the user is asked.

    def target(self) -> Target:
        return find_target(find_sdk(self.sdk), self.port, allow_user_code=self.allow_user_code)


@dataclass(frozen=True)
class Job:
    """A model that is packed for its target. Nothing has been changed yet."""

    target: Target
    choices: Choices
    pack: Pack
    given_name: str
    recording: Recording | None

    def plan(self, tree: Tree) -> Plan:
        return plan_install(tree, self.pack, self.choices.route, self.choices.slot, self.given_name)


@dataclass(frozen=True)
class Outcome:
    tree: Path
    plan: Plan
    firmware: Firmware | None = None
    audit: Audit | None = None  # None too when the firmware was built for the host.
    reports: tuple[Report, ...] = ()


def prepare(draft: Draft, options: PackOptions, choices: Choices, data: Path | None = None) -> Job:
    """`data` is a recording, which must agree with the declared units."""
    model, interaction = draft.model, draft.interaction
    if choices.romfs:
        raise InputError("--romfs is for a board that is no kit.", "Name that board with --port.")
    target = choices.target()
    options = replace(
        options,
        link_once=True,
        lacks_npu=target.virtual,
        allow_guesses=target.virtual,
        yes=choices.yes,
        save_card=not choices.dry_run,
    )
    pack, recording = pack_and_recording(draft, options, data)
    for note in recording.notes if recording else ():
        interaction.note(note)
    if pack.has_user_code and target.virtual and not (choices.allow_user_code or choices.dry_run):
        raise InputError(
            f"the card of {model.name} names C code, and the virtual board would run it with "
            "access to your files",
            "Read that code, then add --allow-user-code.",
        )
    if options.cpu != CORTEX_M55:
        interaction.note(f"--cpu {options.cpu} leaves out the Helium code that the board can run.")
    spelling = draft.card.name or pack.source.stem
    given_name = spelling if c_name(spelling) == pack.name else pack.name
    return Job(target, choices, pack, given_name, recording)


def add(job: Job, interaction: Interaction = SILENT) -> Outcome:
    """Installs, builds, flashes and checks. If the build fails, the install is undone."""
    target, choices = job.target, job.choices
    if choices.dry_run or not target.tree.exists():  # A refusal makes no virtual board either.
        with _for_reading(target, interaction) as tree:
            plan = job.plan(tree)
        if choices.dry_run:
            return Outcome(target.tree, plan)
    tree = Tree(target.tree)
    with target.locked(interaction):
        plan = job.plan(tree)
        flashes, which = choices.build and choices.flash, (choices.port, choices.all_kits)
        boards = target.boards(*which, choices.yes, interaction, job.recording) if flashes else ()
        carry_out(tree, plan, interaction, choices.yes)
        if not choices.build:
            return Outcome(tree.root, plan)
        firmware, audited = _build_or_undo(job, plan, interaction)
        reports = flash_and_check(boards, firmware, [expected_row(plan.record)], interaction)
        return Outcome(tree.root, plan, firmware, audited, tuple(reports))


def remove(name: str, choices: Choices, interaction: Interaction = SILENT) -> Outcome:
    """Undoes an install. The virtual board is flashed too; a kit waits for `flash`."""
    target = choices.target()
    tree = Tree(target.tree)
    if not target.tree.exists():  # Refuses the name, and makes no virtual board to do so.
        plan_removal(tree, name)
    with target.locked(interaction):
        plan = plan_removal(tree, name)
        if choices.dry_run:
            return Outcome(tree.root, plan)
        carry_out(tree, plan, interaction)
        if not (target.virtual and choices.build):
            return Outcome(tree.root, plan)
        firmware = target.build(interaction)
        reports = flash_and_check(target.boards(), firmware, [], interaction)
        return Outcome(tree.root, plan, firmware, reports=tuple(reports))


def flash(choices: Choices, interaction: Interaction = SILENT) -> list[Report]:
    """Builds once, then flashes each board and checks every installed model on it."""
    target = choices.target()
    with target.locked(interaction):
        rows = [expected_row(record) for record in read_records(Tree(target.tree))]
        boards = target.boards(choices.port, choices.all_kits, choices.yes, interaction)
        firmware, _ = _build(target, interaction)
        return flash_and_check(boards, firmware, rows, interaction)


@contextmanager
def _for_reading(target: Target, interaction: Interaction) -> Iterator[Tree]:
    """The target's tree or, for a virtual board that does not exist yet, what it would be."""
    if target.tree.exists():
        with target.locked(interaction):
            yield Tree(target.tree)
    else:
        with scratch_tree() as root:
            yield Tree(root)


def _build(target: Target, interaction: Interaction) -> tuple[Firmware, Audit | None]:
    firmware = target.build(interaction)
    return firmware, None if firmware.native else audit(firmware.elf, Tree(target.tree))


def _build_or_undo(job: Job, plan: Plan, interaction: Interaction) -> tuple[Firmware, Audit | None]:
    try:
        return _build(job.target, interaction)
    except KeyboardInterrupt:
        name = job.pack.name
        interaction.note(
            f"{name} is installed, but not built. "
            f"`bento-pack flash` carries on, and `bento-pack remove {name}` undoes it."
        )
        raise
    except PackError as error:
        if not plan.changes:
            raise
        advice = f"{error.advice}\n{_undo(job, plan)}".strip()
        raise PackError(error.problem, advice) from error


def _undo(job: Job, plan: Plan) -> str:
    try:
        commit(Tree(job.target.tree), reverse(plan.changes))
    except PackError as error:  # A build is long enough for the user to have edited a file.
        return f"The install stays, as {error.problem}. `bento-pack remove` undoes it."
    return "The install was undone. Add --no-build to install without building."
