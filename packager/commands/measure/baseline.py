"""A benchmark's counts, kept in a file so that a later run can be held to them."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from helia_aot.targets.cpus import Cpu
from packager.base.errors import InputError
from packager.base.output_folder import write_file
from packager.commands.measure.benchmark import Benchmark

# With other versions of the tools, a count may pass the recorded one by this share plus this much.
OTHER_TOOLS_SHARE, OTHER_TOOLS_MARGIN = 0.05, 128


class Baseline(BaseModel):
    version: Literal[1]
    cpu: str = Cpu.CORTEX_M55
    tools: str  # Their versions.
    models: dict[str, dict[str, int]]  # Each one's counts.

    def regressions(self, run: Benchmark) -> list[str]:
        """Counts that have risen, and also models or counts that only one of the two has."""
        now = {result.name: result for result in run.results}
        found = [f"{name} was not measured" for name in self.models if name not in now]
        for name, result in now.items():
            if name not in self.models:
                found.append(f"{name} is not in the baseline")
            for key, before in self.models.get(name, {}).items():
                if key not in result.counts:
                    found.append(f"{name} has no {key} any more. {result.error}".strip())
                elif result.counts[key] > self._limit(before, run.versions):
                    found.append(f"{name}: {key} rose from {before:,} to {result.counts[key]:,}")
        return found

    def _limit(self, count: int, versions: str) -> float:
        if versions == self.tools:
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
    stored = Baseline(version=1, cpu=run.cpu, tools=run.versions, models=counts)

    def is_replaceable(earlier: bytes) -> bool:
        return (baseline := _parse(earlier)) is not None and baseline.cpu == run.cpu

    write_file(path, f"{stored.model_dump_json(indent=1)}\n".encode(), is_replaceable)


def _parse(data: bytes) -> Baseline | None:
    try:
        return Baseline.model_validate_json(data)
    except ValidationError:
        return None
