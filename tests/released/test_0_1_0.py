"""What release 0.1.0 left in users' folders still opens."""

import runpy
import shutil
from pathlib import Path

import pytest

import packager
from helia_aot.registry import RegistryContext
from packager.sdk.records import read_records
from packager.sdk.tree import MAIN, Tree
from tests.integration.test_plug_in import by_definition, shrinking
from tests.support.batch import Case, check
from tests.support.trees import remove, text_of


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("0.1.0.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def names(folder):
    return {path.name for path in Path(folder).iterdir() if not path.name.startswith(".")}


def test_a_saved_card_needs_no_further_answer():
    pack = packager.pack("wave.tflite")
    assert (pack.row.labels, pack.row.period_ms) == (("idle", "circle", "shaking"), 500)


def test_output_folders_are_rewritten_whole_and_shared():
    assert set(packager.pack("wave.tflite", "pack").files) == names("pack")
    released = names("module")
    second = packager.compile("wave.tflite", "module", prefix="second")
    assert names("module") == released | set(second.files)
    first = packager.compile("wave.tflite", "module")
    assert names("module") == set(first.files) | set(second.files)
    assert Path("module/CMakeLists.txt").read_text().count("add_library") == 2


@pytest.mark.parametrize("updates", [False, True])
def test_an_install_is_updated_and_removed(updates):
    tree = Tree(Path("sdk").resolve())
    (record,) = read_records(tree)
    assert (record.title, record.labels) == ("Wave", ("idle", "circle", "shaking"))
    if updates:
        assert packager.add_model("wave.tflite", sdk="sdk", build=False).name == "wave"
        assert len(read_records(tree)) == 1
    remove(tree, "wave")
    assert "wave" not in text_of(tree, MAIN) and not [*tree.root.rglob("wave*")]


@pytest.mark.qemu
@pytest.mark.parametrize("cpu", ["cortex-m55", "cortex-m4"])
def test_the_example_plug_in_runs(cpu):
    source = Path("plug_in/soft_shrink/__init__.py").resolve()
    registry = RegistryContext.default([runpy.run_path(str(source))["customize"]])
    check([Case(shrinking(39, threshold=0.5), oracle=by_definition)], cpu, registry=registry)
