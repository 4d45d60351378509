"""What every kind of simulation shares: its inputs, its choice of model and its reports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.base.errors import InputError, PackError
from packager.base.interaction import SILENT, Interaction
from packager.boards.check import ROWS_READ_AS_SETS, Expected, Model, Result, find_row
from packager.boards.virtual.board import VirtualBoard
from packager.boards.virtual.engine import Engine
from packager.boards.virtual.hardware import Hardware
from packager.boards.virtual.model_core import SENSORS
from packager.commands.sim.cues import Cue
from packager.engine.contract import Sensor
from packager.recordings import Recording, read_recording


@dataclass(frozen=True)
class Change:
    """A verdict that differs from the one before, `seconds` of signal after the select."""

    seconds: float
    name: str
    result: Result


@dataclass(frozen=True)
class Simulation:
    board: VirtualBoard
    recordings: Sequence[Recording] = ()  # At most one for each sensor.
    row: Expected | None = None  # To select. With a recording, the default is the newest that fits.
    script: Path | None = None
    cues: Sequence[Cue] = ()
    seconds: float | None = None  # After which it stops.
    on_change: Callable[[Change], None] = lambda change: None
    on_output: Callable[[str], None] = lambda text: None  # What the script prints.
    interaction: Interaction = SILENT

    def __post_init__(self) -> None:
        for cue in self.cues:
            if self.seconds is not None and cue.seconds >= self.seconds:
                raise InputError(
                    f'"{cue.typed}" would come after the run ends, at {self.seconds:g} s.',
                    "Give --for more seconds.",
                )

    def report_changes(self, engine: Engine) -> None:
        """Reports the changes of verdict from now on, whoever selects what."""
        winners: dict[int, int] = {}  # By row, since a set runs several.

        def watch(result: Result, seconds: float) -> None:
            row = result["index"]
            if winners.get(row) != result["top"]:
                if row == engine.active:
                    winners.clear()
                winners[row] = result["top"]
                self.on_change(Change(seconds, engine.call("model", row)["name"], result))

        engine.result_listeners.append(watch)

    def report_events(self, hardware: Hardware, note: Callable[[str], None]) -> None:
        """What a script would not notice: a model that fails, and a message that goes nowhere."""
        hardware.engine.on_failure = lambda error: note(error.problem)
        hardware.published.on_add = lambda message: note(
            "Published to {topic} on {broker} (simulated): {payload}".format_map(message)
        )

    def select(self, engine: Engine, recordings: Sequence[Recording]) -> None:
        """Starts the row that was named or, failing that, the one that the recordings are for."""
        sensors = [recording.sensor for recording in recordings]
        row = find_row(engine.models(), self.row) if self.row else self._newest(engine, sensors)
        if sensors and SENSORS[row["sensor"]] not in sensors:
            raise InputError(
                f'"{row["name"]}" takes {SENSORS[row["sensor"]]} data, and '
                f"{recordings[0].path.name} holds {sensors[0]} data.",
                "`bento-pack list` shows the rows and their sensors.",
            )
        if not engine.call("select", row["index"]):
            raise PackError(
                f'Could not start "{row["name"]}".',
                f'`bento-pack check "{row["name"]}" --port virtual` says why.',
            )

    def _newest(self, engine: Engine, sensors: Sequence[Sensor]) -> Model:
        """A stand-in only where the user has no model, and there is no choice of stand-ins."""
        fitting = [
            row
            for row in engine.models()
            if SENSORS[row["sensor"]] in sensors and row["index"] not in ROWS_READ_AS_SETS
        ]
        own = [row for row in fitting if not engine.stand_ins.covers(row)]
        names = ", ".join(f'"{row["name"]}"' for row in own or fitting)
        if not own and len(fitting) != 1:
            raise PackError(
                f"This folder's virtual board has no model of yours for {sensors[0]} data.",
                f"Add one with `bento-pack add-model`, or --select a stand-in: {names}.",
            )
        if len(own) > 1:
            self.interaction.note(f"Of {names}, the last runs. --select chooses another.")
        return (own or fitting)[-1]


def read_replays(paths: Sequence[Path], interaction: Interaction) -> list[Recording]:
    by_sensor: dict[Sensor, Recording] = {}
    for recording in map(read_recording, paths):
        if earlier := by_sensor.get(recording.sensor):
            raise InputError(
                f"{earlier.path.name} and {recording.path.name} are both {recording.sensor} "
                "recordings, and a sensor plays only one.",
                "Give one --replay for each sensor, and run `sim` again for the other file.",
            )
        by_sensor[recording.sensor] = recording
        for note in recording.notes:
            interaction.note(note)
    return [*by_sensor.values()]
