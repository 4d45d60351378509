"""Runs the benchmark, and writes its figures to docs/performance.md, the README and the chart.

python -m scripts.update_figures tests/models examples FOLDER_OF_OTHER_MODELS
"""

import sys
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from packager.cli.terminal import Terminal
from packager.commands.measure.benchmark import Benchmark, Result, Spread, benchmark, peer_groups
from scripts.pages import ROOT, filled, table

PAGES = ROOT / "docs/performance.md", ROOT / "README.md"
CHART = ROOT / "docs/performance.svg"

_PANELS = {"cycles": ("Faster", 270), "ram": ("Less RAM", 150), "flash": ("Less flash", 150)}
_LABEL_WIDTH = 60


def main(paths: list[Path]) -> None:
    run = benchmark(paths, Terminal())
    for result in run.results:
        if result.error:
            print(f"Left out {result.name}: {result.error}", file=sys.stderr)
    measured = sorted((r for r in run.results if not r.error), key=lambda r: r.name.lower())
    if not any(result.ratios for result in run.group("mlperf")):
        sys.exit("No MLPerf Tiny model was measured. docs/performance.md says where they are.")
    run = Benchmark(run.versions, measured)
    parts = {
        "summary": _summary(run),
        "models": _models(measured),
        "streams": _streams(measured),
        "front_ends": _front_ends(measured),
        "tools": f"Measured with {run.versions}.",
    }
    for page in PAGES:
        page.write_text(filled(page, **parts), "utf-8")
    CHART.write_text(_chart(run), "utf-8")


def _summary(run: Benchmark) -> str:
    rows = [
        (title, str(spread.models), f"{spread.geometric_mean:.1f}×", f"{spread.worst:.1f}×")
        for title, spread in run.summary.items()
    ]
    return table(("Peer ÷ bento-pack", "Models", "Geometric mean", "Worst"), rows, numeric=True)


def _compared(result: Result, key: str) -> tuple[str, str, str]:
    ours = f"{result.counts[key]:,}"
    if key not in result.ratios:
        return ours, "", ""
    return ours, f"{result.peer_counts[key]:,}", f"{result.ratios[key]:.1f}×"


def _models(results: list[Result]) -> str:
    heads = "Model", "Cycles", "Peer", "", "RAM", "Peer", "", "Flash", "Peer", "", "Code", "Stack"
    rows = [
        (
            _linked_name(result),
            *(cell for key in ("cycles", "ram", "flash") for cell in _compared(result, key)),
            *(f"{result.counts[key]:,}" for key in ("code", "stack")),
        )
        for result in results
    ]
    return table(heads, rows, numeric=True)


def _linked_name(result: Result) -> str:
    source = result.peer.get("source", "")
    return f"[{result.name}]({source})" if "://" in source else result.name


def _streams(results: list[Result]) -> str:
    rows = [(r.name, str(r.hop), *_compared(r, "verdict_cycles")) for r in results if r.hop]
    return table(("Model", "Hop", "Cycles per verdict", "Peer", ""), rows, numeric=True)


def _front_ends(results: list[Result]) -> str:
    rows = [(r.name, f"{n:,}") for r in results if (n := r.counts.get("front_end_cycles"))]
    return table(("Front end of", "Cycles per second of audio"), rows, numeric=True)


def _chart(run: Benchmark) -> str:
    rows = {result.peer["task"]: [result] for result in run.group("mlperf")}
    mlperf_rows = len(rows)
    for name, title in peer_groups().items():
        if name != "mlperf" and (results := run.group(name)):
            rows[f"{title.capitalize()} ({len(results)})"] = results
    panels = []
    for key, (title, width) in _PANELS.items():
        spreads = (Spread.of(results, key) for results in rows.values())
        ratios = [spread.geometric_mean for spread in spreads if spread]
        unit = (width - _LABEL_WIDTH) / max(ratios)
        panels.append({"title": title, "width": width, "unit": unit, "ratios": ratios})
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    template = jinja.from_string(Path(__file__).with_name("chart.svg.j2").read_text("utf-8"))
    return template.render(rows=[*rows], mlperf_rows=mlperf_rows, panels=panels)


if __name__ == "__main__":
    main([*map(Path, sys.argv[1:])])
