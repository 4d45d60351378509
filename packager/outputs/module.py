"""From a model's file to its C module."""

from collections.abc import Iterable
from pathlib import Path

from helia_aot.compiler import CompiledModule, CompileOptions, Cpu, compile_model
from helia_aot.registry import Customizer, RegistryContext
from helia_aot.rules import Rules
from packager.card.draft import NO_FLAGS
from packager.card.names import c_name
from packager.card.schema import Card
from packager.card.shape import load_unpacked


def make_module(
    source: Path,
    prefix: str | None = None,
    cpu: Cpu = Cpu.CORTEX_M55,
    config: Path | None = None,
    customizers: Iterable[Customizer] = (),
    npu: bool = False,
    sizes: Card = NO_FLAGS,
) -> CompiledModule:
    """`sizes` gives the `window` or `input_shape` of a model that leaves an axis open."""
    prefix = c_name(source.stem) if prefix is None else prefix
    options = CompileOptions(prefix, cpu, rules=load_rules(config))
    if npu:
        from packager.outputs.npu.module import load_for_npu  # Its schema is slow to import.

        return load_for_npu(source, *customizers).compile(options)
    registry = RegistryContext.default(customizers)
    return compile_model(load_unpacked(source, sizes, registry), options, registry)


def load_rules(config: Path | None) -> Rules:
    if config is None:
        return Rules()
    from packager.card.rules_file import read_rules  # Its schema is slow to build.

    return read_rules(config)
