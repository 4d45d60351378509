from typing import Annotated

from typer import Argument

from packager.cli.options import AllKits, Json, Port, Sdk


def command(
    name: Annotated[str, Argument(help="A model's name, or its row's: fall, 'Fall Detection'.")],
    port: Port = None,
    every: AllKits = False,
    sdk: Sdk = None,
    as_json: Json = False,
) -> None:
    """Select a model on the board, and wait for a verdict.

    Example: bento-pack check fall
    """
    from packager.boards.deploy import check_boards
    from packager.boards.installed import row_named
    from packager.boards.target import find_boards, find_sdk
    from packager.cli.board_report import show_reports
    from packager.cli.module_report import show_checked
    from packager.cli.terminal import Terminal
    from packager.commands.add_model import Choices
    from packager.commands.any_board import board_that_is_no_kit, check

    terminal, tree = Terminal(), find_sdk(sdk)
    with board_that_is_no_kit(Choices(port=port, all_kits=every), terminal) as board:
        if board:
            show_checked(check(board, name), as_json)
            return
    boards = find_boards(tree, port, every, terminal)
    reports = check_boards(boards, [row_named(name, boards[0], tree)], terminal)
    show_reports(reports, as_json, bench=every)
