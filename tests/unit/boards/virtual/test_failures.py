"""What goes wrong on a running board is said, and nothing else runs in its place."""

from pathlib import Path

import numpy as np
import pytest

from packager.base.errors import InputError, PackError
from packager.boards.virtual.bench.bench import Bench
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.power import start_engine
from packager.boards.virtual.stand_ins import StandIns
from packager.commands.sim.simulation import Simulation
from packager.engine.contract import Sensor
from packager.engine.slots import SLOTS
from packager.recordings.recording import recording_in_memory

LEVEL = 6


def recording(frames):
    return recording_in_memory(Path("log.csv"), Sensor.IMU, np.zeros((frames, 6)))


def test_a_model_that_fails_to_load_is_reported_and_not_replaced(level_image):
    simulation, notes = Simulation(board=None), []
    image = level_image(ON_INIT="return -7").read_bytes()
    with start_engine(image, stand_ins=StandIns(SLOTS.values())) as engine:
        simulation.report_events(Hardware(engine), notes.append)
        with pytest.raises(PackError, match='Could not start "Level"'):
            simulation.select(engine, [recording(1)])
        assert (engine.call("active"), engine.stand_ins.started) == (-1, {})
    assert notes == ["edge_ai.select(6) failed: its init gave -7."]


def test_a_crash_is_reported_once_and_the_sensors_go_on(level_image):
    failures = []
    with start_engine(level_image().read_bytes()) as engine:
        engine.on_failure = failures.append
        engine.call("select", LEVEL)
        engine._core._cm55._process.kill()
        engine.bench.control("roll", 90)
        for _ in range(3):
            engine.step()
        assert engine.call("motion")[1] == pytest.approx(9.8, abs=0.1)
    assert ["model link timeout" in failure.problem for failure in failures] == [True]


def test_an_empty_recording_is_refused():
    with pytest.raises(InputError, match="holds no frames"):
        Bench([recording(0)])
