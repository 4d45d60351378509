from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from helia_aot.targets.cpus import Cpu
from packager.cli.groups import ModelAndCard
from packager.cli.options import AllowUserCode, CpuOption, DataFiles, Json, MoreData, UnneededYes

if TYPE_CHECKING:
    from packager.commands.quantize.run import Quantized

Output = Annotated[
    Path, Option("-o", "--output", metavar="FILE.tflite", help="Its card is written beside it.")
]
MaxLoss = Annotated[
    float,
    Option("--max-loss", metavar="POINTS", help="Write nothing if accuracy falls by more."),
]


def command(
    draft: ModelAndCard,
    data: DataFiles,
    output: Output,
    more: MoreData = None,
    max_loss: MaxLoss = 2.0,
    cpu: CpuOption = Cpu.CORTEX_M55,
    allow_user_code: AllowUserCode = False,
    yes: UnneededYes = False,
    as_json: Json = False,
) -> None:
    """Make a full int8 model of a float one, calibrated through its card on a recording.

    Example: bento-pack quantize model.keras --data gestures.csv -o model_int8.tflite
    """
    from packager.cli.terminal import err, out, print_json
    from packager.commands.quantize.run import QuantizeOptions, quantize

    chosen = QuantizeOptions(cpu, max_loss, allow_user_code)
    found = quantize(draft, [*data, *(more or ())], output, chosen)
    if as_json:
        written = [*map(str, found.written)]
        print_json(asdict(found) | {"cpu": cpu, "passed": not found.failure, "written": written})
    else:
        _print_figures(found, cpu)
    if found.failure:
        err.print(f"error: {found.failure}\nNothing was written. Raise --max-loss to accept it.")
        raise Exit(1)
    if not as_json:
        out.print(f"Wrote {' and '.join(map(str, found.written))}.")


def _print_figures(found: "Quantized", cpu: Cpu) -> None:
    from packager.cli.tables import print_table
    from packager.cli.terminal import out
    from packager.commands.measure.meter import caveat, unit_of

    before, after = found.before, found.after
    rows: list[tuple[object, ...]] = [
        (name, was, now, f"{was / max(now, 1):.1f}x")
        for name, was, now in (
            (f"{unit_of(cpu)} on {cpu}", before.cycles, after.cycles),
            ("weights" if before.is_estimate else "flash", before.flash, after.flash),
            ("RAM", before.ram, after.ram),
        )
    ]
    shares = (
        ("accuracy", before.accuracy, after.accuracy),
        ("balanced accuracy", before.balanced_accuracy, after.balanced_accuracy),
        ("agreement", 1.0, found.agreement),
    )
    rows += [(name, f"{was:.1%}", f"{now:.1%}", "") for name, was, now in shares if now is not None]
    for note in found.notes:
        out.print(note)
    print_table(("", "float", "int8", "gain"), rows, "<>>>")
    out.print(
        f"On the {found.examples:,} inputs that it was calibrated on, an output changes by "
        f"{found.largest_difference:.2g} at most."
    )
    estimate = "With no QEMU or GCC to count them, the cycles are the compiler's rough estimate."
    out.print(estimate if before.is_estimate else caveat(cpu), style="dim")
