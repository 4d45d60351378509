import shutil

import pytest

from packager.boards.virtual.tree import build_tree, create_tree
from packager.native import toolchain
from tests.support.boards import add_level_model


@pytest.fixture(scope="session")
def level_image(tmp_path_factory):
    """Builds firmware with the Level model, given the macros that make it misbehave."""
    folder = tmp_path_factory.mktemp("level")
    tree, built = create_tree(folder / "tree"), {}

    def build(cpu=toolchain.HOST, **macros):
        key = cpu, *macros.items()
        if key not in built:
            add_level_model(tree, **macros)
            image = build_tree(tree, toolchain.find_compiler(cpu))
            built[key] = shutil.copy(image, folder / f"{len(built)}.elf")
        return built[key]

    return build
