"""Prints what an install or a removal did to a tree."""

from dataclasses import asdict
from typing import Any

from packager.base.interaction import Interaction
from packager.cli.board_report import show_reports
from packager.cli.pack_summary import print_summary, summary_json
from packager.cli.terminal import out, print_json
from packager.commands.add_model import Job, Outcome, add

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def add_and_report(job: Job, terminal: Interaction, as_json: bool) -> None:
    if not as_json:
        print_summary(job.pack)  # Before a long build, so that a wrong value is seen in time.
    outcome = add(job, terminal)
    if not as_json and not job.choices.dry_run:
        _show_install(job, outcome)
    extra = {
        "pack": summary_json(job.pack),
        "audit": asdict(outcome.audit) if outcome.audit else None,
    }
    show_outcome(outcome, as_json, job.choices.dry_run, extra, bench=job.choices.all_kits)


def show_outcome(
    outcome: Outcome,
    as_json: bool,
    dry_run: bool,
    extra: dict[str, Any] | None = None,
    bench: bool = False,
) -> None:
    plan = outcome.plan
    report = {
        "name": plan.record.name,
        "tree": str(outcome.tree),
        "route": plan.record.route,
        "slot": plan.record.slot,
        "dry_run": dry_run,
        "diff": plan.diff,
        **(extra or {}),
    }
    if outcome.reports:
        show_reports(outcome.reports, as_json, report, bench=bench)
    elif as_json:
        print_json(report | {"models": None, "result": None})
    elif dry_run:
        for line in plan.diff.splitlines():
            out.print(line, style=_DIFF_STYLES.get(line[0], ""))
        for question in plan.questions:
            out.print(f"{question}, so you would be asked first.")
        out.print(f"Dry run: nothing was changed in {outcome.tree}.")


def _show_install(job: Job, outcome: Outcome) -> None:
    record = outcome.plan.record
    how = f"slot {record.slot}" if record.slot else f"route {record.route}"
    place = "the virtual board's tree" if job.target.virtual else outcome.tree
    verb = "is installed" if outcome.plan.changes else "was installed already"
    out.print(f"{record.name} {verb} in {place} ({how}).")
    if outcome.audit:
        for share in outcome.audit.shares:
            out.print(
                f"  {share.name}: {share.below_wall_bytes:,} bytes below the flash wall, "
                f"{share.weights_bytes:,} in .ml_weights"
            )
        if not job.target.virtual:
            out.print(f"  {outcome.audit.free_below_wall_bytes:,} bytes are left below the wall")
    if not outcome.reports:
        undone = "flashed" if outcome.firmware else "built"
        out.print(f"Nothing was {undone} or checked. `bento-pack flash` does that.")
