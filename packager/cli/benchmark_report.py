"""A benchmark's results, on a terminal or as JSON."""

from dataclasses import asdict

from packager.cli.tables import print_table
from packager.cli.terminal import out, printable
from packager.commands.measure.benchmark import Benchmark, Result
from packager.commands.measure.meter import caveat, unit_of


def benchmark_json(run: Benchmark) -> dict[str, object]:
    return {
        "cpu": run.cpu,
        "tools": run.versions,
        "models": [asdict(result) | {"ratios": result.ratios} for result in run.results],
        "summary": {title: asdict(spread) for title, spread in run.summary.items()},
        "note": caveat(run.cpu),
    }


def print_benchmark(run: Benchmark) -> None:
    unit = unit_of(run.cpu)
    heads = "model", unit, "", "RAM", "", "flash", "", "code", "per verdict", "", "hop"
    rows = [_row(result, unit) for result in run.results if result.counts]
    print_table(heads, rows, "<" + ">" * 10)
    for result in run.results:
        if spent := result.counts.get(f"front_end_{unit}"):
            out.print(printable(f"{result.name}: its front end takes {spent:,} {unit} a second."))
        if result.error:
            out.print(printable(f"{result.name}: {result.error}"), style="red")
    if run.summary:
        out.print()
        print_table(
            ("TFLite-Micro with CMSIS-NN / ours", "models", "geometric mean", "worst"),
            [
                (title, spread.models, f"{spread.geometric_mean:.2f}x", f"{spread.worst:.2f}x")
                for title, spread in run.summary.items()
            ],
            "<>>>",
        )
    stack = "leaves out" if run.cpu == "host" else "includes"
    out.print(f"\n{run.cpu}, {run.versions}. RAM {stack} the stack. {caveat(run.cpu)}", style="dim")


def _row(result: Result, unit: str) -> list[object]:
    def cells(key: str) -> tuple[object, str]:
        ratio = result.ratios.get(key)
        return result.counts.get(key, ""), f"{ratio:.1f}x" if ratio else ""

    whole = *cells(unit), *cells("ram"), *cells("flash"), result.counts.get("code", "")
    return [result.name, *whole, *cells(f"verdict_{unit}"), result.hop or ""]
