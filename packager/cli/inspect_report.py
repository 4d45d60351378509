"""The findings of `inspect`, on a terminal or as JSON."""

from dataclasses import asdict
from textwrap import indent

from helia_aot.air.graph import Tensor
from helia_aot.arithmetic import ceil_div
from packager.cli.pack_summary import print_summary, summary_json
from packager.cli.tables import print_table
from packager.cli.terminal import out, printable, printable_lines
from packager.commands.measure.inspection import (
    CODE_THAT_BROKE_THE_LINK,
    ArenaPicture,
    Inspection,
    Placement,
)
from packager.commands.measure.npu_comparison import CAVEAT, Comparison
from packager.engine.contract import WEIGHTS_SECTION
from packager.sdk.limits import WEIGHTS_FREE_WITH_SIX_MODELS

_PICTURE_WIDTH = 48


def inspection_json(found: Inspection) -> dict[str, object]:
    graph, sizes = found.module.model.main, found.footprint
    free = {"weights_section_free": WEIGHTS_FREE_WITH_SIX_MODELS}
    return {
        "compiles": True,
        "cpu": found.module.options.cpu,
        "inputs": [*map(_port_json, graph.inputs)],
        "outputs": [*map(_port_json, graph.outputs)],
        "layers": [layer.as_json() for layer in found.layers],
        "macs": found.macs,
        "kernels": [asdict(k) | {"helium": k.form == "helium"} for k in found.kernels],
        "compiler": found.compiler,
        "flash_bytes": sizes.flash,
        "weights_bytes": sizes.weights,
        "code_bytes": sizes.code,
        "ram_bytes": sizes.ram,
        "arenas": [
            {"name": arena.name, "size": arena.size, "in_use": arena.in_use}
            for arena in found.arenas
        ],
        "banks": [asdict(use.bank) | {"size": use.size} for use in found.module.banks],
        "pack": found.pack and summary_json(found.pack),
        "board": found.placement and asdict(found.placement) | free,
        "npu": found.comparison and asdict(found.comparison),
        "obstacles": found.obstacles,
    }


def print_inspection(found: Inspection) -> None:
    graph = found.module.model.main
    for kind, tensors in ("Input ", graph.inputs), ("Output", graph.outputs):
        for tensor in tensors:
            scale = f", scale {tensor.scale:.6g}, zero point {tensor.zero_point}"
            out.print(f"{kind} {tensor.describe()}{scale * bool(tensor.quant)}")
    _print_layers(found)
    for arena in found.arenas:
        _print_arena(arena, found)
    kernels = [(k.name, _form(k.form), k.size) for k in found.kernels]
    if kernels:
        out.print()
        print_table(("Linked kernels", "", "bytes"), kernels, "<<>")
    _print_memory(found)
    if found.placement:
        _print_placement(found.placement, "as a pack" if found.pack else "the module alone")
    if found.comparison:
        _print_comparison(found.comparison)
    if found.pack:
        out.print("\nAs a pack", style="bold")
        print_summary(found.pack)
    _print_verdict(found)


def _port_json(tensor: Tensor) -> dict[str, object]:
    port = {"name": tensor.name, "dtype": tensor.dtype, "shape": tensor.shape}
    return port | ({"scale": tensor.scale, "zero_point": tensor.zero_point} if tensor.quant else {})


def _form(form: str) -> str:
    return {"portable": "C", "helium": "Helium"}.get(form, form)


def _print_layers(found: Inspection) -> None:
    rows = [
        (it.id, it.type, it.output, it.macs or "", _form(it.form) * bool(it.kernel), it.kernel)
        for it in found.layers
    ]
    out.print()
    print_table(("id", "layer", "output", "MACs", "kernel", ""), rows, "><<><<")
    is_open = any(len(node.subgraphs) > 1 for node in found.module.model.nodes)
    looped = " A branch, or a loop that the data ends, is counted once." * is_open
    out.print(
        f"{found.macs:,} MACs.{looped} Nodes not listed were fused or need no code.",
        style="dim",
    )


def _print_arena(arena: ArenaPicture, found: Inspection) -> None:
    """A row for each layer, with addresses from left to right."""
    full, empty = "█·" if out.encoding.startswith("utf") else "#."
    peak, rows = max(arena.in_use, default=0), []
    for layer, spans, used in zip(found.layers, arena.spans, arena.in_use, strict=True):
        cells = [empty] * _PICTURE_WIDTH
        for span in spans:
            first = span.start * _PICTURE_WIDTH // arena.size
            stop = ceil_div(span.stop * _PICTURE_WIDTH, arena.size)
            cells[first:stop] = full * (stop - first)
        rows.append((layer.id, "".join(cells), used, "peak" * (used == peak)))
    out.print()
    title = f"{arena.name} over time, 0 to {arena.size:,} bytes"
    print_table(("id", title, "in use", ""), rows, "><><")


def _print_memory(found: Inspection) -> None:
    sizes, module = found.footprint, found.module
    regions = " + ".join(f"{region.name} {region.size:,}" for region in module.plan.regions)
    rows = [
        ("Flash", sizes.flash, f"weights {sizes.weights:,} + code {sizes.code:,}"),
        ("RAM", sizes.ram, f"{regions}, without the stack"),
    ]
    for use in module.banks:
        budget = "no budget" if use.bank.budget is None else f"of {use.bank.budget:,}"
        rows.append(
            (
                f"Bank {use.bank.name}",
                use.size,
                f"{budget}, in {use.bank.section or 'the usual section'}",
            )
        )
    out.print()
    is_linked = module.options.cpu != "host"
    method = f"linked by {found.compiler} -Os" if is_linked else "the host's code is not measured"
    print_table(("Module", "bytes", method), rows, "<><")


def _print_placement(placed: Placement, subject: str) -> None:
    free = WEIGHTS_FREE_WITH_SIX_MODELS
    share = placed.weights_section / free
    rows = [
        (
            WEIGHTS_SECTION,
            placed.weights_section,
            f"weights and buffers: {share:.0%} of {free:,} free",
        ),
        (
            "Below the wall",
            placed.below_wall,
            f"code: {CODE_THAT_BROKE_THE_LINK:,} is known to be too much",
        ),
        ("DTCM", placed.dtcm, "variables"),
    ]
    out.print()
    print_table(("On the board", "bytes", subject), rows, "<><")


def _print_comparison(found: Comparison) -> None:
    out.print()
    if found.cpu and found.npu:
        rows = [
            (name, it.cycles, f"{it.milliseconds:.3f}", it.weights_bytes, it.ram_bytes, it.method)
            for name, it in (("CPU", found.cpu), ("NPU", found.npu))
        ]
        print_table(("One window", "cycles", "ms", "weights", "RAM", ""), rows, "<>>>><")
        for reason in found.left_on_cpu:
            out.print(f"Not on the NPU, {printable(reason)}")
        out.print(CAVEAT, style="dim")
    out.print(f"Recommended: the {found.recommended.upper()}. {printable_lines(found.reason)}")


def _print_verdict(found: Inspection) -> None:
    if found.obstacles:
        out.print("\nIt compiles. In the way of add-model:", style="bold")
        for obstacle in found.obstacles:
            out.print(f"  - {indent(printable_lines(obstacle), '    ').lstrip()}")
    elif found.pack and found.pack.assumptions:
        out.print("\nIt runs on the virtual board. For a kit, settle what is ASSUMED above.")
    else:
        out.print("\nNothing stands in the way.", style="green")
