"""A benchmark's counts, kept in a file so that a later run can be held to them."""

import json
from dataclasses import dataclass
from pathlib import Path

from helia_aot.targets.cpus import Cpu
from packager.base.errors import InputError
from packager.base.output_folder import write_file
from packager.commands.measure.benchmark import Benchmark

VERSION = 1
# With other versions of the tools, a count may pass the recorded one by this share plus this much.
OTHER_TOOLS_SHARE, OTHER_TOOLS_MARGIN = 0.05, 128


@dataclass(frozen=True)
class Baseline:
    versions: str
    counts: dict[str, dict[str, int]]  # By model.
    cpu: str = Cpu.CORTEX_M55

    def regressions(self, run: Benchmark) -> list[str]:
        """Counts that have risen, and also models or counts that only one of the two has."""
        now = {result.name: result for result in run.results}
        found = [f"{name} was not measured" for name in self.counts if name not in now]
        for name, result in now.items():
            if name not in self.counts:
                found.append(f"{name} is not in the baseline")
            for key, before in self.counts.get(name, {}).items():
                if key not in result.counts:
                    found.append(f"{name} has no {key} any more. {result.error}".strip())
                elif result.counts[key] > self._limit(before, run.versions):
                    found.append(f"{name}: {key} rose from {before:,} to {result.counts[key]:,}")
        return found

    def _limit(self, count: int, versions: str) -> float:
        if versions == self.versions:
            return count
        return count * (1 + OTHER_TOOLS_SHARE) + OTHER_TOOLS_MARGIN


def read_baseline(path: Path, cpu: Cpu = Cpu.CORTEX_M55) -> Baseline:
    baseline = _parse(path.read_bytes())
    if not baseline:
        raise InputError(f"{path} is not a baseline", "Write one with --update.")
    if baseline.cpu != cpu:
        raise InputError(f"{path} is for {baseline.cpu}, not {cpu}", f"Add --cpu {baseline.cpu}.")
    return baseline


def write_baseline(path: Path, run: Benchmark) -> None:
    counts = {result.name: result.counts for result in run.results}
    stored = {"version": VERSION, "cpu": run.cpu, "tools": run.versions, "models": counts}

    def is_replaceable(earlier: bytes) -> bool:
        return (baseline := _parse(earlier)) is not None and baseline.cpu == run.cpu

    write_file(path, f"{json.dumps(stored, indent=1)}\n".encode(), is_replaceable)


def _parse(data: bytes) -> Baseline | None:
    try:
        stored = json.loads(data)
        models = stored["models"].items()
        counts = {name: {key: int(n) for key, n in row.items()} for name, row in models}
        baseline = Baseline(stored["tools"], counts, stored.get("cpu", Cpu.CORTEX_M55))
        return baseline if stored["version"] == VERSION else None
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
