"""From Vela's output to a C module: the compiler's files, and those that drive the NPU."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from helia_aot.air.graph import Model
from helia_aot.arithmetic import align_up
from helia_aot.c_text import c_array_body
from helia_aot.compiler import CompiledModule, CompileOptions, compile_model, load_model
from helia_aot.errors import CompileError, OpenAxisError
from helia_aot.registry import Customizer, RegistryContext
from packager.base.errors import InputError, PackError
from packager.base.rendering import render
from packager.card.model_file import read_tflite
from packager.engine.contract import FIRMWARE_MACRO, WEIGHTS_SECTION
from packager.outputs.npu.ethos_u import CACHE_LINE, EthosU, EthosUPlugIn
from packager.outputs.npu.vela import is_vela_output, run_vela, with_initialisers_first

UNTRIED = (
    "Code for the NPU has never run on a real kit. Its calls to the driver are checked against a "
    "stand-in, and its arithmetic and speed are not checked at all."
)
NO_NPU = "The virtual board has no NPU, so it runs the same model's CPU build."
_IRQ_PRIORITY = 3  # What Infineon's own models pass.


@dataclass(frozen=True)
class NpuModule(CompiledModule):
    npu_arrays: dict[str, np.ndarray]  # Command streams and weights, by name.
    npu_arena_bytes: int

    @property
    def weights_bytes(self) -> int:
        return super().weights_bytes + sum(array.size for array in self.npu_arrays.values())

    @property
    def ram_bytes(self) -> int:
        return super().ram_bytes + self.npu_arena_bytes

    @property
    def cpu_layers(self) -> list[str]:
        """Their types. Copies that reset state are left out."""
        others = (it.node for it in self.layers if not isinstance(it, EthosU))
        return [node.type for node in others if not node.output.is_state]

    def describe(self) -> str:
        jobs, on_cpu = sum(isinstance(it, EthosU) for it in self.layers), self.cpu_layers
        share = f"{jobs} job{'s' * (jobs != 1)} on the Ethos-U55"
        kinds = ", ".join(dict.fromkeys(on_cpu))
        return f"{share}; on the CPU: {kinds}" if on_cpu else f"{share}, and nothing on the CPU"


@dataclass(frozen=True)
class NpuModel:
    """A graph with `ethos-u` nodes, and the registry that knows them."""

    model: Model
    registry: RegistryContext

    def compile(self, options: CompileOptions) -> NpuModule:
        """The NPU reaches only SOCMEM, so no rule moves its arrays."""
        options = replace(options, section=WEIGHTS_SECTION, section_macro=FIRMWARE_MACRO)
        module = compile_model(self.model, options, self.registry)
        jobs = {it.job.name: it.job for it in module.layers if isinstance(it, EthosU)}.values()
        weights = {data: f"weights{n}" for n, data in enumerate({j.weights: 0 for j in jobs})}
        arrays = {job.name: _in_lines(job.payload) for job in jobs}
        arrays |= {name: _in_lines(data) for data, name in weights.items()}
        arena_bytes = max((job.arena_bytes for job in jobs), default=CACHE_LINE)
        values = {
            "prefix": options.prefix,
            "jobs": [(job, weights[job.weights]) for job in jobs],
            "arrays": [(name, array.size, c_array_body(array)) for name, array in arrays.items()],
            "arena_bytes": arena_bytes,
            "alignment": CACHE_LINE,
            "irq_priority": _IRQ_PRIORITY,
        }
        names = "npu.h", "npu.c", "npu_weights.c"
        files = {f"{options.prefix}_{n}": render(__package__, f"{n}.j2", **values) for n in names}
        cmake = render(__package__, "npu.cmake.j2", **values)
        files["CMakeLists.txt"] = module.files["CMakeLists.txt"] + cmake
        return NpuModule(
            **vars(replace(module, files=module.files | files)),
            npu_arrays=arrays,
            npu_arena_bytes=arena_bytes,
        )


def load_for_npu(source: Path, *customizers: Customizer) -> NpuModel:
    """Runs Vela on `source`, unless it is Vela's output already."""
    content = read_tflite(source)
    if not is_vela_output(content):
        unreadable = _why_unreadable(content, customizers)
        try:
            content = run_vela(source).flatbuffer
        except PackError as error:
            raise unreadable or error from None
    return read_vela_output(content, *customizers)


def _why_unreadable(content: bytes, customizers: Iterable[Customizer]) -> CompileError | None:
    """Our reader explains a bad file better than Vela does, though Vela may still take it."""
    try:
        load_model(content, RegistryContext.default(customizers))
    except OpenAxisError as error:
        raise InputError(
            f"the input's shape is {error.shape}, and Vela needs a size for each open axis (?)",
            "Export the model with a fixed shape, or leave out --npu.",
        ) from error
    except CompileError as error:
        return error
    return None


def read_vela_output(content: bytes, *customizers: Customizer) -> NpuModel:
    content = with_initialisers_first(content)
    registry = RegistryContext.default([*customizers, EthosUPlugIn(content)])
    return NpuModel(load_model(content, registry), registry)


def _in_lines(data: bytes) -> np.ndarray:
    return np.frombuffer(data.ljust(align_up(len(data) or 1, CACHE_LINE), b"\0"), np.uint8)
