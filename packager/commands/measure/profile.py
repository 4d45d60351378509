"""One run of a compiled model, whole or layer by layer."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.compiler import CompiledModule, Cpu
from packager.base.interaction import SILENT, Interaction
from packager.card.draft import NO_FLAGS
from packager.card.schema import Card
from packager.commands.measure.cycles import LAYER, Spent
from packager.commands.measure.footprint import without_sections
from packager.commands.measure.layers import Layer, describe_layers
from packager.commands.measure.meter import Meter, Run, open_meter
from packager.native.build import Build, building
from packager.outputs.module import make_module

PREFIX = "measured"
CLOCK_HZ = 400_000_000  # Of the kit's Cortex-M55.


@dataclass(frozen=True)
class Profile:
    layers: list[tuple[Layer, Spent]]
    total: Spent  # With the entry and the exit of the run, which belong to no layer.


def profile(
    source: Path,
    config: Path | None = None,
    interaction: Interaction = SILENT,
    sizes: Card = NO_FLAGS,
    cpu: Cpu = Cpu.CORTEX_M55,
) -> Profile:
    module = make_module(source, PREFIX, cpu, config, sizes=sizes)
    flags = [without_sections(PREFIX), f"-D{PREFIX}_TRACE={LAYER}"]
    with (
        interaction.step(f"Running {source.name} on {cpu}"),
        open_meter(cpu) as meter,
        building(module.files, meter.compiler, flags) as build,
    ):
        run = run_once(module, build, meter)
    layers = [(layer, run.by_label.get(layer.index, Spent())) for layer in describe_layers(module)]
    return Profile(layers, run.total)


def run_once(module: CompiledModule, build: Build, meter: Meter) -> Run:
    inputs, layers = module.model.main.inputs, max(len(module.layers), 1)
    random = np.random.RandomState(0)  # NumPy never changes this generator, so counts repeat.
    feed = b"".join(_random_values(tensor, random).tobytes() for tensor in inputs)
    prefix = module.options.prefix
    return meter.run(build, "run_model.c.j2", feed, layers, prefix=prefix, inputs=inputs)


def _random_values(tensor: Tensor, random: np.random.RandomState) -> np.ndarray:
    dtype = tensor.dtype.numpy
    if dtype.kind == "f":
        return random.normal(size=tensor.size).astype(dtype)
    if tensor.quant and dtype.itemsize <= 2:
        return random.randint(*tensor.dtype.limits, size=tensor.size).astype(dtype)
    return np.zeros(tensor.size, dtype)  # A plain integer may be an index or a loop's count.
