"""Writes benchmark runs, one for each core, to docs/performance.md, the README and the chart.

bento-pack benchmark tests/models examples OTHER_MODELS --cpu cortex-m4 --json > m4.json
python -m scripts.update_figures m55.json m4.json m0plus.json
"""

import json
import sys
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from helia_aot.targets.cpus import Cpu
from packager.commands.measure.benchmark import Benchmark, Result, Spread, peer_groups
from packager.commands.measure.meter import unit_of
from scripts.pages import ROOT, filled, table

PAGES = ROOT / "docs/performance.md", ROOT / "README.md"
CHART = ROOT / "docs/performance.svg"

_PANELS = {"cycles": ("Faster", 270), "ram": ("Less RAM", 150), "flash": ("Less flash", 150)}
_LABEL_WIDTH = 60


def main(paths: list[Path]) -> None:
    by_cpu = {run.cpu: run for run in map(_read_run, paths)}
    kit = by_cpu.get(Cpu.CORTEX_M55)
    if not kit or not kit.group("mlperf"):
        sys.exit("No MLPerf Tiny model was measured on cortex-m55. docs/performance.md has them.")
    runs = [by_cpu[cpu] for cpu in Cpu if cpu in by_cpu]
    parts = {
        "summary": _summary(runs),
        "models": _models(kit.results),
        "cores": _cores(runs[1:]),
        "streams": _streams(runs),
        "front_ends": _front_ends(runs),
        "tools": f"Measured with {' and '.join(dict.fromkeys(run.versions for run in runs))}.",
    }
    for page in PAGES:
        page.write_text(filled(page, **parts), "utf-8")
    CHART.write_text(_chart(kit), "utf-8")


def _read_run(path: Path) -> Benchmark:
    stored = json.loads(path.read_bytes())
    cpu, results = Cpu(stored["cpu"]), []
    for row in sorted(stored["models"], key=lambda row: row["name"].lower()):
        if row["error"]:
            print(f"Left out {row['name']} on {cpu}: {row['error']}", file=sys.stderr)
        else:
            results.append(Result(row["name"], row["sha256"], row["counts"], row["hop"], cpu=cpu))
    return Benchmark(stored["tools"], results, cpu)


def _summary(runs: list[Benchmark]) -> str:
    """Only for the cores that the peer was measured on."""
    summaries = {run.cpu: run.summary for run in runs if run.summary}

    def cell(spread: Spread | None) -> str:
        return f"{spread.geometric_mean:.1f}× ({spread.worst:.1f}×)" if spread else ""

    rows = [
        (title, str(spread.models), *(cell(summary.get(title)) for summary in summaries.values()))
        for title, spread in runs[0].summary.items()
    ]
    heads = "Peer ÷ bento-pack: geometric mean (worst)", "Models", *summaries
    return table(heads, rows, numeric=True)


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


def _cores(runs: list[Benchmark]) -> str:
    return _by_core(runs, "Model", {"{}": "", "ram": "RAM", "flash": "Flash"})


def _streams(runs: list[Benchmark]) -> str:
    return _by_core(runs, "Model (hop)", {"verdict_{}": ""})


def _front_ends(runs: list[Benchmark]) -> str:
    return _by_core(runs, "A second of audio through the front end of", {"front_end_{}": ""})


def _by_core(runs: list[Benchmark], first_head: str, heads: dict[str, str]) -> str:
    """A column for each core and each count in `heads`, where {} stands for the core's unit."""
    columns: dict[str, dict[str, str]] = {}
    for run in runs:
        unit = unit_of(run.cpu)
        for pattern, head in heads.items():
            key = pattern.format(unit)
            cells = columns[f"{run.cpu} {head or unit}"] = {}
            for result in (result for result in run.results if key in result.counts):
                ours, _, ratio = _compared(result, key)
                hop = f" ({result.hop})" if key.startswith("verdict") else ""
                cells[result.name + hop] = f"{ours} ({ratio})" if ratio else ours
    names = dict.fromkeys(name for cells in columns.values() for name in cells)
    rows = [(name, *(cells.get(name, "") for cells in columns.values())) for name in names]
    return table((first_head, *columns), rows, numeric=True)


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
