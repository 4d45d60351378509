"""Generated C, built as the firmware builds it, and the sizes that the linker gives it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from helia_aot.compiler import CompiledModule
from packager.native.elf import Image, read_elf
from packager.native.harness import source_folder
from packager.native.toolchain import Compiler

TEMPLATES = Path(__file__).with_name("templates")
LINKER_SCRIPT = TEMPLATES / "measure.ld"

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


@dataclass(frozen=True)
class Build:
    compiler: Compiler
    folder: Path  # It holds the sources, and lasts as long as the build.
    objects: Sequence[Path]

    def link_alone(self, functions: Sequence[str]) -> Image:
        """What a firmware that calls `functions` would take from the objects."""
        script = self.folder / "alone.ld"  # Zig takes no -u, so the script names what to keep.
        script.write_text(f"EXTERN({' '.join(functions)})\n{LINKER_SCRIPT.read_text()}")
        flags = ["-T", str(script), f"-Wl,-e,{functions[0]}"]
        image = self.compiler.link(self.objects, self.folder / "alone.elf", flags)
        return read_elf(image.read_bytes())


@contextmanager
def building(
    files: Mapping[str, str | bytes], compiler: Compiler, flags: Sequence[str] = ()
) -> Iterator[Build]:
    with source_folder(files) as folder:

        def as_object(source: Path) -> Path:
            return compiler.compile(source, folder / f"{source.name}.o", [*flags, "-g0"])

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = [*pool.map(as_object, sorted(folder.glob("*.[cS]")))]
        yield Build(compiler, folder, objects)


def without_sections(prefix: str) -> str:
    """The flag that keeps all in .text, .rodata and .bss, where it can be told apart."""
    return f"-D{prefix}_NO_SECTIONS"


def section_sizes(image: Image, *names: str) -> int:
    return sum(section.size for section in image.sections if section.name in names)


def footprint(module: CompiledModule, build: Build) -> Footprint:
    prefix = module.options.prefix
    image = build.link_alone([f"{prefix}_model_{name}" for name in _MODULE_FUNCTIONS])
    pools = {f"{prefix}_{pool.name}" for pool in module.pools}
    weights = sum(symbol.size for symbol in image.symbols if symbol.name in pools)
    return Footprint(
        weights=weights,
        code=section_sizes(image, ".text", ".rodata", ".data") - weights,
        ram=section_sizes(image, ".data", ".bss"),
        routines={symbol.name: symbol.size for symbol in image.symbols if symbol.is_function},
    )
