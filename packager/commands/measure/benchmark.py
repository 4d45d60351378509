"""The cost of each of a set of models, beside the recorded cost of TFLite-Micro."""

import filecmp
import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from helia_aot.compiler import CompiledModule, CompileOptions
from helia_aot.errors import CompileError
from helia_aot.targets.cpus import Cpu
from packager.base.errors import InputError, PackError
from packager.base.interaction import SILENT, Interaction
from packager.card.draft import Draft
from packager.card.files import card_path
from packager.card.schema import Card
from packager.commands.measure.cycles import Spent
from packager.commands.measure.footprint import footprint
from packager.commands.measure.meter import Meter, open_meter, unit_of
from packager.commands.measure.profile import PREFIX, run_once
from packager.engine.contract import PackOptions, Sensor
from packager.engine.feed import IMU, MIC
from packager.frontends.features import FeaturesFrontEnd
from packager.native.build import building
from packager.outputs.aim.make import build_pack
from packager.outputs.module import make_module
from packager.recipe.recipe import Recipe
from packager.recipe.resolve import propose_recipe

PEER_FILE = Path(__file__).with_name("peer.json")

_VERDICTS = 8
_PACK_OPTIONS = PackOptions(allow_guesses=True, save_card=False)


@dataclass(frozen=True)
class Result:
    name: str
    sha256: str
    counts: dict[str, int] = field(default_factory=dict)  # Cycles and bytes; lower is better.
    hop: int | None = None  # The one at which a verdict was measured.
    error: str = ""
    cpu: Cpu = Cpu.CORTEX_M55

    @property
    def peer(self) -> dict:
        return _peer_file()["models"].get(self.sha256, {})

    @property
    def peer_counts(self) -> dict[str, int]:
        """The peer reuses nothing between windows, so a verdict costs it one whole run."""
        theirs = self.peer.get(self.cpu, {})
        theirs = theirs | {"verdict_cycles": theirs.get("cycles", 0)}
        return {key: theirs[key] for key in self.counts if theirs.get(key)}

    @property
    def ratios(self) -> dict[str, float]:
        return {key: theirs / self.counts[key] for key, theirs in self.peer_counts.items()}


@dataclass(frozen=True)
class Spread:
    models: int
    geometric_mean: float
    worst: float

    @classmethod
    def of(cls, results: Iterable[Result], count: str) -> "Spread | None":
        ratios = [result.ratios[count] for result in results if count in result.ratios]
        return cls(len(ratios), geometric_mean(ratios), min(ratios)) if ratios else None


@dataclass(frozen=True)
class Benchmark:
    versions: str
    results: list[Result]
    cpu: Cpu = Cpu.CORTEX_M55

    def group(self, name: str) -> list[Result]:
        return [result for result in self.results if result.peer.get("group") == name]

    @property
    def summary(self) -> dict[str, Spread]:
        """Files of a single operator are left out: the peer's runtime would dwarf them."""
        whole = [result for name in peer_groups() for result in self.group(name)]
        spreads = {
            **{
                f"Cycles, {title}": Spread.of(self.group(name), "cycles")
                for name, title in peer_groups().items()
            },
            "Cycles per verdict, IMU streams": Spread.of(whole, "verdict_cycles"),
            "RAM with stack": Spread.of(whole, "ram"),
            "Flash": Spread.of(whole, "flash"),
        }
        return {title: spread for title, spread in spreads.items() if spread}


def benchmark(
    paths: Sequence[Path], interaction: Interaction = SILENT, cpu: Cpu = Cpu.CORTEX_M55
) -> Benchmark:
    """`paths` are models, and folders of them."""
    sources, results = _find_models(paths), []
    with interaction.step("Measuring"), open_meter(cpu) as meter:
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            for result in pool.map(partial(_measure, meter=meter), sources):
                results.append(result)
                interaction.progress(f"{len(results)} of {len(sources)} done")
        finally:
            pool.shutdown(cancel_futures=True)
    return Benchmark(meter.versions, results, cpu)


