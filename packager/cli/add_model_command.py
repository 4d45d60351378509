from pathlib import Path
from typing import Annotated

from packager.cli.groups import Installing, ModelAndCard, Packing
from packager.cli.options import Json, existing_file

Data = Annotated[
    Path | None,
    existing_file(
        "--data", "A recording to check the declared units against. The virtual board replays it."
    ),
]


def command(
    draft: ModelAndCard,
    options: Packing,
    choices: Installing,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Pack a model, install it, build, flash, and get a verdict from the board.

    MODEL is a .tflite, a Ready Model .a or a DEEPCRAFT Studio .c export. With no SDK and no kit,
    it goes to a virtual board, kept in .bento/ in this folder. Any other MicroPython board, named
    with --port, gets it as a native module, with no firmware build.

    \b
    Example: bento-pack add-model fall.tflite
    Example: bento-pack add-model fall.tflite --port /dev/ttyACM0
    Example: bento-pack add-model fall.tflite --sdk ~/bento-firmware-template-mtb-mpy
    """
    from packager.cli.install_report import add_and_report
    from packager.cli.module_report import show_added
    from packager.commands.add_model import prepare
    from packager.commands.any_board import add_module, board_that_is_no_kit

    with board_that_is_no_kit(choices, draft.interaction, works_offline=True) as board:
        if board:
            show_added(add_module(board, draft, options, choices, data), as_json)
            return
    add_and_report(prepare(draft, options, choices, data), draft.interaction, as_json)
