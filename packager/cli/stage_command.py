from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from packager.cli.groups import ModelAndCard
from packager.cli.options import AllKits, Json, Port, Sdk, UnneededYes, existing_file

Output = Annotated[
    Path | None,
    Option("-o", "--output", metavar="FILE", help="Write the container, and load nothing."),
]
Data = Annotated[
    Path | None,
    existing_file(
        "--data", "A recording to check the declared units and the rewritten model against."
    ),
]

_UNTRIED = "Staging has never run on a real kit: the stage_* calls are inferred from their names."


def command(
    draft: ModelAndCard,
    output: Output = None,
    data: Data = None,
    port: Port = None,
    all_kits: AllKits = False,
    sdk: Sdk = None,
    yes: UnneededYes = False,
    as_json: Json = False,
) -> None:
    """Load an IMU model on the board in seconds, with no rebuild. It lasts until a reset.

    With no kit plugged in, it goes to the virtual board that `bento-pack sim` keeps running.

    \b
    Example: bento-pack stage model_int8.tflite --labels idle,circle,shaking
    """
    from packager.base.output_folder import write_file
    from packager.boards.deploy import on_each_board
    from packager.boards.staging import upload
    from packager.boards.target import find_boards, find_sdk
    from packager.boards.virtual.board import VirtualBoard
    from packager.cli.board_report import show_reports
    from packager.cli.pack_summary import print_settings, settings_json
    from packager.cli.terminal import out, print_json
    from packager.outputs.staged.container import is_container
    from packager.outputs.staged.make import prepare

    terminal = draft.interaction
    prepared = prepare(draft, data)
    container = prepared.container
    facts = {
        "settings": settings_json(prepared.settings),
        "bytes": container.size,
        "agreement": asdict(prepared.agreement),
    }
    if not as_json:
        print_settings(prepared.settings)
        out.print(f"In LiteRT, the rewritten model gives {prepared.agreement.describe()}.")
    if output:
        write_file(output, container.encode(), is_container)
        if as_json:
            print_json(facts | {"file": str(output)})
        else:
            out.print(f"Wrote {output}: {container.size:,} bytes, unsigned.")
        terminal.note(f"It takes float32, which no kit's loader has been seen to run. {_UNTRIED}")
        return
    boards = find_boards(find_sdk(sdk), port, all_kits, terminal)
    lifetime = "A staged model is gone after a reset. `bento-pack add-model` installs it for good."
    if isinstance(board := boards[0], VirtualBoard) and not board.sim.port():
        board.recording = prepared.recording
        lifetime = (
            "A staged model is gone after a reset, and the virtual board was on only for this "
            "check. To keep the row, run `bento-pack sim` in another terminal first."
        )
    reports = on_each_board(boards, partial(upload, container=container, ui=terminal), terminal)
    show_reports(reports, as_json, facts, bench=all_kits)
    terminal.note(f"{lifetime}\n{_UNTRIED}")
