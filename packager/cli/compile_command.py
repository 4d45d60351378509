from typing import Annotated

from typer import Option

from helia_aot.targets.cpus import Cpu
from packager.cli.groups import Sizes
from packager.cli.options import Config, CpuOption, Json, ModelFile, Npu, OutputFolder


def command(
    model: ModelFile,
    output: OutputFolder,
    sizes: Sizes,
    prefix: Annotated[
        str | None, Option("--prefix", help="Starts every C name. Default: the file's name.")
    ] = None,
    cpu: CpuOption = Cpu.CORTEX_M55,
    npu: Npu = False,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Compile a model to a C module, for any firmware.

    Example: bento-pack compile fall.tflite -o fall_c --prefix fall
    """
    from packager import api
    from packager.cli.terminal import err, out, print_json

    module = api.compile(
        model, output, prefix=prefix, cpu=cpu, npu=npu, config=config, **sizes.given
    )
    if npu:
        from packager.outputs.npu.module import UNTRIED

        err.print(UNTRIED)
    kernels = {kernel.name: kernel.form for kernel in module.kernels}
    if as_json:
        memory = {"weights_bytes": module.weights_bytes, "ram_bytes": module.ram_bytes}
        print_json(
            {"folder": str(output), "files": sorted(module.files), **memory, "kernels": kernels}
        )
    else:
        tuned = sum(kernel.form != "portable" for kernel in module.kernels)
        layers, routines = len(module.layers), len(kernels)
        out.print(
            f"Wrote {output}: {layers} layer{'s' * (layers != 1)}, "
            f"{routines} kernel{'s' * (routines != 1)} ({tuned} in assembly), "
            f"{module.weights_bytes:,} bytes of weights, {module.ram_bytes:,} bytes of "
            f"RAM.\nStart at {module.options.prefix}_model.h."
        )
