from packager.cli.options import AllKits, AllowUserCode, Json, Port, Sdk, Yes


def command(
    sdk: Sdk = None,
    port: Port = None,
    every: AllKits = False,
    allow_user_code: AllowUserCode = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Build the firmware, flash it, and check the models that it holds.

    Example: bento-pack flash --sdk bento-firmware-template-mtb-mpy --all
    """
    from packager.cli.board_report import show_reports
    from packager.cli.terminal import Terminal
    from packager.commands.add_model import Choices, flash

    choices = Choices(sdk=sdk, port=port, all_kits=every, yes=yes, allow_user_code=allow_user_code)
    show_reports(flash(choices, Terminal()), as_json, bench=every)
