from pathlib import Path
from typing import Annotated

from typer import Option

from packager.cli.options import (
    AllKits,
    AllowUserCode,
    CardFlags,
    Config,
    Cpu,
    CpuName,
    DryRun,
    Json,
    ModelFile,
    NoBuild,
    NoFlash,
    Npu,
    Original,
    Port,
    Route,
    Sdk,
    Slot,
    Yes,
    with_card_flags,
)

Data = Annotated[
    Path | None,
    Option(
        "--data",
        exists=True,
        dir_okay=False,
        help="A recording to check the declared units against. The virtual board replays it.",
    ),
]


@with_card_flags
def command(
    model: ModelFile,
    flags: CardFlags,
    data: Data = None,
    cpu: Cpu = CpuName.CORTEX_M55,
    npu: Npu = False,
    original: Original = None,
    config: Config = None,
    sdk: Sdk = None,
    route: Route = None,
    slot: Slot = None,
    port: Port = None,
    all_kits: AllKits = False,
    no_build: NoBuild = False,
    no_flash: NoFlash = False,
    dry_run: DryRun = False,
    allow_user_code: AllowUserCode = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Pack a model, install it, build, flash, and get a verdict from the board.

    MODEL is a .tflite, a Ready Model .a or a DEEPCRAFT Studio .c export. With no SDK and no kit,
    it goes to a virtual board, kept in .bento/ in this folder.

    \b
    Example: bento-pack add-model fall.tflite
    Example: bento-pack add-model fall.tflite --sdk ~/bento-firmware-template-mtb-mpy
    """
    from packager.cli.install_report import add_and_report
    from packager.cli.terminal import Terminal
    from packager.commands.add_model import Choices, prepare
    from packager.engine.contract import PackOptions

    choices = Choices(
        sdk=sdk,
        route=route.value if route else None,
        slot=slot,
        port=port,
        all_kits=all_kits,
        build=not no_build,
        flash=not no_flash,
        dry_run=dry_run,
        yes=yes,
        allow_user_code=allow_user_code,
    )
    terminal = Terminal()
    options = PackOptions(cpu=cpu, npu=npu, original=original, config=config)
    add_and_report(prepare(model, flags, options, choices, data, terminal), terminal, as_json)
