"""The sections and symbols of a 32-bit ELF file, as plain values."""

import io
import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

MAX_SECTIONS = 20_000
MAX_SYMBOLS = 1_000_000
# Names may overlap in the file, so a small file could hold enough of them to fill any memory.
MAX_NAME_BYTES_PER_BYTE = 4

# Elf32_Sym. It is unpacked here because pyelftools is too slow for a whole firmware's symbols.
_SYMBOL = struct.Struct("<IIIBBH")
_LOCAL, _WEAK = 0, 2
_FUNCTION, _FILE = 2, 4


class BadElf(Exception):
    """Its text finishes the sentence "The file is ..."."""


@dataclass(frozen=True)
class Section:
    name: str
    size: int
    load_address: int | None  # None unless it takes room in a linked image's flash.
    is_stored: bool  # It is allocated, and its content is in the file.


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    size: int
    section: Section | None
    is_defined: bool
    is_local: bool
    is_weak: bool
    is_function: bool
    object_number: int  # Local symbols from one source file have the same.


@dataclass(frozen=True)
class Image:
    is_linked: bool
    sections: tuple[Section, ...]
    symbols: tuple[Symbol, ...]
    attributes: Mapping[str, object]  # Arm's build attributes, such as TAG_ABI_VFP_ARGS.


def read_elf(data: bytes, *, any_machine: bool = False) -> Image:
    """Unless `any_machine`, it must be for a Cortex-M."""
    if not data.startswith(b"\x7fELF"):
        raise BadElf("not an ELF object")
    try:
        return _read(ELFFile(io.BytesIO(data)), data, any_machine)
    except BadElf:
        raise
    except Exception as error:  # pyelftools meets a wild offset with whatever error comes first.
        raise BadElf("damaged") from error


def _read(elf: ELFFile, data: bytes, any_machine: bool) -> Image:
    is_foreign = elf["e_machine"] != "EM_ARM" and not any_machine
    if is_foreign or elf.elfclass != 32 or not elf.little_endian:
        raise BadElf(f"built for {elf.get_machine_arch()}, not for a little-endian Cortex-M")
    if elf.num_sections() > MAX_SECTIONS:
        raise BadElf(f"over the limit of {MAX_SECTIONS:,} sections")
    name_bytes = MAX_NAME_BYTES_PER_BYTE * len(data)
    headers: list[Any] = [*_within(name_bytes, elf.iter_sections())]
    if any(h["sh_type"] != "SHT_NOBITS" and len(_raw(h, data)) != h["sh_size"] for h in headers):
        raise BadElf("cut short")
    segments = [*elf.iter_segments("PT_LOAD")]
    sections = [_section(header, segments) for header in headers]
    symbols: tuple[Symbol, ...] = ()
    attributes = {}
    by_type = {header["sh_type"]: header for header in headers}
    if table := by_type.get("SHT_SYMTAB"):
        names = _raw(headers[table["sh_link"]], data)
        symbols = tuple(_within(name_bytes, _symbols(_raw(table, data), names, sections)))
    if stored := by_type.get("SHT_ARM_ATTRIBUTES"):
        # Only the first part is read, which holds the attributes of the whole file. pyelftools
        # would loop for ever on a later part whose length is zero.
        first = next(next(stored.iter_subsections()).iter_subsubsections())
        attributes = {attribute.tag: attribute.value for attribute in first.iter_attributes()}
    return Image(elf["e_type"] != "ET_REL", tuple(sections), symbols, attributes)


def _within(name_bytes: int, named: Iterable[Any]) -> Iterator[Any]:
    for item in named:
        name_bytes -= len(item.name)
        if name_bytes < 0:
            raise BadElf("damaged: its names are far longer than the file")
        yield item


def _raw(header: Any, data: bytes) -> memoryview:
    return memoryview(data)[header["sh_offset"] :][: header["sh_size"]]


def _section(header: Any, segments: list[Any]) -> Section:
    is_stored = bool(header["sh_flags"] & SH_FLAGS.SHF_ALLOC) and header["sh_type"] != "SHT_NOBITS"
    load_addresses = (
        segment["p_paddr"] + header["sh_offset"] - segment["p_offset"]
        for segment in segments
        if is_stored and header["sh_size"] and segment.section_in_segment(header)
    )
    return Section(header.name, header["sh_size"], next(load_addresses, None), is_stored)


def _symbols(table: memoryview, names: memoryview, sections: list[Section]) -> Iterator[Symbol]:
    if len(table) > MAX_SYMBOLS * _SYMBOL.size:
        raise BadElf(f"over the limit of {MAX_SYMBOLS:,} symbols")
    text = str(names, "latin-1")
    object_number = 0
    for start, value, size, info, _, index in _SYMBOL.iter_unpack(table):
        binding, kind = divmod(info, 16)
        object_number += kind == _FILE
        yield Symbol(
            name=text[start : text.index("\0", start)],
            address=value & ~1 if kind == _FUNCTION else value,  # Bit 0 marks Thumb code.
            size=size,
            section=sections[index] if 0 < index < len(sections) else None,
            is_defined=index != 0,
            is_local=binding == _LOCAL,
            is_weak=binding == _WEAK,
            is_function=kind == _FUNCTION,
            object_number=object_number,
        )
