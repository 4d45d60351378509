"""MicroPython's headers are not at hand, so `<name>_module.c` is listed here but not compiled."""

import subprocess

import pytest

from helia_aot.targets.cpus import Cpu
from packager.commands.mpy import write_user_c_module
from packager.engine.contract import PackOptions
from tests.support.packs import draft_of, write_classifier

# As py/py.mk finds modules. Only recent versions look for the first of the two patterns.
MAKEFILE = """
$(foreach file, $(wildcard $(PATTERNS)), $(eval include $(file)))
all:
\t@echo $(SRC_USERMOD_C); echo $(SRC_USERMOD_LIB_C) $(SRC_USERMOD_LIB_ASM)
"""
CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.16)
project(port NONE)
add_library(usermod INTERFACE)
include(modules/micropython.cmake)
get_target_property(libraries usermod INTERFACE_LINK_LIBRARIES)
foreach(library ${libraries})
  get_target_property(sources ${library} INTERFACE_SOURCES)
  file(APPEND sources.txt "${sources};")
endforeach()
"""


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("port")
    model = write_classifier(folder / "m.tflite")
    for flags in {"name": "plain"}, {"name": "stream", "labels": "idle,a,b", "norm": "none"}:
        draft = draft_of(model, flags)
        write_user_c_module(draft, PackOptions(), None, Cpu.CORTEX_M55, folder / "modules")
    sources = sorted(folder.glob("modules/*/*.[cS]"))
    assert {"stream_pack.c", "plain_helium.S"} <= {source.name for source in sources}
    return folder, sources


@pytest.mark.parametrize("patterns", [["*/"], [""], ["", "*/"]])
def test_make_gets_every_source_of_every_model_once(port, patterns):
    folder, sources = port
    (folder / "Makefile").write_text(MAKEFILE)
    wanted = " ".join(f"modules/{pattern}micropython.mk" for pattern in patterns)
    printed = subprocess.check_output(["make", "-s", f"PATTERNS={wanted}"], cwd=folder, text=True)
    scanned, others = (line.split() for line in printed.splitlines())
    assert scanned == ["modules/plain/plain_module.c", "modules/stream/stream_module.c"]
    assert sorted(folder / name for name in scanned + others) == sources


def test_cmake_gets_every_source_of_every_model_once(port):
    folder, sources = port
    (folder / "CMakeLists.txt").write_text(CMAKE_LISTS)
    subprocess.run(["cmake", "-B", "build"], cwd=folder, check=True, capture_output=True)
    listed = (folder / "sources.txt").read_text().rstrip(";").split(";")
    assert sorted(listed) == [*map(str, sources)]


def test_a_folder_s_own_build_file_is_kept(tmp_path):
    (tmp_path / "micropython.cmake").write_text("mine")
    draft = draft_of(write_classifier(tmp_path / "m.tflite"))
    write_user_c_module(draft, PackOptions(), "xtensawin", None, tmp_path)
    assert (tmp_path / "micropython.cmake").read_text() == "mine"
    assert (tmp_path / "m/m_module.c").exists()
    assert not [*tmp_path.glob("m/*.S")]
