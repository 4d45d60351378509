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

    \b
    Example: bento-pack remove fall
    """
    from packager.cli.install_report import show_outcome
    from packager.cli.terminal import Terminal, out
    from packager.commands.add_model import Choices, remove

    choices = Choices(sdk=sdk, port=port, build=not no_build, dry_run=dry_run)
    outcome = remove(name, choices, Terminal())
    if not as_json and not dry_run:
        out.print(f"Removed {outcome.plan.record.name} from {outcome.tree}.")
        if not outcome.reports:
            out.print("The board keeps it until you run `bento-pack flash`.")
    show_outcome(outcome, as_json, dry_run)
