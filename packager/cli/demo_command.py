from pathlib import Path
from typing import Annotated

from typer import Argument

from packager.cli.options import Json


def command(
    folder: Annotated[
        Path, Argument(metavar="DIR", file_okay=False, help="Where to copy the examples.")
    ] = Path("bento-demo"),
    as_json: Json = False,
) -> None:
    """Copy the examples into a folder, and add the fall model to a virtual board there.

    No kit and no SDK is touched.

    \b
    Example: bento-pack demo
    """
    from contextlib import chdir

    from packager.boards.board import VIRTUAL
    from packager.card.draft import Draft
    from packager.cli.install_report import add_and_report
    from packager.cli.terminal import Terminal, out
    from packager.commands.add_model import Choices, prepare
    from packager.commands.demo import MODEL, RECORDING, copy_examples
    from packager.engine.contract import PackOptions

    terminal = Terminal()
    copy_examples(folder, terminal)
    terminal.note(f"In {folder}: bento-pack add-model {MODEL} --data {RECORDING}")
    with chdir(folder):
        job = prepare(
            Draft(MODEL, interaction=terminal), PackOptions(), Choices(port=VIRTUAL), RECORDING
        )
        add_and_report(job, terminal, as_json)
    if not as_json:
        out.print(f"\nNext, in {folder}: bento-pack sim --replay {RECORDING}")
