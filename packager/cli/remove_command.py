from typing import Annotated

from typer import Argument, Option

from packager.cli.options import DryRun, Json, Port, Sdk, UnneededYes


def command(
    name: Annotated[str, Argument(metavar="NAME", help="The model's name, or its title.")],
    sdk: Sdk = None,
    port: Port = None,
    no_build: Annotated[
        bool, Option("--no-build", help="Leave the virtual board's flash as it is.")
    ] = False,
    dry_run: DryRun = False,
    yes: UnneededYes = False,
    as_json: Json = False,
) -> None:
    """Undo an install. What you changed since is kept.

    The virtual board is flashed at once. A kit keeps the model until `bento-pack flash`.
    From any other MicroPython board, named with --port, its file is deleted.

    \b
    Example: bento-pack remove fall
    """
    from packager.cli.install_report import show_outcome
    from packager.cli.module_report import show_removed
    from packager.cli.terminal import Terminal, out
    from packager.commands.add_model import Choices, remove
    from packager.commands.any_board import board_that_is_no_kit, remove_module

    choices = Choices(sdk=sdk, port=port, build=not no_build, dry_run=dry_run)
    terminal = Terminal()
    with board_that_is_no_kit(choices, terminal, works_offline=True) as board:
        if board:
            show_removed(board.name, remove_module(board, name, dry_run), dry_run, as_json)
            return
    outcome = remove(name, choices, terminal)
    if not as_json and not dry_run:
        out.print(f"Removed {outcome.plan.record.name} from {outcome.tree}.")
        if not outcome.reports:
            out.print("The board keeps it until you run `bento-pack flash`.")
    show_outcome(outcome, as_json, dry_run)
