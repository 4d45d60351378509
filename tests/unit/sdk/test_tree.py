import pytest

from packager.base.errors import InputError
from packager.boards.virtual.tree import create_tree
from packager.sdk.tree import find_tree


@pytest.fixture
def root(tmp_path):
    return create_tree(tmp_path / "ชุด SDK" / "bento-firmware-template-mtb-mpy")


def test_sdk_may_name_the_tree_a_folder_in_it_or_its_repository(root):
    for folder in (root, root / "proj_cm55/modules", root.parent):
        assert find_tree(folder).root == root


def test_the_working_folder_finds_the_tree_that_it_is_in(root, monkeypatch):
    monkeypatch.chdir(root / "proj_cm55")
    assert find_tree().root == root


def test_a_tree_that_only_lies_beside_a_parent_is_not_taken(root, monkeypatch):
    (root.parent / "homework").mkdir()
    monkeypatch.chdir(root.parent / "homework")
    assert find_tree() is None


@pytest.mark.parametrize(("name", "words"), [(".", "not a BENTO"), ("missing", "not a folder")])
def test_a_wrong_sdk_is_refused(tmp_path, name, words):
    with pytest.raises(InputError, match=words):
        find_tree(tmp_path / name)


def test_sdk_may_name_a_workspace_that_holds_one_tree(tmp_path):
    tree = create_tree(tmp_path / "my-firmware")
    assert find_tree(tmp_path).root == tree
    create_tree(tmp_path / "backup")
    with pytest.raises(InputError, match="several firmware trees: backup, my-firmware"):
        find_tree(tmp_path)
