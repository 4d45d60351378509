from pathlib import Path
from typing import Annotated

from typer import Option

from helia_aot.targets.cpus import Cpu
from packager.cli.groups import ModelAndCard
from packager.cli.options import Config, Json


def command(
    draft: ModelAndCard,
    arch: Annotated[
        str | None,
        Option("--arch", help="armv6m, armv7m, armv7emsp, armv7emdp, rv32imc or x64."),
    ] = None,
    cpu: Annotated[
        Cpu | None, Option("--cpu", help="The core, in place of --arch. cortex-m55 adds Helium.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE.mpy", help="Default: NAME.mpy.")
    ] = None,
    c_module: Annotated[
        Path | None,
        Option("--c-module", metavar="DIR", help="Write a USER_C_MODULES folder instead."),
    ] = None,
    edge_ai: Annotated[
        bool, Option("--edge-ai", help="Write edge_ai.py too, beside the module.")
    ] = False,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Make a model into a MicroPython module, for any board.

    `add-model --port` does this too, and asks the board for its architecture.

    \b
    Example: bento-pack mpy fall.tflite --arch armv6m -o fall.mpy
    Example: bento-pack mpy fall.tflite --c-module modules
    """
    from packager.base.errors import InputError
    from packager.cli.module_report import show_c_module, show_file
    from packager.commands.mpy import write_mpy, write_user_c_module
    from packager.engine.contract import PackOptions

    options = PackOptions(config=config)
    if c_module and output:
        raise InputError("-o and --c-module exclude each other.", "Give one of them.")
    if c_module:
        show_c_module(write_user_c_module(draft, options, arch, cpu, c_module), c_module, as_json)
    else:
        show_file(*write_mpy(draft, options, arch, cpu, output, edge_ai), as_json)
