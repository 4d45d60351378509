from packager.cli.groups import Sizes
from packager.cli.options import Config, Json, ModelFile

_BAR_WIDTH = 20


def command(model: ModelFile, sizes: Sizes, config: Config = None, as_json: Json = False) -> None:
    """Count each layer's instructions and modelled cycles, on an emulated Cortex-M55.

    Example: bento-pack profile fall.tflite
    """
    from dataclasses import asdict

    from packager.cli.tables import print_table
    from packager.cli.terminal import Terminal, out, print_json
    from packager.commands.measure.profile import CAVEAT, CLOCK_HZ, profile

    found = profile(model, config, Terminal(), sizes)
    if as_json:
        layers = [asdict(layer) | asdict(spent) for layer, spent in found.layers]
        print_json({"layers": layers, **asdict(found.total), "note": CAVEAT})
        return
    rows = []
    for layer, spent in found.layers:
        share = spent.cycles / found.total.cycles
        counts = layer.macs or "", spent.instructions, spent.cycles
        bar = "#" * round(share * _BAR_WIDTH)
        rows.append((layer.id, layer.type, layer.output, *counts, f"{share:.0%}", bar))
    print_table(
        ("id", "layer", "output", "MACs", "instructions", "cycles", "", ""), rows, "><<>>>><"
    )
    out.print(
        f"\nOne run: {found.total.instructions:,} instructions, {found.total.cycles:,} modelled "
        f"cycles, {found.milliseconds:.3f} ms at {CLOCK_HZ // 10**6} MHz."
    )
    out.print(CAVEAT, style="dim")
