import json

import pytest

from packager.base.errors import InputError
from packager.base.output_folder import MANIFEST, write_file, write_folder


def content(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != MANIFEST}


def test_a_second_run_leaves_the_users_files_and_none_of_its_own(tmp_path):
    (tmp_path / "main.c").write_text("mine")
    write_folder(tmp_path, {"a.c": "1", "b.c": b"1"})
    write_folder(tmp_path, {"b.c": "2", "c.c": "2"})
    assert content(tmp_path) == {"main.c": "mine", "b.c": "2", "c.c": "2"}


@pytest.mark.parametrize("touched", ["replaced.c", "stale.c", "new.c"])
def test_a_file_that_the_user_wrote_or_edited_stops_everything(tmp_path, touched):
    write_folder(tmp_path, {"replaced.c": "1", "stale.c": "1"})
    (tmp_path / touched).write_text("mine")
    before = content(tmp_path)
    with pytest.raises(InputError, match=touched):
        write_folder(tmp_path, {"replaced.c": "2", "new.c": "2"})
    assert content(tmp_path) == before


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    folder = tmp_path / "out"
    write_folder(folder, {"a.c": "1"})
    (tmp_path / "a.c").write_text("1")
    manifest = json.loads((folder / MANIFEST).read_text())
    manifest["files"]["../a.c"] = manifest["files"]["a.c"]
    (folder / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="damaged"):
        write_folder(folder, {"b.c": "2"})
    assert (tmp_path / "a.c").exists()


def test_a_lone_file_replaces_only_its_own_kind(tmp_path):
    def is_report(data):
        return data.startswith(b"report")

    write_file(tmp_path / "r", b"report 1", is_report)
    write_file(tmp_path / "r", b"report 2", is_report)
    (tmp_path / "essay").write_text("mine")
    with pytest.raises(InputError):
        write_file(tmp_path / "essay", b"report 3", is_report)
    assert content(tmp_path) == {"r": "report 2", "essay": "mine"}


@pytest.mark.parametrize("folder", ["notes", "notes/pack"])
def test_a_file_in_the_way_is_named(tmp_path, folder):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="notes is a file"):
        write_folder(tmp_path / folder, {"a.c": ""})
