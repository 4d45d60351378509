"""Changes a tree entirely or not at all, one command at a time.

A journal of the old contents is written first and deleted last. If a command is killed between
the two, the next one to lock the tree puts the old contents back.
"""

import glob
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from packager.base.errors import InputError, PackError
from packager.base.interaction import SILENT, Interaction
from packager.base.locks import in_turn, shared_lock_file
from packager.base.output_folder import replace_file
from packager.sdk.records import FORMAT_VERSION, Stored, TreePath, read_stored
from packager.sdk.tree import SIGNED_LIBRARIES, STATE, Tree

JOURNAL = f"{STATE}/journal.json"


class Change(Stored):
    path: TreePath
    before: bytes | None  # None: there is no such file.
    after: bytes | None


class _Journal(Stored):
    version: int
    changes: tuple[Change, ...]


@contextmanager
def locked(tree: Tree, interaction: Interaction = SILENT) -> Iterator[None]:
    """Waits for other commands on this tree, and repairs what a killed one left. Re-entrant."""
    with in_turn(shared_lock_file(str(tree.root.resolve())), "this tree", interaction):
        _recover(tree, interaction)
        yield


def commit(tree: Tree, changes: Sequence[Change]) -> None:
    """Makes the changes in the order given. The tree must be locked."""
    if not changes:
        return
    for change in changes:
        _check(tree, change)
    _require_writable((tree.root / JOURNAL).resolve())
    journal = _Journal(version=FORMAT_VERSION, changes=tuple(changes))
    try:
        _write(tree, JOURNAL, journal.model_dump_json().encode())
        for change in changes:
            _write(tree, change.path, change.after)
    except BaseException:
        _roll_back(tree, changes)
        raise
    _write(tree, JOURNAL, None)


def reverse(changes: Sequence[Change]) -> list[Change]:
    return [Change(path=c.path, before=c.after, after=c.before) for c in reversed(changes)]


def _check(tree: Tree, change: Change) -> None:
    path = (tree.root / change.path).resolve()
    if path.is_relative_to((tree.root / SIGNED_LIBRARIES).resolve()):
        raise InputError(
            f"{change.path} leads into {SIGNED_LIBRARIES}/, which is signed and must not change",
            "Replace the link with a copy.",
        )
    if tree.read(change.path) != change.before:
        raise PackError(f"{change.path} was changed while bento-pack ran", "Run the command again.")
    _require_writable(path)


def _require_writable(path: Path) -> None:
    """A file is replaced through its folder, so both must allow it."""
    folder = next(filter(Path.exists, path.parents))
    for needed in filter(Path.exists, (path, folder)):
        if not (os.access(needed, os.W_OK) and needed.stat().st_mode & stat.S_IWUSR):
            raise InputError(f"{needed} is read-only", "Make it writable, and try again.")


def _recover(tree: Tree, interaction: Interaction) -> None:
    journal = read_stored(tree, JOURNAL, _Journal)
    left = _roll_back(tree, journal.changes if journal else ())
    if journal:
        interaction.note("An earlier command was killed midway. Its changes were undone.")
    for path in left:
        interaction.note(f"{path} was edited since, and is left as it is. Look it over.")


def _roll_back(tree: Tree, changes: Sequence[Change]) -> list[str]:
    """Returns the files that hold someone else's work by now."""
    left = []
    for change in reversed(changes):
        _delete_partials(tree, change.path)
        now = tree.read(change.path)
        if now == change.after or now is change.before is None:
            _write(tree, change.path, change.before)
        elif now != change.before:
            left.append(change.path)
    _delete_partials(tree, JOURNAL)
    if (tree.root / STATE).exists():
        _write(tree, JOURNAL, None)
    return left


def _delete_partials(tree: Tree, relative: str) -> None:
    path = (tree.root / relative).resolve()
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        partial.unlink()


def _write(tree: Tree, relative: str, data: bytes | None) -> None:
    path = tree.root / relative
    if data is None:
        if path.exists():
            path.unlink()
        for folder in Path(relative).parents[:-1]:
            with suppress(OSError):  # Only empty ones go.
                (tree.root / folder).rmdir()
        return
    path = path.resolve()  # A link stays a link.
    mode = path.stat().st_mode if path.exists() else None
    replace_file(path, data)
    if mode is not None:
        path.chmod(mode)
