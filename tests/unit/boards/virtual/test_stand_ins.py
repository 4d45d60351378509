"""Each built-in row recognises its own signal on the bench, and no other."""

from itertools import groupby

import pytest

from packager.boards.virtual import stand_ins
from packager.boards.virtual.bench.controls import ACTIONS
from packager.boards.virtual.engine import STEPS_PER_SECOND
from packager.boards.virtual.power import start_engine
from packager.boards.virtual.stand_ins import StandIns, empty_slots
from packager.boards.virtual.tree import create_tree
from packager.engine.slots import SLOTS
from packager.native.toolchain import HOST

LABEL_OF_ACTION = {
    "motion": {"shake": "shaking", "circle": "circle"},
    "audio": {"cry": "baby_cry"},
    "radar": {"push": "Push", "hand-circle": "Circle"},
    "cough": {"cough": "cough"},
    "alarm": {"alarm": "alarm"},
    "siren": {"siren": "sirens"},
}
LEVEL = 6


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def engine(level_image, cache, monkeypatch):
    monkeypatch.setattr(stand_ins, "cache_folder", lambda: cache)  # So that today's compiler packs.
    image = level_image().read_bytes()
    with start_engine(image, stand_ins=StandIns(SLOTS.values(), HOST)) as running:
        yield running


def results(engine, seconds):
    engine.result_listeners[:] = [lambda result, _: found.append(result)]
    found = []
    for _ in range(round(seconds * STEPS_PER_SECOND)):
        engine.step()
    return found


@pytest.mark.parametrize(
    "name",
    [name if name == "motion" else pytest.param(name, marks=pytest.mark.slow) for name in SLOTS],
)
def test_a_row_tells_the_benchs_signals_apart(engine, name):
    slot, row = SLOTS[name], [*SLOTS].index(name)
    assert engine.call("select", row)
    for action in (a for a in ACTIONS if ACTIONS[a].sensor is slot.sensor and a != "fall"):
        engine.bench.control(action)
        settled = results(engine, 2.9)[-8:]
        assert {r["label"] for r in settled} == {LABEL_OF_ACTION[name].get(action, slot.labels[0])}
        assert all(r["index"] == row and r["latency_ms"] > 0 for r in settled)


def test_a_stand_in_behaves_as_a_row_of_the_board(engine):
    assert engine.call("select", 0)
    assert (engine.call("active"), engine.call("diag")["last_init_rc"]) == (0, 0)
    assert not engine.call("select", 40) and engine.call("active") == 0
    assert len(results(engine, 1)) == 1
    engine.call("unload", 0)
    engine.call("stop")
    assert not results(engine, 1)
    engine.call("unload", 0)
    assert engine.call("diag").items() >= {"unload_refused": 1, "unload_done": 1}.items()
    assert engine.call("define_set", 253, [0, LEVEL]) and engine.call("select", 13)
    assert engine.call("active") == 253
    rows = [row for row, _ in groupby(result["index"] for result in results(engine, 1.1))]
    assert rows == [LEVEL, 0, LEVEL, 0]  # Unloading emptied the stand-in's window.


def test_a_slot_that_holds_the_users_file_gets_none(tmp_path):
    tree = create_tree(tmp_path / "tree")
    (tree / "proj_cm55/modules/ai_models/model_cough.c").touch()
    assert set(SLOTS) - {slot.name for slot in empty_slots(tree)} == {"cough"}
