from packager.cli.groups import ModelAndCard, Packing
from packager.cli.options import Json


def command(draft: ModelAndCard, options: Packing, as_json: Json = False) -> None:
    """Show a model's layers, its flash and RAM, CPU against NPU, and all that stands in its way.

    Nothing is asked or written. The card's flags, and --npu, say how the model would be packed.

    Example: bento-pack inspect fall.tflite --hop 8
    """
    from helia_aot.errors import CompileError
    from packager.cli.inspect_report import inspection_json, print_inspection
    from packager.cli.terminal import print_json
    from packager.commands.measure.inspection import inspect

    try:
        found = inspect(draft, options)
    except CompileError as error:
        if as_json:
            print_json({"compiles": False, "obstacles": [*map(str, error.obstacles)]})
        raise
    if as_json:
        print_json(inspection_json(found))
    else:
        print_inspection(found)
