import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from packager.base.errors import InputError

Replay = Annotated[
    Path | None,
    Option("--replay", metavar="FILE", help="A CSV or WAV for the sensors, played in a loop."),
]
Select = Annotated[
    str | None,
    Option("--select", metavar="NAME", help="The model to run. With --replay: the newest."),
]
Once = Annotated[bool, Option("--once", help="Play the recording once, at full speed, and stop.")]
Script = Annotated[
    Path | None,
    Option("--run", exists=True, dir_okay=False, help="Run a MicroPython script, and stop."),
]
Int8Only = Annotated[bool, Option("--int8-only", help="Give staged models int8, even for floats.")]
JsonLines = Annotated[bool, Option("--json", help="Print a line of JSON for each event.")]


def command(
    replay: Replay = None,
    select: Select = None,
    once: Once = False,
    script: Script = None,
    int8_only: Int8Only = False,
    as_json: JsonLines = False,
) -> None:
    """Keep this folder's virtual board running on a serial port, until Ctrl-C.

    Example: bento-pack sim --replay fall_sample.csv
    """
    from packager.boards.installed import row_named
    from packager.boards.virtual.board import VirtualBoard
    from packager.boards.virtual.engine import Quirks
    from packager.boards.virtual.simulation import Change, Simulation
    from packager.cli.board_report import printable, verdict_text
    from packager.cli.terminal import Terminal, out
    from packager.recordings import read_recording

    if once and (script or not replay):
        raise InputError(
            "--once plays a recording and nothing else.", "Use `--replay FILE --once`."
        )
    terminal, board = Terminal(), VirtualBoard()
    board.quirks = Quirks(int8_only=int8_only)
    if replay:
        board.recording = read_recording(replay)
        for note in board.recording.notes:
            terminal.note(note)

    def show_ready(port: str | None) -> None:
        if as_json:
            out.print(json.dumps({"board": board.label, "port": port}))
        elif port:
            out.print(f"Running {board.label} on {port}")
            out.print(f"In another terminal: mpremote connect {port}\nCtrl-C stops it.")
        else:
            out.print(f"Running {board.label}. It has no serial port: use --run for a script.")

    def show_change(change: Change) -> None:
        if as_json:
            out.print(json.dumps(vars(change)))
        else:
            name = printable(change.name)
            out.print(f"{change.seconds:7.2f} s  {name}: {verdict_text(change.result)}")

    row = row_named(select, board, None) if select else None
    simulation = Simulation(board, row, show_ready, show_change, terminal)
    if once:
        simulation.play_once()
    elif script:
        simulation.run_script(script)
    else:
        with suppress(KeyboardInterrupt):
            simulation.keep_running()