@cache
def _peer_file() -> dict:
    return json.loads(PEER_FILE.read_bytes())


def peer_groups() -> dict[str, str]:
    """The title of each group of whole models."""
    return _peer_file()["groups"]


def _find_models(paths: Sequence[Path]) -> list[Path]:
    found: dict[str, Path] = {}
    for path in paths:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        models = [file for file in files if file.suffix.lower() == ".tflite" and file.is_file()]
        if not models:
            raise InputError(f"there is no .tflite at {path}", "Give models, or folders of them.")
        for model in models:
            first = found.setdefault(model.stem, model)
            if not filecmp.cmp(first, model, shallow=False):
                raise InputError(f"{first} and {model} differ, but have one name", "Rename one.")
    return [*found.values()]


def _measure(source: Path, meter: Meter) -> Result:
    result = Result(source.stem, hashlib.sha256(source.read_bytes()).hexdigest(), cpu=meter.cpu)
    unit = unit_of(meter.cpu)
    try:
        result.counts.update(whole_run(make_module(source, PREFIX, meter.cpu), meter))
        recipe = _recipe(source)
        if recipe and recipe.front_end.sensor is Sensor.IMU:
            result.counts[f"verdict_{unit}"] = getattr(_verdicts(recipe, meter), unit) // _VERDICTS
            front_end = recipe.front_end  # A window's features are one column, with a hop inside.
            hop = front_end.hop if isinstance(front_end, FeaturesFrontEnd) else recipe.hop
            return replace(result, hop=hop)
        if recipe and recipe.front_end.sensor is Sensor.MIC:
            result.counts[f"front_end_{unit}"] = getattr(_second_of_sound(recipe, meter), unit)
    except CompileError as error:
        return replace(result, error=str(error.obstacles[0]))
    except PackError as error:
        return replace(result, error=error.problem)
    return result


def whole_run(module: CompiledModule, meter: Meter) -> dict[str, int]:
    with building(module.files, meter.compiler) as build:
        sizes, run = footprint(module, build), run_once(module, build, meter)
    (stack,) = run.records
    unit = unit_of(meter.cpu)
    counts = {unit: getattr(run.total, unit), "ram": sizes.ram + stack, "flash": sizes.flash}
    return counts if meter.cpu is Cpu.HOST else counts | {"code": sizes.code, "stack": stack}


def _recipe(source: Path) -> Recipe | None:
    """How `add-model` would pack it. None if it would not, or if the pack has the user's own C."""
    try:
        recipe = propose_recipe(Draft(source, Card(name=PREFIX)), _PACK_OPTIONS)
    except InputError:
        if card_path(source).exists():
            raise
        return None
    return None if recipe.front_end.has_user_code else recipe


def _verdicts(recipe: Recipe, meter: Meter) -> Spent:
    pack = build_pack(recipe, replace(_PACK_OPTIONS, cpu=meter.cpu))
    first_verdict = recipe.front_end.geometry.frames_to_first_verdict
    frames = _noise(first_verdict + _VERDICTS * recipe.frames_per_verdict, IMU.width)
    with building(pack.model_files, meter.compiler) as build:
        run = meter.run(
            build,
            "run_stream.c.j2",
            frames.tobytes(),
            prefix=PREFIX,
            entry=pack.entry_prefix,
            frames=len(frames),
            frame_size=frames.shape[1],
            first_verdict=first_verdict,
            verdicts=_VERDICTS,
            classes=len(pack.row.labels),
        )
    return run.total


def _second_of_sound(recipe: Recipe, meter: Meter) -> Spent:
    rate = MIC.rate_hz
    code = recipe.front_end.code(CompileOptions(PREFIX, Cpu(meter.compiler.cpu)))
    with building(code.files, meter.compiler) as build:
        sound = _noise(rate).tobytes()
        run = meter.run(build, "run_front_end.c.j2", sound, prefix=PREFIX, rate=rate)
    return run.total


def _noise(*shape: int) -> np.ndarray:
    return np.random.RandomState(0).uniform(-1, 1, shape).astype(np.float32)
