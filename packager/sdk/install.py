"""Plans an install or a removal, and carries it out. Hold `transaction.locked` round both."""

import re
from dataclasses import replace

from packager.base.errors import InputError
from packager.base.interaction import SILENT, Interaction
from packager.base.output_folder import digest
from packager.card.names import c_name
from packager.engine.contract import Pack
from packager.native.c_source import live_code
from packager.native.stamps import stamped, stamps_in
from packager.sdk.editor import Editor
from packager.sdk.limits import check_limits
from packager.sdk.plan import Plan, make_plan
from packager.sdk.records import Record, read_records
from packager.sdk.routes import register as register_route
from packager.sdk.routes import row as row_route
from packager.sdk.routes import slot as slot_route
from packager.sdk.routes.choose import choose_route
from packager.sdk.survey import Survey
from packager.sdk.transaction import commit
from packager.sdk.tree import MAIN, Tree
from packager.sdk.updates import compare_installs


def plan_install(
    tree: Tree,
    pack: Pack,
    route: str | None = None,
    slot: str | None = None,
    given_name: str | None = None,
) -> Plan:
    """`given_name` is the user's spelling of the name, before it was made a C identifier."""
    given_name = given_name or pack.name
    records = read_records(tree)
    earlier = next((record for record in records if record.name == pack.name), None)
    if earlier and earlier.given_name != given_name:
        raise InputError(
            f"the names {earlier.given_name!r}, which is installed, and {given_name!r} make one "
            f"C prefix, {pack.entry_prefix}",
            f"Give another with --name, or --name {earlier.given_name!r} to update that model.",
        )
    route, filled = choose_route(tree, pack, route, slot, earlier)
    survey = Survey(tree, records, pack.name)
    check_limits(survey, pack, route, filled)

    editor = Editor(tree, pack.name, earlier.edits if earlier else None)
    if filled:
        placement = slot_route.place(editor, pack, filled, survey.model_files(filled.name))
    else:
        placement = (row_route if route == "row" else register_route).place(editor, pack)
    files = stamped(pack.name, placement.files)
    record = Record(
        name=pack.name,
        given_name=given_name,
        route=route,
        slot=filled.name if filled else None,
        entry_prefix=pack.entry_prefix,
        title=placement.row.title,
        sensor=placement.row.sensor,
        labels=placement.row.labels,
        self_tested=pack.self_tested,
        weights_bytes=pack.weights_bytes,
        source=str(pack.source.resolve()),
        source_sha256=pack.source_sha256,
        stamps=stamps_in(files.values()),
        files={path: digest(data) for path, data in files.items()},
        edits=editor.finish(),
        settings=pack.settings,
    )
    updated = [record if r is earlier else r for r in records] if earlier else [*records, record]
    plan = make_plan(editor, record, files, earlier, updated)
    changes, questions = compare_installs(earlier, record) if earlier else ([], [])
    notes = (*changes, *plan.notes, *placement.notes)
    return replace(plan, notes=notes, questions=tuple(questions))


def plan_removal(tree: Tree, name: str) -> Plan:
    """`name` is the pack's name, or its title."""
    records = read_records(tree)
    record = find_record(records, name)
    if not record:
        names = ", ".join(record.name for record in records)
        raise InputError(
            f"bento-pack has not installed {name!r} in {tree.root}",
            f"It has installed: {names}." if names else "It has installed nothing there.",
        )
    editor = Editor(tree, record.name, record.edits)
    editor.finish()
    plan = make_plan(editor, record, {}, record, [r for r in records if r is not record])
    if re.search(rf"\b{record.name}_register\b", live_code(editor.texts.get(MAIN, ""))):
        warning = f"{MAIN} still calls {record.name}_register. Take that out, or the link fails."
        return replace(plan, notes=(*plan.notes, warning))
    return plan


def carry_out(tree: Tree, plan: Plan, interaction: Interaction = SILENT, yes: bool = False) -> None:
    for question in plan.questions:
        if not (yes or interaction.confirm(f"{question}. Replace it?")):
            raise InputError(
                f"{question}, so nothing was changed",
                "To go ahead, add --yes. To keep both models, give this one its own --name.",
            )
    commit(tree, plan.changes)
    for note in plan.notes:
        interaction.note(note)


def find_record(records: list[Record], name: str) -> Record | None:
    by_name = [record for record in records if record.name == c_name(name)]
    by_title = [record for record in records if record.title.casefold() == name.casefold()]
    return next(iter(by_name + by_title), None)
