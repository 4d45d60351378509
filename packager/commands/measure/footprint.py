"""The sizes that the linker gives a compiled module."""

from collections.abc import Mapping
from dataclasses import dataclass

from helia_aot.compiler import CompiledModule, Cpu
from packager.engine.contract import WEIGHTS_SECTION
from packager.native.build import Build
from packager.native.elf import Image

_MODULE_FUNCTIONS = ("init", "run", "input", "output")


@dataclass(frozen=True)
class Footprint:
    """A module linked alone, in bytes."""

    weights: int
    code: int  # With the layers' descriptors, and any library routine that the compiler calls.
    ram: int  # Without the stack.
    routines: Mapping[str, int]  # The size of each function that is left, by name.

    @property
    def flash(self) -> int:
        return self.weights + self.code


def without_sections(prefix: str) -> str:
    """The flag that leaves weights and arenas in .rodata and .bss, so flash and RAM stay apart."""
    return f"-D{prefix}_NO_SECTIONS"


def section_sizes(image: Image, *names: str) -> int:
    return sum(section.size for section in image.sections if section.name in names)


def footprint(module: CompiledModule, build: Build) -> Footprint:
    if module.options.cpu is Cpu.HOST:  # Its code has no flash to fit in, so is not measured.
        return Footprint(module.weights_bytes, 0, module.ram_bytes, {})
    prefix = module.options.prefix
    image = build.link_alone([f"{prefix}_model_{name}" for name in _MODULE_FUNCTIONS])
    pools = {f"{prefix}_{pool.name}" for pool in module.pools}
    weights = sum(symbol.size for symbol in image.symbols if symbol.name in pools)
    stored, writable = (".text", ".rodata", ".data"), (".data", ".bss")
    is_placed = section_sizes(image, WEIGHTS_SECTION) > 0  # It then holds the weights and arenas.
    return Footprint(
        weights=weights,
        code=section_sizes(image, *stored) - (0 if is_placed else weights),
        ram=section_sizes(image, *writable) + (module.ram_bytes if is_placed else 0),
        routines={symbol.name: symbol.size for symbol in image.symbols if symbol.is_function},
    )
