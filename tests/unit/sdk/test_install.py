"""What holds on every route: repeatable, reversible, and careful with the user's files."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from packager.base.errors import InputError
from packager.sdk.install import plan_install
from packager.sdk.records import RECORDS, read_records
from packager.sdk.tree import ENGINE_SOURCE, MAIN, MAKEFILE, MODELS, PACKS
from tests.support.trees import edit, install, new_tree, plain_pack, remove, snapshot, text_of

ROUTES = ("register", "slot", "row")
GESTURES = ("idle", "circle", "shaking")
EDITED = {"register": MAIN, "slot": MAKEFILE, "row": ENGINE_SOURCE}
CALL = "    (void)fall_register();\n"


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture
def tree(tmp_path, route):
    tree = new_tree(tmp_path, route)
    (tree.models_dir / "model_motion.c").write_text("/* The vendor's model. */\n")
    return tree


def add(tree, route, **fields):
    return install(tree, plain_pack(labels=GESTURES, **fields), route)


def test_a_second_install_changes_nothing_and_remove_gives_back_every_byte(tree, route):
    original = snapshot(tree)
    assert add(tree, route).record.route == route
    installed = snapshot(tree)
    assert installed[EDITED[route]] != original[EDITED[route]]
    assert all(installed[path] == original[path] for path in installed if path.startswith("lib"))
    assert add(tree, route).changes == ()
    remove(tree, "fall")
    assert snapshot(tree) == original


@pytest.mark.parametrize("encoding", ["utf-8-sig", "tis-620"])
def test_line_ends_and_encoding_are_kept(tree, route, encoding):
    for path in {EDITED[route], MAKEFILE}:
        comment = "# ทดสอบ\n" if path == MAKEFILE else "/* ทดสอบ */\n"
        text = (comment + text_of(tree, path)).rstrip("\n")
        (tree.root / path).write_text(text, encoding=encoding, newline="\r\n")
    original = snapshot(tree)
    add(tree, route, title="ล้ม")
    for path in {EDITED[route], MAKEFILE}:
        data = tree.read(path)
        assert data.count(b"\n") == data.count(b"\r\n")
        assert "ทดสอบ" in data.decode(encoding) and data[:12] == original[path][:12]
    remove(tree, "fall")
    assert snapshot(tree) == original


def test_remove_keeps_what_the_user_changed_since(tree, route):
    path = EDITED[route]
    original = tree.read(path)
    add(tree, route)
    (tree.root / path).write_bytes(b"\n\n" + tree.read(path) + b"\n\n\n")
    (tree.root / PACKS / "fall/notes.txt").write_text("mine")
    remove(tree, "fall")
    assert tree.read(path) == b"\n\n" + original + b"\n\n\n"
    assert [file.name for file in (tree.root / PACKS).rglob("*.*")] == ["notes.txt"]


def test_remove_works_after_git_has_changed_the_line_ends(tree, route):
    original = snapshot(tree)
    add(tree, route)
    for path, data in snapshot(tree).items():
        if data:
            (tree.root / path).write_bytes(data.replace(b"\n", b"\r\n"))
    remove(tree, "fall")
    assert snapshot(tree) == {p: d and d.replace(b"\n", b"\r\n") for p, d in original.items()}


def test_planning_shows_a_diff_and_writes_nothing(tree, route):
    original = snapshot(tree)
    diff = plan_install(tree, plain_pack(labels=GESTURES), route).diff
    assert f"+++ b/{EDITED[route]}" in diff and "bento-pack: begin fall" in diff
    assert f"create {PACKS}/fall/fall_pack.h" in diff
    assert snapshot(tree) == original


def test_an_edited_file_of_the_pack_is_set_aside_where_it_is_not_built(tree, route):
    add(tree, route)
    header = f"{PACKS}/fall/fall_pack.h"
    edit(tree, header, "Starts afresh", "Mine")
    assert "fall_pack.h.edited" in remove(tree, "fall").notes[0]
    assert "Mine" in text_of(tree, f"{header}.edited") and tree.read(header) is None


def test_a_file_that_we_did_not_write_is_not_overwritten(tree, route):
    (tree.root / PACKS / "fall").mkdir(parents=True)
    (tree.root / PACKS / "fall/fall_pack.h").write_text("mine")
    original = snapshot(tree)
    with pytest.raises(InputError, match="did not write"):
        add(tree, route)
    assert snapshot(tree) == original


def test_a_model_from_another_file_needs_consent(tree, route):
    add(tree, route, source=Path("anan/model_int8.tflite"))
    installed = snapshot(tree)
    other = plain_pack(labels=GESTURES, source=Path("mali/model_int8.tflite"), source_sha256="0")
    with pytest.raises(InputError, match=r"another file.*anan"):
        install(tree, other)
    assert snapshot(tree) == installed
    assert install(tree, other, yes=True).record.route == route
    retrained = replace(other, source_sha256="1")
    moved = replace(retrained, source=Path("elsewhere.tflite"))
    assert install(tree, retrained).questions == install(tree, moved).questions == ()


@pytest.mark.parametrize("route", ["register", "row"])
def test_an_update_keeps_its_row_and_drops_its_old_files(tree, route):
    original = snapshot(tree)
    first = plain_pack("first")
    install(tree, replace(first, files={**first.files, "first_old.c": b"int first_old;\n"}))
    install(tree, plain_pack("second"))
    install(tree, plain_pack("first", labels=("a", "b", "c")))
    text = text_of(tree, EDITED[route]).lower()
    assert text.rindex("first_r") < text.rindex("second_r")
    assert [r.labels for r in read_records(tree)] == [("a", "b", "c"), ("normal", "fall")]
    assert not [*tree.root.rglob("first_old.c")]
    remove(tree, "First")
    remove(tree, "second")
    assert snapshot(tree) == original


@pytest.mark.parametrize("route", ["row"])
def test_a_change_of_route_leaves_nothing_of_the_old_one(tree):
    original = snapshot(tree)
    for route in ("row", "slot", "register"):
        add(tree, route)
    assert [path for path in original if snapshot(tree)[path] != original[path]] == [MAIN]
    assert tree.read(f"{MODELS}/model_fall.c") is None


@pytest.mark.parametrize("route", ["register"])
class TestInsideTheMarkedLines:
    @pytest.mark.parametrize("changed", ["\t(void) fall_register ();\n", f"  // {CALL}", ""])
    def test_reformatted_or_switched_off_lines_are_still_ours(self, tree, route, changed):
        original = snapshot(tree)
        add(tree, route)
        edit(tree, MAIN, CALL, changed)
        remove(tree, "fall")
        assert snapshot(tree) == original

    def test_added_lines_are_kept(self, tree, route):
        add(tree, route)
        edit(tree, MAIN, CALL, f"{CALL}    blink();\n")
        add(tree, route, title="Updated")
        remove(tree, "fall")
        assert "(arg);\n    blink();\n\n" in text_of(tree, MAIN)

    def test_a_call_that_lost_its_markers_is_pointed_out(self, tree, route):
        add(tree, route)
        edit(tree, MAIN, "bento-pack: begin", "Start of")
        assert "still calls fall_register" in remove(tree, "fall").notes[0]

    def test_rewritten_lines_stop_the_removal(self, tree, route):
        add(tree, route)
        edit(tree, MAIN, CALL, "    ai_engine_start(fall_register());\n")
        edited = snapshot(tree)
        with pytest.raises(InputError, match=r"main\.c:\d+ were edited"):
            remove(tree, "fall")
        assert snapshot(tree) == edited


@pytest.mark.parametrize("route", ["register"])
class TestRecords:
    def rewrite(self, tree, change):
        values = json.loads(tree.read(RECORDS))
        change(values)
        (tree.root / RECORDS).write_text(json.dumps(values))

    def test_a_newer_format_is_refused_by_its_version(self, tree, route):
        add(tree, route)
        self.rewrite(tree, lambda values: values.update(version=2, packs="unlike ours"))
        with pytest.raises(InputError, match="format version 2"):
            remove(tree, "fall")

    @pytest.mark.parametrize("path", ["lib/edge_ai/api.txt", "proj_cm55/../bento.sh"])
    def test_a_record_cannot_reach_outside_the_project(self, tree, route, path):
        add(tree, route)
        self.rewrite(tree, lambda values: values["packs"][0]["files"].update({path: ""}))
        with pytest.raises(InputError, match="damaged"):
            remove(tree, "fall")

    def test_removing_an_unknown_name_lists_the_known_ones(self, tree, route):
        add(tree, route)
        with pytest.raises(InputError, match="has installed: fall"):
            remove(tree, "wave")
