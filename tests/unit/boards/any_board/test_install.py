"""Real MicroPython behind a serial port. Only its flash chip is made up."""

from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from packager.base.errors import InputError, PackError
from packager.base.interaction import SILENT
from packager.boards.any_board.check import check_module, list_modules
from packager.boards.any_board.install import install, place, require_free_names, uninstall
from packager.boards.any_board.session import open_session
from packager.outputs.micropython import seal
from tests.support.any_board import build, needs_x64, plugged_in
from tests.support.fake_kits import Cable
from tests.support.packs import Person, write_classifier

pytestmark = needs_x64

# The two ways in which ports offer a partition. Neither can set a bit without an erase.
ROMFS = """
import sys, vfs as real
flash = bytearray(b"\\xff" * 200_000)
def write(offset, data):
    assert flash[offset : offset + len(data)] == b"\\xff" * len(data)
    flash[offset : offset + len(data)] = data
def erase(offset, size):
    flash[offset : offset + size] = b"\\xff" * size
class Device:
    def ioctl(self, op, index):
        return erase(index * 4096, 4096) if op == 6 else {4: 48, 5: 4096}[op]
    def writeblocks(self, index, data, offset):
        write(index * 4096 + offset, data)
class vfs:
    mount, umount = real.mount, real.umount
    def VfsRom(_):
        return real.VfsRom(flash)
    def rom_ioctl(op, _, *more):
        if op == 2:
            return Device() if IS_DEVICE else memoryview(flash)
        if op == 3:
            return erase(0, *more) or 4
        return (write(*more) or 0) if op == 4 else -22
sys.modules["vfs"] = vfs
"""


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    """Each has 48 KB of weights, and no card."""
    folder = tmp_path_factory.mktemp("modules")
    model = write_classifier(folder / "m.tflite", (1, 400), 30)
    return [build(model, folder, name=name) for name in ("one", "other")]


@contextmanager
def session_with(folder, person=SILENT, **board):
    with plugged_in(folder, **board) as port, open_session(port, person) as session:
        session.restart()
        yield session


def add(session, module, romfs=None, yes=False):
    require_free_names(session, module.blueprint.name, module.blueprint.title)
    placement = place(session, module, romfs, yes)
    install(session, placement)
    return placement


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["one.mpy", "one.py", "one/", "edge_ai.py", "edited"])
def test_a_file_that_we_did_not_write_is_neither_replaced_nor_removed(modules, tmp_path, name):
    if name == "one/":
        (tmp_path / name).mkdir()
    elif name == "edited":
        (tmp_path / "edge_ai.py").write_bytes(seal.edge_ai_file().replace(b"0.5", b"0.6"))
    else:
        (tmp_path / name).write_text("mine = 1\n")
    before = contents(tmp_path)
    with session_with(tmp_path) as session:
        with pytest.raises(InputError, match="did not write"):
            add(session, modules[0])
        with pytest.raises(PackError):
            uninstall(session, "one", dry_run=False)
    assert contents(tmp_path) == before


def test_a_built_in_module_s_name_and_another_model_s_title_are_refused(modules, tmp_path):
    with session_with(tmp_path) as session:
        with pytest.raises(InputError, match="a module of its own called random"):
            require_free_names(session, "random", "Random")
        add(session, modules[0])
        with pytest.raises(InputError, match='titled "One" already'):
            require_free_names(session, "other", "One")


def test_too_little_heap_is_refused_with_the_figures_before_any_copy(modules, tmp_path):
    figures = r"needs [\d,]+ bytes of heap \(.* 48,\d+ of weights\), and .* has \d\d,\d+ free"
    with session_with(tmp_path, heap="64K") as session, pytest.raises(PackError, match=figures):
        add(session, modules[0])
    assert not contents(tmp_path)


def test_a_heap_with_room_for_one_copy_takes_each_model_in_turn(modules, tmp_path):
    with session_with(tmp_path, heap="110K") as session:
        for module in modules:
            add(session, module)
            assert check_module(session, module.blueprint.name).report.known_answer_test
        session.repl.call("import edge_ai")
        assert all(session.call("edge_ai.select", index) for index in (0, 1, 0))


def test_a_version_that_fails_its_test_leaves_the_old_one_working(modules, tmp_path):
    good, facts = modules[0], seal.facts_of(modules[0].data)
    body = bytearray(good.data[: -seal.tail_size(good.data)])
    body[facts["weights_at"] : facts["weights_at"] + 4000] = bytes(4000)
    with session_with(tmp_path) as session:
        add(session, good)
        before = contents(tmp_path)
        with pytest.raises(PackError, match="failed its known-answer test"):
            add(session, replace(good, data=seal.sealed(bytes(body), facts)))
        with pytest.raises(PackError, match="wrong hash"):
            add(session, replace(good, data=good.data[:-10] + b"0" * 9 + b"\n"))
        assert contents(tmp_path) == before
        assert len(check_module(session, "one").report.result["scores"]) == 30


def test_a_lost_byte_on_the_cable_does_no_harm(modules, tmp_path):
    chunks = []

    def lossy(data):
        chunks.append(data)
        return data.replace(b"A", b"B", 1) if len(chunks) % 97 == 0 else data

    with plugged_in(tmp_path) as port, closing(Cable(port)) as cable:
        cable.to_board = lossy
        with open_session(cable.name, SILENT) as session:
            session.restart()
            add(session, modules[0])
    assert len(chunks) > 200
    assert (tmp_path / "one.mpy").read_bytes() == modules[0].data


@pytest.mark.parametrize("is_device", [False, True])
def test_romfs_keeps_the_weights_out_of_the_heap_if_the_user_agrees(modules, tmp_path, is_device):
    person, (one, other) = Person("n", "y"), modules
    with session_with(
        tmp_path, person, boot=f"IS_DEVICE = {is_device}{ROMFS}", heap="1M"
    ) as session:
        assert add(session, one).path == f"{tmp_path}/one.mpy"
        assert add(session, one).path == "/rom/one.mpy"
        assert add(session, other, romfs=True).path == "/rom/other.mpy"
        assert [*contents(tmp_path)] == ["edge_ai.py"]
        for name in "one", "other":
            assert check_module(session, name).report.known_answer_test
            before, _ = session.heap([])
            session.repl.call(f"import {name}")
            assert before - session.heap([])[0] < one.weights_bytes / 4
        assert uninstall(session, "one", dry_run=False) == ["/rom/one.mpy"]
        assert [*list_modules(session)] == ["other"]


def test_a_romfs_with_someone_else_s_file_is_never_erased(modules, tmp_path):
    image = b"\xd2\xcd\x31\x0b\x05\x09\x04a.py\x02\x02#\n"
    boot = f"IS_DEVICE = False{ROMFS}write(0, {image!r})"
    with session_with(tmp_path, boot=boot, heap="1M") as session:
        with pytest.raises(InputError, match=r"its ROMFS holds /rom/a\.py"):
            add(session, modules[0], romfs=True)
        assert not add(session, modules[0], yes=True).rom
