"""The changes of an install or a removal, worked out in full before any is made."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from packager.base.errors import InputError
from packager.base.output_folder import digest
from packager.sdk.editor import Editor
from packager.sdk.records import RECORDS, Record, encode_records
from packager.sdk.transaction import Change
from packager.sdk.tree import Tree


@dataclass(frozen=True)
class Plan:
    record: Record  # Of the pack that comes or goes.
    edits: tuple[Change, ...]  # To the user's files.
    changes: tuple[Change, ...]  # All, in the order in which to make them.
    notes: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()  # What the user must agree to.

    @property
    def diff(self) -> str:
        """A unified diff of the user's files, and a line for each of ours."""
        lines: list[str] = []
        for change in self.edits:
            old, new = (_as_lines(data) for data in (change.before, change.after))
            paths = (f"a/{change.path}", f"b/{change.path}")
            lines += difflib.unified_diff(old, new, *paths, lineterm="")
        for change in self.changes:
            if change.after is None:
                lines.append(f"delete {change.path}")
            elif change not in self.edits:
                verb = "create" if change.before is None else "update"
                lines.append(f"{verb} {change.path} ({len(change.after):,} bytes)")
        return "\n".join(lines)


def make_plan(
    editor: Editor,
    record: Record,
    files: Mapping[str, bytes],
    earlier: Record | None,
    records: list[Record],
) -> Plan:
    """Leads from `earlier` to `files`, the editor's texts and `records`."""
    tree = editor.tree
    ours = earlier.files if earlier else {}
    notes, kept = [], {}
    for path in {**ours, **files}:
        present = tree.read(path)
        if path not in ours and (present is not None or (tree.root / path).is_symlink()):
            raise InputError(
                f"{path} exists, and bento-pack did not write it",
                "Move it out of the tree, or give the model another name with --name.",
            )
        if present is not None and digest(present) != ours[path]:
            # Under its own name it would be built, without the rest of its pack.
            kept[spare := _spare_name(tree, path)] = present
            notes.append(f"Your changes to {path} are kept in {spare}.")

    def changes(contents: Mapping[str, bytes | None]) -> list[Change]:
        found = (Change(path=p, before=tree.read(p), after=data) for p, data in contents.items())
        return [change for change in found if change.before != change.after]

    # A file is there before anything refers to it, and goes only when nothing does.
    written = changes(kept | {path: files[path] for path in sorted(files, key=_is_source)})
    edits = changes({path: text.encode("latin-1") for path, text in editor.texts.items()})
    stale = sorted((path for path in ours if path not in files), key=_is_source, reverse=True)
    closing = changes({**dict.fromkeys(stale), RECORDS: encode_records(records)})
    return Plan(record, tuple(edits), (*written, *edits, *closing), tuple(notes))


def _is_source(path: str) -> bool:
    return path.endswith((".c", ".S"))


def _spare_name(tree: Tree, path: str) -> str:
    names = (f"{path}.edited{number or ''}" for number in count())
    return next(name for name in names if not (tree.root / name).exists())


def _as_lines(data: bytes | None) -> list[str]:
    return [line.decode(errors="replace") for line in (data or b"").splitlines()]
