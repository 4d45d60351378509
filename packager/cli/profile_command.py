from helia_aot.targets.cpus import Cpu
from packager.cli.groups import Sizes
from packager.cli.options import Config, CpuOption, Json, ModelFile

_BAR_WIDTH = 20


def command(
    model: ModelFile,
    sizes: Sizes,
    cpu: CpuOption = Cpu.CORTEX_M55,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Count each layer's instructions and modelled cycles, on an emulated core.

    Example: bento-pack profile fall.tflite --cpu cortex-m4
    """
    from packager.cli.tables import print_table
    from packager.cli.terminal import Terminal, out, print_json
    from packager.commands.measure.cycles import Spent
    from packager.commands.measure.meter import caveat, unit_of
    from packager.commands.measure.profile import CLOCK_HZ, profile

    found, unit = profile(model, config, Terminal(), sizes, cpu), unit_of(cpu)
    units = ("instructions", unit) if unit == "cycles" else (unit,)

    def counts(spent: Spent) -> dict[str, int]:
        return {name: getattr(spent, name) for name in units}

    total = counts(found.total)
    if as_json:
        layers = [layer.as_json() | counts(spent) for layer, spent in found.layers]
        print_json({"cpu": cpu, "layers": layers, **total, "note": caveat(cpu)})
        return
    rows = []
    for layer, spent in found.layers:
        share = counts(spent)[unit] / total[unit]
        figures = layer.macs or "", *counts(spent).values(), f"{share:.0%}"
        rows.append((layer.id, layer.type, layer.output, *figures, "#" * round(share * _BAR_WIDTH)))
    heads = "id", "layer", "output", "MACs", *units, "", ""
    print_table(heads, rows, f"><<>{'>' * len(units)}><")
    said = [f"{count:,} {'modelled ' * (name == 'cycles')}{name}" for name, count in total.items()]
    if cpu is Cpu.CORTEX_M55:
        said.append(f"{1000 * total[unit] / CLOCK_HZ:.3f} ms at {CLOCK_HZ // 10**6} MHz")
    out.print(f"\nOne run: {', '.join(said)}.")
    out.print(caveat(cpu), style="dim")
