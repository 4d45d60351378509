"""`sim --once`: plays each recording through, as fast as it can, on a board of its own."""

from packager.base.errors import InputError
from packager.boards.virtual.cm55 import is_for_cortex_m
from packager.commands.sim.simulation import Simulation
from packager.engine.contract import Sensor
from packager.recordings import Recording

# Beyond these lengths, building for this computer takes less time than QEMU would.
LONG_SECONDS = {Sensor.IMU: 600, Sensor.MIC: 60, Sensor.RADAR: 60}


def play_once(simulation: Simulation) -> None:
    board, interaction = simulation.board, simulation.interaction
    if simulation.row and len(simulation.recordings) > 1:
        raise InputError(
            "--select names one model, which cannot hear recordings of several sensors.",
            "Give --once a single --replay, or leave --select out.",
        )
    flashed = board.image(interaction)
    for recording in simulation.recordings:
        image = _quickest_image(simulation, flashed, recording)
        with board.start_engine(image, None, interaction) as engine:
            simulation.report_changes(engine)
            simulation.select(engine, [recording])
            for block in recording.blocks():
                engine.feed(recording.sensor, block)
            if not engine.call("result"):
                raise InputError(
                    f"{recording.path.name} ended after {recording.seconds:g} s, "
                    "before the model's first verdict.",
                    "Give a recording that is longer than the model's window.",
                )


def _quickest_image(simulation: Simulation, flashed: bytes, recording: Recording) -> bytes:
    if recording.seconds <= LONG_SECONDS[recording.sensor] or not is_for_cortex_m(flashed):
        return flashed
    if native := simulation.board.image_for_this_computer(simulation.interaction):
        simulation.interaction.note(
            f"{recording.path.name} is long, so the model's portable C runs on this computer "
            "in place of QEMU. latency_ms is this computer's."
        )
    return native or flashed
