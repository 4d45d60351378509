from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from helia_aot.targets.cpus import Cpu
from packager.base.errors import InputError, PackError
from packager.cli.options import CpuOption, Json


def command(
    paths: Annotated[
        list[Path] | None,
        Argument(
            metavar="[PATH]...", exists=True, help="Models, or folders. Default: the examples."
        ),
    ] = None,
    check: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="Fail if a count is worse than in this baseline."),
    ] = None,
    update: Annotated[
        Path | None, Option(dir_okay=False, help="Write the counts to this baseline.")
    ] = None,
    cpu: CpuOption = Cpu.CORTEX_M55,
    as_json: Json = False,
) -> None:
    """Measure the cycles, RAM and flash of models, on an emulated core.

    Models for which TFLite-Micro's figures are recorded are compared with those.

    Example: bento-pack benchmark models/ --check baseline.json
    """
    from packager.cli.benchmark_report import benchmark_json, print_benchmark
    from packager.cli.terminal import Terminal, print_json
    from packager.commands.demo import examples_folder
    from packager.commands.measure.baseline import read_baseline, write_baseline
    from packager.commands.measure.benchmark import benchmark

    if cpu is Cpu.HOST and (check or update):
        raise InputError("A time on this computer never repeats exactly.", "Give --cpu a core.")
    baseline = read_baseline(check, cpu) if check else None
    run = benchmark(paths or [examples_folder()], Terminal(), cpu)
    worse = baseline.regressions(run) if baseline else []
    failed = [result.name for result in run.results if result.error]
    if update and not (worse or failed):
        write_baseline(update, run)
    if as_json:
        print_json({"passed": not (worse or failed), "worse": worse} | benchmark_json(run))
    else:
        print_benchmark(run)
    if worse:
        raise PackError(
            f"the run is worse than {check}:" + "".join(f"\n  - {line}" for line in worse),
            "If that is intended, record the new counts with --update.",
        )
    if failed:
        raise PackError(f"not measured: {', '.join(failed)}", "`bento-pack inspect` says why.")
