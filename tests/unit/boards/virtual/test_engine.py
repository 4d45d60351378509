"""The stand-in engine has the real one's limits and habits."""

from pathlib import Path

import numpy as np
import pytest

from packager.base.errors import PackError
from packager.boards.check import Expected, check_row
from packager.boards.virtual import cm55
from packager.boards.virtual.power import start_engine
from packager.boards.virtual.tree import build_tree, create_tree
from packager.engine.contract import Sensor
from packager.native import toolchain
from packager.recordings.recording import recording_in_memory
from tests.support.boards import add_level_model, boot

LEVEL = 6


@pytest.fixture
def engine(level_image):
    with start_engine(level_image().read_bytes()) as running:
        yield running


def steps(engine, count):
    for _ in range(count):
        engine.step()
    return engine.call("result")


def test_an_empty_slot_is_listed_and_fails_init(engine):
    assert engine.call("diag")["last_init_rc"] == 0x7FFFFFFF
    assert engine.call("model", 3)["name"] == "Cough Detection"
    assert engine.call("select", 3) is False
    assert engine.call("active") == -1
    assert engine.call("diag")["last_init_rc"] == -2


def test_scores_cross_as_whole_percents_once_a_window(engine):
    assert engine.call("select", LEVEL)
    assert steps(engine, 4) is None
    assert steps(engine, 1)["scores"] == [0.88, 0.12]
    assert steps(engine, 10)["seq"] == 3


def test_a_result_outlasts_stop_and_a_reselected_model_keeps_its_window(engine):
    engine.call("select", LEVEL)
    steps(engine, 8)
    engine.call("stop")
    assert steps(engine, 20).items() >= {"seq": 1, "running": False}.items()
    engine.call("select", LEVEL)
    assert steps(engine, 2)["seq"] == 2


def test_unload_is_refused_while_running_and_makes_the_next_select_start_afresh(engine):
    engine.call("select", LEVEL)
    steps(engine, 3)
    engine.call("unload", LEVEL)
    engine.call("stop")
    engine.call("unload", LEVEL)
    assert engine.call("diag").items() >= {"unload_refused": 1, "unload_done": 1}.items()
    engine.call("select", LEVEL)
    assert steps(engine, 4) is None


def test_index_13_selects_a_set(engine):
    assert engine.call("define_set", 253, [0, LEVEL])
    assert engine.call("select", 13)
    assert engine.call("active") == 253
    assert steps(engine, 5)["index"] == LEVEL


def test_a_duplicate_name_is_not_registered(level_image):
    with start_engine(level_image(TITLE='"Siren Detection"').read_bytes()) as engine:
        assert engine.call("count") == 6


def test_motion_is_in_metres_on_unflipped_axes(level_image):
    recording = recording_in_memory(Path("r"), Sensor.IMU, np.array([[1.0, 2, 3, 4, 5, 6]]))
    with start_engine(level_image().read_bytes(), recording) as engine:
        assert engine.call("motion") == pytest.approx([-9.80665, -19.6133, 29.41995, -4, -5, 6])


def test_a_model_that_hangs_is_reported(level_image, monkeypatch):
    monkeypatch.setattr(cm55, "ANSWER_SECONDS", 1)
    with (
        start_engine(level_image(ON_INIT="while (s_threshold)").read_bytes()) as engine,
        pytest.raises(PackError, match="did not return"),
    ):
        engine.call("select", LEVEL)


@pytest.mark.qemu
@pytest.mark.parametrize(
    ("on_init", "cause"),
    [
        ("volatile char big[7000]; big[0] = 1", "overflowed the inference task's stack"),
        ("__builtin_trap()", "made the Cortex-M55 fault"),
    ],
)
def test_a_crash_on_the_cortex_m55_is_named(level_image, on_init, cause):
    image = level_image(toolchain.CORTEX_M55, ON_INIT=on_init)
    with boot(image) as repl, pytest.raises(PackError, match=cause):
        check_row(repl, Expected("Level"))


@pytest.mark.qemu
@pytest.mark.parametrize(
    "compiler",
    [
        toolchain.arm_gcc,
        lambda: toolchain.zig(toolchain.CORTEX_M55),
        lambda: toolchain.zig(toolchain.HOST),
    ],
    ids=["gcc", "zig", "zig for the host"],
)
def test_each_compiler_builds_firmware_that_gives_a_verdict(tmp_path, compiler):
    tree = create_tree(tmp_path / "โฟลเดอร์ a, $b")
    descriptor = '_Static_assert(sizeof(ai_model_desc_t) == 68 || sizeof(void *) > 4, "layout")'
    add_level_model(tree, ON_INIT=descriptor)
    with boot(build_tree(tree, compiler())) as repl:
        assert check_row(repl, Expected("Level"))["label"] == "flat"


def test_a_changed_header_is_rebuilt(tmp_path):
    tree = create_tree(tmp_path / "tree")
    add_level_model(tree)
    model = tree / "proj_cm55/level_model.c"
    model.write_text('#include "title.h"\n' + model.read_text())
    for title in "Old", "New":
        (tree / "proj_cm55/title.h").write_text(f'#define TITLE "{title}"\n')
        image = build_tree(tree, toolchain.find_compiler(toolchain.HOST))
        with start_engine(image.read_bytes()) as engine:
            assert engine.call("model", LEVEL)["name"] == title


@pytest.mark.qemu
def test_latency_on_qemu_counts_instructions_at_400_mhz(tmp_path):
    tree = create_tree(tmp_path / "tree")
    add_level_model(tree)
    model, last_line = tree / "proj_cm55/level_model.c", "out[0] = 1.0f - out[1];"
    spin = 'int n = 200000; __asm volatile("1: subs %0, #1; bne 1b" : "+r"(n) : : "cc");'
    model.write_text(model.read_text().replace(last_line, last_line + spin))
    with start_engine(build_tree(tree, toolchain.arm_gcc()).read_bytes()) as engine:
        engine.call("select", LEVEL)
        assert steps(engine, 5)["latency_ms"] == pytest.approx(1, abs=0.002)
