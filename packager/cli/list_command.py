from packager.cli.options import AllKits, Json, Port, Sdk


def command(
    port: Port = None, all_kits: AllKits = False, sdk: Sdk = None, as_json: Json = False
) -> None:
    """Show the board's edge_ai.models().

    The board is the kit that is plugged in, or else this folder's virtual board.

    Example: bento-pack list --port virtual
    """
    from packager.boards.deploy import check_boards
    from packager.boards.target import find_boards, find_sdk
    from packager.cli.board_report import raise_failures, show_models
    from packager.cli.terminal import Terminal, print_json
    from packager.commands.add_model import Choices
    from packager.commands.any_board import board_that_is_no_kit, survey

    terminal = Terminal()
    with board_that_is_no_kit(Choices(port=port, all_kits=all_kits), terminal) as board:
        if board:
            reports = [survey(board)]
        else:
            boards = find_boards(find_sdk(sdk), port, all_kits, terminal)
            reports = check_boards(boards, [], terminal)
    if as_json and all_kits:
        print_json({"boards": [report.as_json() for report in reports]})
    elif as_json:
        print_json(reports[0].models)
    else:
        for report in reports:
            if not report.failure:
                show_models(report.board, report.models)
    raise_failures(reports)
