from packager.cli.options import (
    CardFlags,
    Config,
    Cpu,
    CpuName,
    Json,
    ModelFile,
    Npu,
    Original,
    with_card_flags,
)


@with_card_flags
def command(
    model: ModelFile,
    flags: CardFlags,
    cpu: Cpu = CpuName.CORTEX_M55,
    npu: Npu = False,
    original: Original = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Show a model's layers, its flash and RAM, CPU against NPU, and all that stands in its way.

    Nothing is asked or written. The card's flags, and --npu, say how the model would be packed.

    Example: bento-pack inspect fall.tflite --hop 8
    """
    from helia_aot.errors import CompileError
    from packager.cli.inspect_report import inspection_json, print_inspection
    from packager.cli.terminal import Terminal, print_json
    from packager.commands.measure.inspection import inspect

    try:
        found = inspect(model, flags, config, Terminal(), cpu, npu, original)
    except CompileError as error:
        if as_json:
            print_json({"compiles": False, "obstacles": [*map(str, error.obstacles)]})
        raise
    if as_json:
        print_json(inspection_json(found))
    else:
        print_inspection(found)
