"""A benchmark's results, on a terminal or as JSON."""

from dataclasses import asdict

from packager.cli.board_report import printable
from packager.cli.tables import print_table
from packager.cli.terminal import out
from packager.commands.measure.benchmark import Benchmark, Result
from packager.commands.measure.profile import CAVEAT


def benchmark_json(run: Benchmark) -> dict[str, object]:
    return {
        "tools": run.versions,
        "models": [asdict(result) | {"ratios": result.ratios} for result in run.results],
        "summary": {title: asdict(spread) for title, spread in run.summary.items()},
        "note": CAVEAT,
    }


def print_benchmark(run: Benchmark) -> None:
    heads = "model", "cycles", "", "RAM", "", "flash", "", "code", "per verdict", "", "hop"
    print_table(heads, [_row(result) for result in run.results if result.counts], "<" + ">" * 10)
    for result in run.results:
        if cycles := result.counts.get("front_end_cycles"):
            out.print(printable(f"{result.name}: its front end takes {cycles:,} cycles a second."))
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
    out.print(f"\n{run.versions}. RAM includes the stack. {CAVEAT}", style="dim")


def _row(result: Result) -> list[object]:
    def cells(key: str) -> tuple[object, str]:
        ratio = result.ratios.get(key)
        return result.counts.get(key, ""), f"{ratio:.1f}x" if ratio else ""

    whole = *cells("cycles"), *cells("ram"), *cells("flash"), result.counts["code"]
    return [result.name, *whole, *cells("verdict_cycles"), result.hop or ""]
