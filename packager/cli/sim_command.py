import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from packager.base.errors import InputError
from packager.cli.options import existing_file

if TYPE_CHECKING:
    from packager.cli.sim_report import SimReport
    from packager.commands.sim.simulation import Simulation

Replays = Annotated[
    list[Path] | None,
    Option("--replay", metavar="FILE", help="A CSV or WAV, played in a loop. One for each sensor."),
]
Select = Annotated[
    str | None,
    Option("--select", metavar="NAME", help="The model to run. With --replay: the newest."),
]
Once = Annotated[bool, Option("--once", help="Play the recording once, at full speed, and stop.")]
Script = Annotated[Path | None, existing_file("--run", "A MicroPython script to run.")]
Screen = Annotated[bool, Option("--screen", help="Show the kit's screen in a browser.")]
Taps = Annotated[
    list[str] | None,
    Option("--tap", metavar="TEXT@SECONDS", help="Tap a button or a dropdown's option."),
]
BenchChanges = Annotated[
    list[str] | None,
    Option("--bench", metavar="WHAT@SECONDS", help="Such as shake@2, cough@5 or humidity=80@1."),
]
Seconds = Annotated[
    float | None,
    Option("--for", metavar="SECONDS", help="Stop after this much of the board's time."),
]
Int8Only = Annotated[bool, Option("--int8-only", help="Give staged models int8, even for floats.")]
JsonLines = Annotated[bool, Option("--json", help="Print a line of JSON for each event.")]


def command(
    replays: Replays = None,
    select: Select = None,
    once: Once = False,
    script: Script = None,
    screen: Screen = False,
    taps: Taps = None,
    bench_changes: BenchChanges = None,
    seconds: Seconds = None,
    int8_only: Int8Only = False,
    as_json: JsonLines = False,
) -> None:
    """Run this folder's virtual board: in a browser, with a script, or on a serial port.

    Example: bento-pack sim --screen --run fall_screen.py
    """
    from packager.boards.installed import row_named
    from packager.boards.virtual.board import VirtualBoard
    from packager.cli.sim_report import SimReport
    from packager.commands.sim import headless, replay
    from packager.commands.sim.cues import parse_bench_change, parse_tap
    from packager.commands.sim.simulation import Simulation, read_replays

    if once and (not replays or any([script, screen, taps, bench_changes, seconds is not None])):
        raise InputError(
            "--once plays a recording and nothing else.", "Use `--replay FILE --once`."
        )
    if taps and not script:
        raise InputError("--tap needs a script that makes the widgets.", "Add `--run SCRIPT`.")
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"--for is {seconds:g}.", "Give a number of seconds above 0.")
    report, board = SimReport(as_json), VirtualBoard(int8_only=int8_only)
    simulation = Simulation(
        board,
        cues=[*map(parse_bench_change, bench_changes or ()), *map(parse_tap, taps or ())],
        recordings=read_replays(replays or (), report),
        row=row_named(select, board, None) if select else None,
        script=script,
        seconds=seconds,
        on_change=report.show_change,
        on_output=report.show_output,
        interaction=report,
    )
    if once:
        replay.play_once(simulation)
    elif script and not screen:
        report.show_outcome(headless.run_script(simulation))
    else:
        with suppress(KeyboardInterrupt):
            (_show_screen if screen else _keep_running)(simulation, report)


def _keep_running(simulation: "Simulation", report: "SimReport") -> None:
    from packager.commands.sim.live import LiveBoard

    live = LiveBoard(simulation)
    is_open_ended = simulation.seconds is None and not simulation.cues
    live.keep_running(
        lambda: report.show_ready(simulation.board.label, live.port),
        offers_prompt=report.can_ask and is_open_ended,
    )


def _show_screen(simulation: "Simulation", report: "SimReport") -> None:
    from packager.commands.sim.live import LiveBoard
    from packager.commands.sim.screen.server import serving

    live = LiveBoard(simulation)
    with serving(live) as server:

        def on_ready() -> None:
            report.show_ready(simulation.board.label, live.port, server.address)
            if not report.as_json:
                server.open_browser_once()

        live.keep_running(on_ready, offers_prompt=False)
