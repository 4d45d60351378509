"""Ctrl-C, a kill or a second command, at any moment of an install."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from packager.base.errors import InputError, PackError
from packager.sdk import transaction
from packager.sdk.install import plan_install
from packager.sdk.records import read_records
from packager.sdk.transaction import commit, locked
from packager.sdk.tree import MAIN
from tests.support.trees import edit, install, new_tree, plain_pack, snapshot, text_of

PROJECT = Path(__file__).parents[3]

# Installs a pack, and is killed just before the given rename that would put a file in its place.
INSTALLER = """
import os, signal, sys
from pathlib import Path
from packager.sdk.tree import Tree
from tests.support.trees import install, plain_pack

root, name, renames = Path(sys.argv[1]), sys.argv[2], [None] * int(sys.argv[3])

def count_down(event, arguments):
    if event == "os.rename" and str(root) in str(arguments[0]) and renames:
        renames.pop()
        if not renames:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count_down)
install(Tree(root), plain_pack(name))
"""


def run_installer(tree, name="fall", killed_at=0):
    command = [sys.executable, "-c", INSTALLER, tree.root, name, str(killed_at)]
    return subprocess.run(command, cwd=PROJECT).returncode


@pytest.mark.parametrize("route", ["register", "row"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_at_any_write_leaves_the_tree_as_it_was(tmp_path, monkeypatch, route, failure):
    tree = new_tree(tmp_path, route)
    original = snapshot(tree)
    writes = len(plan_install(tree, plain_pack()).changes) + 1
    for failing in range(writes):
        outcomes = iter([None] * failing + [failure])

        def replace_file(path, data, outcomes=outcomes, real=transaction.replace_file):
            if error := next(outcomes, None):
                raise error
            real(path, data)

        with monkeypatch.context() as patch, pytest.raises(failure):
            patch.setattr(transaction, "replace_file", replace_file)
            install(tree, plain_pack())
        assert snapshot(tree) == original


@pytest.mark.parametrize("killed_at", [1, 3, 6])
def test_the_next_command_undoes_a_killed_install(tmp_path, killed_at):
    tree = new_tree(tmp_path)
    original = snapshot(tree)
    assert run_installer(tree, killed_at=killed_at) == -signal.SIGKILL
    assert snapshot(tree) != original
    with locked(tree):
        assert snapshot(tree) == original


def test_what_the_user_edited_after_a_kill_is_kept(tmp_path):
    tree = new_tree(tmp_path)
    run_installer(tree, killed_at=6)
    edit(tree, MAIN, "int main", "/* Mine. */\nint main")
    install(tree, plain_pack())
    assert "/* Mine. */" in text_of(tree, MAIN)
    assert text_of(tree, MAIN).count("(void)fall_register();") == 1


def test_commands_on_one_tree_take_turns(tmp_path):
    tree = new_tree(tmp_path)
    names = ["one", "two", "three"]
    with ThreadPoolExecutor() as pool:
        assert [*pool.map(lambda name: run_installer(tree, name), names)] == [0, 0, 0]
    assert sorted(record.name for record in read_records(tree)) == sorted(names)
    assert all(f"(void){name}_register();" in text_of(tree, MAIN) for name in names)


def test_a_file_saved_after_planning_is_not_overwritten(tmp_path):
    tree = new_tree(tmp_path)
    plan = plan_install(tree, plain_pack())
    edit(tree, MAIN, "int main", "/* Mine. */\nint main")
    saved = snapshot(tree)
    with pytest.raises(PackError, match="was changed while"):
        commit(tree, plan.changes)
    assert snapshot(tree) == saved


def test_a_link_stays_a_link_and_a_mode_stays(tmp_path):
    tree = new_tree(tmp_path)
    real = (tree.root / MAIN).rename(tmp_path / "main.c")
    real.chmod(0o640)
    (tree.root / MAIN).symlink_to(real)
    install(tree, plain_pack())
    assert "fall_register" in real.read_text() and os.stat(real).st_mode & 0o777 == 0o640


@pytest.mark.parametrize("path", [MAIN, "proj_cm55", "."])
def test_a_read_only_file_or_folder_is_refused(tmp_path, path):
    tree = new_tree(tmp_path)
    (tree.root / path).chmod(0o555)
    with pytest.raises(InputError, match=f"{(tree.root / path).name} is read-only"):
        install(tree, plain_pack())


def test_a_link_into_lib_is_refused(tmp_path):
    tree = new_tree(tmp_path)
    (tree.models_dir / "packs").symlink_to(tree.root / "lib")
    with pytest.raises(InputError, match="signed"):
        install(tree, plain_pack())
