from functools import partial

import pytest

from packager.boards.virtual.script import Interpreter
from packager.boards.virtual.tree import build_tree, create_tree
from packager.native import toolchain
from tests.support.boards import add_level_model, micropython
from tests.support.scripts import run_script


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    """Firmware for the host, with the Level model as row 6 and in the Motion slot."""
    tree = create_tree(tmp_path_factory.mktemp("modules") / "tree")
    add_level_model(tree)
    with (tree / "proj_cm55/level_model.c").open("a") as model:
        model.write("int AIM_MOTION_init(void) { return init(); }\n")
        model.write("int AIM_MOTION_enqueue(const float *in) { return enqueue(in); }\n")
        model.write("int AIM_MOTION_dequeue(float *out) { return dequeue(out); }\n")
    return build_tree(tree, toolchain.find_compiler(toolchain.HOST)).read_bytes()


@pytest.fixture(params=["MicroPython", "CPython"])
def run(request, image, tmp_path):
    (tmp_path / "files").mkdir()
    program = micropython() if request.param == "MicroPython" else None
    return partial(run_script, image, Interpreter(program, tmp_path / "files"))
