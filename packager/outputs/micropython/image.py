"""Builds a module's C into machine code that can run at any address.

It is linked twice, with the code, the arena and the weights at other addresses each time. A word
that moves with one of the three is a pointer into it, and any other difference is an error. So no
architecture's relocation types need to be known.
"""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files as package_files
from typing import NamedTuple

import numpy as np
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from helia_aot.compiler import CompiledModule, Cpu
from packager.base.errors import PackError
from packager.base.rendering import render
from packager.native.build import Build, building
from packager.native.toolchain import BuildError, Compiler, zig
from packager.outputs.micropython.architectures import USE_C_MODULE, Arch, Extension, extension_of

ALIGNMENT = 16  # Of the arena and the weights. It is that of every block of MicroPython's heap.

_FLAGS = ("-O2", "-fPIC", "-fomit-frame-pointer", "-fno-stack-protector", "-ffp-contract=off")
_SECTIONS = ("-ffunction-sections", "-fdata-sections", "-fno-unwind-tables")
# The linker would turn a load of the arena's address into an offset from the code.
_X64 = ("-target", "x86_64-freestanding", "-mcpu=x86_64", "-Wa,-mrelax-relocations=no")
# Clang 22 encodes a vectorised conversion from float wrongly. The kernels are assembly anyway.
_HELIUM = ("-fno-vectorize", "-fno-slp-vectorize")


class _Addresses(NamedTuple):
    """In the order by which native.c.j2 numbers them."""

    code: int
    arena: int
    weights: int


_FIRST = _Addresses(0x1000_0000, 0x2000_0000, 0x3000_0000)
_MOVES = _Addresses(0x0011_1140, 0x0023_2380, 0x0047_45C0)  # No sum or difference is another.
_SECOND = _Addresses(*map(sum, zip(_FIRST, _MOVES, strict=True)))


@dataclass(frozen=True)
class Image:
    code: bytes  # Its entry is its first byte, and it ends with the list of its pointers.
    weights: bytes
    arena_bytes: int


def build_image(files: Mapping[str, str], modules: Sequence[CompiledModule]) -> Image:
    """`files` are those of `modules`, and the C that defines `entry`."""
    cpu, prefix = modules[0].options.cpu, modules[0].options.prefix
    sources = {**files, **runtime_files(cpu)}
    with building(sources, module_compiler(cpu), [f"-D{prefix}_NO_SECTIONS"]) as build:
        first, second = (_link(build, addresses, modules) for addresses in (_FIRST, _SECOND))
    if first.weights != second.weights:
        raise PackError("The model's weights hold an address.", USE_C_MODULE)
    word = np.dtype("<u8" if cpu is Cpu.HOST else "<u4")
    code = _relocatable(np.frombuffer(first.code, word), np.frombuffer(second.code, word))
    return replace(first, code=code)


def runtime_files(cpu: Cpu) -> dict[str, str]:
    """The arithmetic that the core lacks. No generated file has a hyphen in its name."""
    names = [] if cpu.core.has_fpu else ["soft_float.c"]
    if cpu.core.mpy_arch == Arch.ARMV6M:
        names += ["soft_float_armv6m.S", "soft_integer.c"]
    folder = package_files(__package__).joinpath("runtime")
    return {f"runtime-{name}": folder.joinpath(name).read_text() for name in names}


def module_compiler(cpu: Cpu) -> Compiler:
    compiler = zig(cpu)
    if cpu is Cpu.HOST:
        compiler = replace(compiler, command=(*compiler.command, *_X64))
    scalar = _HELIUM if extension_of(cpu) is Extension.HELIUM else ()
    return replace(
        compiler,
        compile_flags=(*compiler.compile_flags, *_FLAGS, *_SECTIONS, *scalar),
        link_flags=("-O2", "-g", "-fPIC", "-Wl,--gc-sections", "-Wl,-e,entry"),
    )


def _link(build: Build, addresses: _Addresses, modules: Sequence[CompiledModule]) -> Image:
    script = build.folder / f"{addresses.code}.ld"
    script.write_text(render(__package__, "image.ld.j2", at=addresses, modules=modules))
    linked, flags = script.with_suffix(".elf"), ["-T", str(script)]
    try:
        build.compiler.link(build.objects, linked, [*flags, "-nostdlib", "-rtlib=none"])
    except BuildError:  # It needs something rarer from Zig's runtime, which is slow to build.
        build.compiler.link(build.objects, linked, flags)
    sections = {
        section.name: section.data()
        for section in ELFFile(io.BytesIO(linked.read_bytes())).iter_sections()
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_size"]
    }
    code, arena, weights = (sections.pop(f".{name}", b"") for name in _Addresses._fields)
    if sections:
        raise PackError(f"A .mpy file has no room for {', '.join(sections)}.", USE_C_MODULE)
    return Image(code, weights.ljust(ALIGNMENT, b"\0"), max(len(arena), ALIGNMENT))


def _relocatable(first: np.ndarray, second: np.ndarray) -> bytes:
    """Pointers become offsets. A count follows, and then `index << 2 | base` for each pointer."""
    words, pointers = first.copy(), []
    for index in np.flatnonzero(first != second).tolist():
        move = int(second[index]) - int(first[index])
        if move not in _MOVES:
            raise PackError(
                f"The code has an address inside an instruction, at {index * first.itemsize:#x}.",
                f"A plug-in's assembly must load addresses from memory. {USE_C_MODULE}",
            )
        base = _MOVES.index(move)
        words[index : index + 1] -= _FIRST[base]  # A slice wraps round with no warning.
        pointers.append(index << 2 | base)
    return words.tobytes() + np.array([len(pointers), *pointers], "<u4").tobytes()
