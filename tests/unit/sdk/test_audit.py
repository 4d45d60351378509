"""Links that succeed, and are wrong."""

import subprocess
from dataclasses import replace

import pytest

from packager.base.errors import PackError
from packager.boards.virtual.tree import LINKER_SCRIPT
from packager.outputs.imported.settle import import_pack
from packager.sdk.audit import audit
from packager.sdk.tree import CM55, MAIN, MAKEFILE
from tests.support.exports import ready_model
from tests.support.packs import draft_of
from tests.support.trees import edit, install, make_build, new_tree, plain_pack, remove

pytestmark = pytest.mark.arm_gcc


@pytest.fixture
def tree(tmp_path):
    return new_tree(tmp_path)


def with_source(pack, old, new):
    source = f"{pack.name}_pack.c"
    return replace(pack, files={**pack.files, source: pack.files[source].replace(old, new)})


def test_shares_agree_with_nm_and_another_version_is_noticed(tree):
    install(tree, plain_pack())
    elf = make_build(tree)
    listing = subprocess.check_output(["arm-none-eabi-nm", "-S", elf], text=True).splitlines()
    ours = [line for line in listing if "fall_" in line.lower() or "descriptor" in line]
    sizes = [int(fields[1], 16) for fields in map(str.split, ours) if len(fields) == 4]
    (share,) = audit(elf, tree).shares
    assert (share.below_wall_bytes, share.weights_bytes) == (sum(sizes), 256)

    install(tree, with_source(plain_pack(), b"0.75f", b"0.5f"))
    with pytest.raises(PackError, match="another version of fall"):
        audit(elf, tree)
    remove(tree, "fall")
    with pytest.raises(PackError, match="another version of fall"):
        audit(elf, tree)


def test_a_call_that_is_switched_off(tree):
    install(tree, plain_pack())
    edit(tree, MAIN, "(void)fall_register();", "")
    with pytest.raises(PackError, match="fall_register is not in the linked firmware"):
        audit(make_build(tree), tree)


def test_a_weak_stub_that_beats_an_archive(tree, tmp_path):
    install(tree, import_pack(draft_of(ready_model(tmp_path / "cough_lib.a"))))
    edit(tree, MAKEFILE, "AI_SLOT_PROVIDED_", "UNUSED_")
    with pytest.raises(PackError, match="IMAI_COUGH_init is still the weak stub"):
        audit(make_build(tree), tree)


def test_weights_outside_their_section(tree):
    install(tree, with_source(plain_pack(), b".ml_weights", b".data"))
    with pytest.raises(PackError, match=r"not in \.ml_weights"):
        audit(make_build(tree), tree)


def test_weights_that_load_below_the_wall(tree):
    install(tree, plain_pack())
    (tree.root / CM55 / "id.c").write_text(
        '__attribute__((section(".fw_identity"))) const int id = 1;'
    )
    edit(tree, LINKER_SCRIPT, "AT(0x60900100)", "AT(0x60800000)")
    with pytest.raises(PackError, match="below the wall"):
        audit(make_build(tree), tree)
