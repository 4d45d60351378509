from dataclasses import replace

from packager.cli.groups import ModelAndCard, Packing
from packager.cli.options import Json, OutputFolder, Yes


def command(
    draft: ModelAndCard,
    output: OutputFolder,
    options: Packing,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Write a model's C pack: the four AIM_ functions and its registry row.

    MODEL is a .tflite, a Ready Model .a or a DEEPCRAFT Studio .c export.

    \b
    Example: bento-pack pack fall.tflite -o fall_pack --labels normal,fall --units sensors
    """
    from packager.base.output_folder import write_folder
    from packager.cli.pack_summary import print_summary, summary_json
    from packager.cli.terminal import out, print_json
    from packager.outputs.pack import make_pack

    pack = make_pack(draft, replace(options, yes=yes))
    write_folder(output, pack.files)
    if as_json:
        print_json(summary_json(pack) | {"folder": str(output)})
        return
    print_summary(pack)
    out.print(
        f"Wrote {len(pack.files)} files to {output}; weights and buffers take "
        f"{pack.weights_bytes:,} bytes.\nCall {pack.name}_register() from a task, or paste the "
        f"row from {pack.name}_row.txt."
    )
